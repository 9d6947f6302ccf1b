// The nodes whose vectors are nearest to a node's.
// $node (node): The node. In Neo4j Browser, its uri or element id.
// $property (result) = "embedding": The vectors to compare.
// $label (label) = null: Only nodes with this label.
// $k = 10: How many nodes to return.
CALL () {
  MATCH (start:Resource {uri: $node}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $node RETURN start
}
MATCH (run:KgxRun {property: $property})
WITH DISTINCT start, run.similarity AS similarity, start[$property] AS vector, run.node_indexes AS indexes
WHERE vector IS NOT NULL
WITH start, similarity, vector, COLLECT {
  UNWIND indexes AS index
  CALL db.index.vector.queryNodes(index, CASE WHEN $label IS NULL THEN 3 ELSE 30 END * $k + 20, vector) YIELD node
  WHERE node <> start AND ($label IS NULL OR $label IN labels(node))
  RETURN DISTINCT node
} AS found
// An index cannot filter by label, so a scan takes over when it found too few.
CALL (start, found) {
  UNWIND found AS node RETURN node
  UNION
  UNWIND CASE WHEN size(found) < $k THEN [1] ELSE [] END AS once
  MATCH (node)
  WHERE node <> start AND ($label IS NULL OR $label IN labels(node)) AND node[$property] IS NOT NULL
    AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
  RETURN node
}
RETURN DISTINCT node, CASE similarity
  WHEN 'euclidean' THEN vector.similarity.euclidean(vector, node[$property])
  ELSE vector.similarity.cosine(vector, node[$property])
END AS score
ORDER BY score DESC
LIMIT $k
