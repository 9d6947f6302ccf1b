"""The one mapping from triples to nodes, links, names and visible properties, for files and databases."""
