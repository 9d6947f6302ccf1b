// The nodes with the most relationships.
// $label (label) = null: Only nodes with this label.
// $k = 20: How many rows to return.
MATCH (node)
WHERE ($label IS NULL OR $label IN labels(node))
  AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
RETURN node, COUNT { (node)<--() } AS incoming, COUNT { (node)-->() } AS outgoing
ORDER BY incoming + outgoing DESC
LIMIT $k
