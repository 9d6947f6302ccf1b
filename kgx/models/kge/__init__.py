"""Knowledge-graph embeddings: models that score triples, and how they are trained, judged and asked."""
