// The nodes whose neighbours lie in the most other communities.
// $property (result) = "community": The communities.
// $label (label) = null: Only nodes with this label.
// $k = 20: How many rows to return.
MATCH (node)-[link]-(other)
WHERE node[$property] <> other[$property] AND link.kgx_derived IS NULL AND ($label IS NULL OR $label IN labels(node))
RETURN node, node[$property] AS community, count(DISTINCT other[$property]) AS other_communities
ORDER BY other_communities DESC
LIMIT $k
