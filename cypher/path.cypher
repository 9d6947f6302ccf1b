// A shortest chain of relationships between two nodes, in either direction, of at most twelve steps.
// $node (node): The node. In Neo4j Browser, its uri or element id.
// $to (node): The other node.
CALL () {
  MATCH (start:Resource {uri: $node}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $node RETURN start
}
CALL () {
  MATCH (end:Resource {uri: $to}) RETURN end
  UNION
  MATCH (end) WHERE elementId(end) = $to RETURN end
}
WITH start, end
WHERE start <> end
MATCH path = shortestPath((start)-[*..12]-(end))
WHERE all(link IN relationships(path) WHERE link.kgx_derived IS NULL)
UNWIND relationships(path) AS link
RETURN startNode(link) AS head, type(link) AS relation, endNode(link) AS tail
