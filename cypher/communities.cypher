// The largest communities, each with its most central member.
// $property (result) = "community": The communities.
// $rank (text) = "pagerank": The property to rank members by.
// $k = 20: How many rows to return.
MATCH (node)
WHERE node[$property] IS NOT NULL AND none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
UNWIND node[$property] AS community
WITH community, count(*) AS size, max([coalesce(node[$rank], 0), node]) AS best
RETURN community, size, best[1] AS centre
ORDER BY size DESC, community
LIMIT $k
