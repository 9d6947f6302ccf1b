// The latest decisions, with who made them, when and from which model.
// $k = 20: How many to return.
MATCH (d:KgxDecision)
RETURN d.finding AS id, d.kind AS kind, d.head_name AS head_name, d.relation AS relation, d.tail_name AS tail_name,
       d.status AS status, d.by AS decided_by, toString(d.at) AS decided_at, d.model AS model
ORDER BY d.at DESC, d.number DESC
LIMIT $k
