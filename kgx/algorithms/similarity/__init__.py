"""The closest other nodes of each node."""
