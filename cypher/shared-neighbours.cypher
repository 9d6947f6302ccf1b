// The nodes that share most neighbours with a node, rare ones counting more (Adamic-Adar). Needs no vectors.
// $node (node): The node. In Neo4j Browser, its uri or element id.
// $label (label) = null: Only nodes with this label.
// $k = 20: How many rows to return.
CALL () {
  MATCH (start:Resource {uri: $node}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $node RETURN start
}
MATCH (start)-[link]-(shared)
WHERE link.kgx_derived IS NULL AND shared <> start
WITH DISTINCT start, shared
WITH start, shared, COUNT { (shared)--() } AS degree
MATCH (shared)-[link]-(node)
WHERE link.kgx_derived IS NULL AND node <> start AND node <> shared AND ($label IS NULL OR $label IN labels(node))
  AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
WITH DISTINCT node, shared, degree
RETURN node, sum(1 / log(degree)) AS score, count(*) AS shared_neighbours
ORDER BY score DESC
LIMIT $k
