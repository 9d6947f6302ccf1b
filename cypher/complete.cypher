// Completes a triple from the stored vectors of TransE, RotatE, DistMult or ComplEx, by an exact scan.
// $relation (type): The relationship type.
// $head (node) = null: The head, to find tails. In Neo4j Browser, its uri or element id.
// $tail (node) = null: The tail, to find heads.
// $property (result) = "embedding": The vectors to use.
// $label (label) = null: Only answers with this label.
// $k = 10: How many answers to return.
CALL () {
  MATCH (start:Resource {uri: coalesce($head, $tail)}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = coalesce($head, $tail) RETURN start
}
MATCH (relation:KgxRelation {property: $property, name: $relation})
MATCH (run:KgxRun {id: relation.run})
WITH start, relation, run, CASE WHEN $head IS NULL THEN 'backward' ELSE 'forward' END AS way
ORDER BY run.started DESC
LIMIT 1
WHERE start[$property] IS NOT NULL
WITH start, relation.metric AS metric, start[$property] AS v, size(start[$property]) AS dim,
  relation[way + '_scale'] AS scale, relation[way + '_swap'] AS swap, relation[way + '_shift'] AS shift
WITH start, metric, dim,
  [i IN range(0, dim - 1) | scale[i] * v[i] + swap[i] * v[(i + dim - dim / 2) % dim] + shift[i]] AS query
WITH start, metric, query, [i IN query | 0.0] AS origin, reduce(sum = 0.0, x IN query | sum + x * x) AS square
MATCH (node)
WHERE node[$property] IS NOT NULL AND ($label IS NULL OR $label IN labels(node))
  AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
// The built-in similarity, 1 / (1 + squared distance), is much faster than a sum in Cypher.
WITH start, node, metric, origin, square, 1 / vector.similarity.euclidean(query, node[$property]) - 1 AS gap
WITH start, node, CASE metric
  WHEN 'euclidean' THEN -sqrt(gap)
  ELSE (square + 1 / vector.similarity.euclidean(origin, node[$property]) - 1 - gap) / 2
END AS score
ORDER BY score DESC
LIMIT $k
RETURN node, score, EXISTS {
  MATCH (start)-[link]-(node) WHERE type(link) = $relation AND startNode(link) = CASE WHEN $head IS NULL THEN node ELSE start END
} AS known
