// Nodes without any relationship.
// $label (label) = null: Only nodes with this label.
// $k = 20: How many rows to return.
MATCH (node)
WHERE NOT EXISTS { (node)--() } AND ($label IS NULL OR $label IN labels(node))
  AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
RETURN node, labels(node) AS labels
LIMIT $k
