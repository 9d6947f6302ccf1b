"""Groups of nodes, and how good they are."""
