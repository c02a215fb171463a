"""Polynomial response surfaces by least squares, and all that is read from them."""
