"""RDF in Neo4j: load, export, delete and schema. docs/data-model.md describes the layout."""
