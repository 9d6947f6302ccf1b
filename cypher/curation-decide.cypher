// Set a finding's status, for `kgx curate apply` or the worker to carry out. It needs --allow-writes.
// $id (text): The finding's id.
// $status (text) = "accepted": accepted, rejected, or open to undo.
// $by (text) = null: Who decides.
MATCH (f:KgxFinding {id: $id})
SET f.status = $status, f.by = $by
RETURN f.id AS id, f.kind AS kind, f.head_name AS head_name, f.relation AS relation, f.tail_name AS tail_name,
       f.status AS status
