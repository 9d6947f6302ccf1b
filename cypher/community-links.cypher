// The pairs of communities with the most relationships between them.
// $property (result) = "community": The communities.
// $k = 20: How many rows to return.
MATCH (a)-[link]->(b)
WHERE a[$property] <> b[$property] AND link.kgx_derived IS NULL
WITH a[$property] AS first, b[$property] AS second
RETURN CASE WHEN first < second THEN first ELSE second END AS community,
  CASE WHEN first < second THEN second ELSE first END AS other, count(*) AS relationships
ORDER BY relationships DESC, community, other
LIMIT $k
