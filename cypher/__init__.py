"""Named, parameterised Cypher queries, installed as kgx.cypher."""
