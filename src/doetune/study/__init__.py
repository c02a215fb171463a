"""The loop that joins a strategy, an executor and a store, and the answers drawn from it."""
