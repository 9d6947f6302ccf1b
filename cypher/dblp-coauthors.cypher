// The people with whom a person in dblp has written most.
// $person (node): The author. In Neo4j Browser, their uri or element id.
// $k = 10: How many people to return.
CALL () {
  MATCH (start:Resource {uri: $person}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $person RETURN start
}
MATCH (start)<-[:authoredBy]-(paper)-[:authoredBy]->(node)
RETURN node, count(paper) AS papers, min(paper.yearOfPublication) AS first, max(paper.yearOfPublication) AS latest
ORDER BY papers DESC, node.uri
LIMIT $k
