"""RDF, tables, downloads and SPARQL as batches of triples."""
