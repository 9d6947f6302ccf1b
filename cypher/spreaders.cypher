// The node in each community from which a cascade travels furthest: seeds whose reach overlaps little.
// $property (result) = "spread": The mean size of a cascade from each node.
// $community (result) = "community": The communities.
// $label (label) = null: Only nodes with this label.
// $k = 20: How many rows to return.
MATCH (node)
WHERE node[$property] IS NOT NULL AND node[$community] IS NOT NULL AND ($label IS NULL OR $label IN labels(node))
  AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
WITH node[$community] AS community, max([node[$property], node]) AS best
RETURN best[1] AS node, best[0] AS spread, community
ORDER BY spread DESC
LIMIT $k
