// The people who publish most at a venue in dblp, without the names that stand for several people.
// $venue (node): The venue. In Neo4j Browser, its uri or element id.
// $since = null: Only publications from this year on.
// $k = 10: How many people to return.
CALL () {
  MATCH (start:Resource {uri: $venue}) RETURN start
  UNION
  MATCH (start) WHERE elementId(start) = $venue RETURN start
}
MATCH (start)<-[:publishedInStream]-(paper)-[credit:authoredBy]->(node)
WHERE ($since IS NULL OR paper.yearOfPublication >= $since) AND NOT 'AmbiguousCreator' IN labels(node)
RETURN node, count(paper) AS papers, count(CASE credit.position WHEN 1 THEN 1 END) AS as_first_author
ORDER BY papers DESC, node.uri
LIMIT $k
