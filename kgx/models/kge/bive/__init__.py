"""BiVE: embeddings of a graph that also holds triples about triples."""
