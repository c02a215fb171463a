"""Test problems and heuristics. They use the public API, and only the demo imports them."""
