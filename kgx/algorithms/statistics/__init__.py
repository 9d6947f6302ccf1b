"""Figures of a whole graph, and the random graphs to compare them with."""
