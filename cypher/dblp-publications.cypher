// A person's publications in dblp, newest first, with their authors in order.
// $person (node): The author. In Neo4j Browser, their uri or element id.
// $k = 100: How many publications to return.
CALL () {
  MATCH (start:Resource {uri: $person}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $person RETURN start
}
MATCH (start)<-[:authoredBy]-(node)
RETURN node, node.yearOfPublication AS year, node.publishedIn AS venue,
  COLLECT { MATCH (node)-[credit:authoredBy]->(author) RETURN author.name ORDER BY credit.position } AS authors
ORDER BY year IS NULL, year DESC, node.uri
LIMIT $k
