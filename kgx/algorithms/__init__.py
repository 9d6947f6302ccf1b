"""Functions from a graph to a result."""
