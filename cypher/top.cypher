// The nodes with the highest value of a result.
// $property (result) = "pagerank": The result to rank by.
// $label (label) = null: Only nodes with this label.
// $k = 10: How many nodes to return.
MATCH (node)
WHERE node[$property] IS NOT NULL
  AND ($label IS NULL OR $label IN labels(node))
  AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
RETURN node, node[$property] AS score
ORDER BY score DESC
LIMIT $k
