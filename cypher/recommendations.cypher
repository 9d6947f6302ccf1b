// A user's stored recommendations, or the most recommended items for a user who has none.
// $user (node): The user. In Neo4j Browser, their uri or element id.
// $type (result) = "RECOMMENDED": The type that `kgx recommend --write` wrote.
// $k = 10: How many items to return.
CALL () {
  MATCH (user:Resource {uri: $user}) RETURN user
  UNION
  MATCH (user) WHERE elementId(user) = $user RETURN user
}
WITH user, EXISTS { MATCH (user)-[r]->() WHERE type(r) = $type } AS served
CALL (user, served) {
  MATCH (user)-[r]->(node) WHERE type(r) = $type
  RETURN node, r.rank AS rank, r.score AS score, r.because AS because, r.popular AS popular
  UNION
  UNWIND CASE WHEN served THEN [] ELSE [1] END AS once
  MATCH ()-[r:$($type)]->(node) WHERE NOT EXISTS { MATCH (user)--(node) }
  WITH node, count(*) AS lists
  RETURN node, -lists AS rank, null AS score, [] AS because, true AS popular
}
RETURN node, score, because, popular
ORDER BY rank
LIMIT $k
