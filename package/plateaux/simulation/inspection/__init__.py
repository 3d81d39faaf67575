"""Measure the trained networks of a result."""
