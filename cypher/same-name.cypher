// Names that several nodes with the same labels share, whatever their case.
// $label (label) = null: Only nodes with this label.
// $k = 20: How many rows to return.
MATCH (node)
WHERE ($label IS NULL OR $label IN labels(node))
  AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
WITH node, toLower(trim(toStringOrNull(coalesce(node.label, node.name, node.title, node.prefLabel)))) AS name
WHERE name IS NOT NULL
WITH name, labels(node) AS labels, collect(node) AS nodes
WHERE size(nodes) > 1
RETURN nodes[0] AS node, nodes[1] AS other, size(nodes) AS count
ORDER BY count DESC, name
LIMIT $k
