"""How things spread through a graph, and from where they spread furthest."""
