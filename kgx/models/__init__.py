"""Models that are trained on a graph."""
