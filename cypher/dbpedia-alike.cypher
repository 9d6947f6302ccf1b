// The DBpedia resources that share most facts with a given one. A fact counts for more the fewer have it.
// $thing (node): The resource. In Neo4j Browser, its uri or element id.
// $k = 10: How many resources to return.
CALL () {
  MATCH (start:Resource {uri: $thing}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $thing RETURN start
}
MATCH (start)-[own]->(shared)<-[link]-(node)
WHERE type(link) = type(own)
WITH own, shared, collect(node) AS nodes
ORDER BY size(nodes), shared.uri
UNWIND nodes AS node
RETURN node, round(sum(1 / log(size(nodes) + 1)), 3) AS score,
  collect(type(own) + ' ' + coalesce(toString(shared.label), shared.uri)) AS in_common
ORDER BY score DESC, node.uri
LIMIT $k
