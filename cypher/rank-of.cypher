// Where a node stands among all others by a result.
// $node (node): The node. In Neo4j Browser, its uri or element id.
// $property (result) = "pagerank": The result to rank by.
// $label (label) = null: Only nodes with this label.
CALL () {
  MATCH (start:Resource {uri: $node}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $node RETURN start
}
WITH start, start[$property] AS score
WHERE score IS NOT NULL
CALL (score) {
  MATCH (node)
  WHERE node[$property] IS NOT NULL AND ($label IS NULL OR $label IN labels(node))
  AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
  RETURN count(*) AS among, count(CASE WHEN node[$property] > score THEN 1 END) + 1 AS rank
}
RETURN start AS node, score, rank, among
