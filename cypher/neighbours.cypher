// A node's neighbours, the most central first.
// $node (node): The node. In Neo4j Browser, its uri or element id.
// $rank (text) = "pagerank": The property to rank them by.
// $k = 20: How many rows to return.
CALL () {
  MATCH (start:Resource {uri: $node}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $node RETURN start
}
MATCH (start)-[link]-(node)
WHERE link.kgx_derived IS NULL AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
RETURN node, type(link) AS relation, CASE startNode(link) WHEN start THEN 'out' ELSE 'in' END AS direction,
  node[$rank] AS score
ORDER BY score IS NULL, score DESC, relation
LIMIT $k
