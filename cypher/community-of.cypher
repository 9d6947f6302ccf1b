// The most central members of a node's community.
// $node (node): The node. In Neo4j Browser, its uri or element id.
// $property (result) = "community": The communities.
// $rank (text) = "pagerank": The property to rank members by.
// $label (label) = null: Only nodes with this label.
// $k = 20: How many rows to return.
CALL () {
  MATCH (start:Resource {uri: $node}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $node RETURN start
}
WITH start[$property] AS community
MATCH (node)
WHERE node[$property] = community AND ($label IS NULL OR $label IN labels(node))
  AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
RETURN node, community, node[$rank] AS score
ORDER BY score IS NULL, score DESC
LIMIT $k
