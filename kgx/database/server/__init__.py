"""The Neo4j Community server that kgx runs for users who have none."""
