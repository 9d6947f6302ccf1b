// The best-rated titles from IMDb.
// $genre (text) = null: Only titles of this genre, such as Drama.
// $min_votes = 1000: Only titles with this many votes.
// $k = 10: How many titles to return.
MATCH (node:Title)
WHERE node.votes >= $min_votes AND node.rating IS NOT NULL
  AND ($genre IS NULL OR EXISTS { (node)-[:genre]->(genre) WHERE toLower(genre.name) = toLower($genre) })
RETURN node, node.year AS year, node.rating AS rating, node.votes AS votes
ORDER BY rating DESC, votes DESC, node.uri
LIMIT $k
