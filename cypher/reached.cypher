// How much of each community a cascade reaches, after a cascade was run with --write.
// $property (result): Each node's chance of being reached.
// $community (result) = "community": The communities.
// $k = 20: How many rows to return.
MATCH (node)
WHERE node[$community] IS NOT NULL AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
WITH node[$community] AS community, count(*) AS size, sum(coalesce(node[$property], 0.0)) AS reached
RETURN community, size, reached, reached / size AS share
ORDER BY reached DESC
LIMIT $k
