// Nodes of a label that lack a property, the best connected first.
// $label (label): The label.
// $property (property): The property.
// $k = 20: How many rows to return.
MATCH (node)
WHERE $label IN labels(node) AND node[$property] IS NULL
RETURN node, COUNT { (node)--() } AS relationships
ORDER BY relationships DESC
LIMIT $k
