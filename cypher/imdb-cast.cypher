// The cast of a title from IMDb, in order of billing, with their roles.
// $title (node): The film or series. In Neo4j Browser, its uri or element id.
CALL () {
  MATCH (start:Resource {uri: $title}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $title RETURN start
}
MATCH (start)-[credit:actor|self]->(node)
RETURN node, credit.position AS position,
  coalesce(credit.role_all, [role IN [credit.role] WHERE role IS NOT NULL]) AS roles
ORDER BY position
