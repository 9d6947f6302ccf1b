// The facts whose vectors are nearest to a given fact's, after Triple2Vec or Weighted Triple2Vec.
// $head (node): The fact's head. In Neo4j Browser, its uri or element id.
// $relation (type): The fact's relationship type.
// $tail (node) = null: The fact's tail, if the head has several.
// $property (result) = "embedding": The vectors to compare.
// $same_head = false: Also return the head's other facts, which are usually the nearest of all.
// $k = 10: How many facts to return.
CALL () {
  MATCH (start:Resource {uri: $head}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $head RETURN start
}
MATCH (start)-[given]->(end)
WHERE type(given) = $relation AND given[$property] IS NOT NULL
  AND ($tail IS NULL OR $tail IN [end.uri, elementId(end)])
WITH given, given[$property] AS vector
LIMIT 1
WITH given, vector, COLLECT {
  MATCH (run:KgxRun {property: $property})
  UNWIND run.relationship_indexes AS index
  CALL db.index.vector.queryRelationships(index, 3 * $k + 20, vector) YIELD relationship
  WHERE relationship <> given AND ($same_head OR startNode(relationship) <> startNode(given))
  RETURN DISTINCT relationship
} AS found
// Only the types named by --index-type have an index. Without one, all facts are scanned.
CALL (given, found) {
  UNWIND found AS fact RETURN fact
  UNION
  UNWIND CASE WHEN size(found) < $k THEN [1] ELSE [] END AS once
  MATCH (head)-[fact]->()
  WHERE fact <> given AND ($same_head OR head <> startNode(given)) AND fact[$property] IS NOT NULL
  RETURN fact
}
WITH fact, vector.similarity.cosine(vector, fact[$property]) AS score
WHERE score IS NOT NULL
ORDER BY score DESC
LIMIT $k
RETURN startNode(fact) AS head, type(fact) AS relation, endNode(fact) AS tail, score
