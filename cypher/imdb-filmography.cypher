// A person's titles from IMDb, newest first, with what they did in each.
// $person (node): The person. In Neo4j Browser, their uri or element id.
// $k = 100: How many titles to return.
CALL () {
  MATCH (start:Resource {uri: $person}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $person RETURN start
}
MATCH (start)<-[credit]-(node:Title)
WITH node, type(credit) AS category ORDER BY category
RETURN node, node.year AS year, node.rating AS rating, collect(category) AS credits
ORDER BY year IS NULL, year DESC, node.uri
LIMIT $k
