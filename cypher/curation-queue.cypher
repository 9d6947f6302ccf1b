// The findings that await review, likeliest first.
// $kind (text) = null: Only this kind: missing, class, suspect or duplicate.
// $k = 20: How many to return.
MATCH (f:KgxFinding {status: 'open', listed: true})
WHERE $kind IS NULL OR f.kind = $kind
RETURN f.id AS id, f.kind AS kind, f.head_name AS head_name, f.relation AS relation, f.tail_name AS tail_name,
       f.score AS score, f.reasons[0] AS reason
ORDER BY score DESC, id
LIMIT $k
