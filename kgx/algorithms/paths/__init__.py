"""Distances, and the searches that measure them."""
