// Nodes of a label that lack a relationship of a type, the best connected first.
// $label (label): The label.
// $relation (type): The relationship type, in either direction.
// $k = 20: How many rows to return.
MATCH (node)
WHERE $label IN labels(node) AND NOT EXISTS { (node)-[:$($relation)]-() }
RETURN node, COUNT { (node)--() } AS relationships
ORDER BY relationships DESC
LIMIT $k
