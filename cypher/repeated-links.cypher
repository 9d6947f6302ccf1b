// Relationships that repeat another's ends and type, or lead from a node to itself.
// $k = 20: How many rows to return.
MATCH (head)
CALL (head) {
  MATCH (head)-[link]->(tail)
  WHERE link.kgx_derived IS NULL
  WITH tail, type(link) AS relation, count(*) AS copies
  WHERE copies > 1 OR head = tail
  RETURN relation, tail, copies
}
RETURN head, relation, tail, copies
ORDER BY copies DESC
LIMIT $k
