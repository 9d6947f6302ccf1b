"""The graph, the kinds of result and the registry."""
