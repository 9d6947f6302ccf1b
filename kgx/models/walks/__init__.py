"""Vectors of nodes and triples from walks and likeness. Nothing here needs torch."""
