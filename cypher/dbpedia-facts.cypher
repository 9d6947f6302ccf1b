// What a DBpedia resource links to, and what links to it, by predicate.
// $thing (node): The resource. In Neo4j Browser, its uri or element id.
// $k = 5: How many examples to give of each predicate.
CALL () {
  MATCH (start:Resource {uri: $thing}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $thing RETURN start
}
MATCH (start)-[link]-(other)
WITH CASE WHEN startNode(link) = start THEN type(link) ELSE 'is ' + type(link) + ' of' END AS predicate,
  coalesce(other.label, other.uri) AS name
ORDER BY name
RETURN predicate, count(*) AS count, collect(name)[..$k] AS examples
ORDER BY count DESC, predicate
