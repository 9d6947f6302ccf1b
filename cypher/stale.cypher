// The results that are unfinished, or older than a load or a change in the number of nodes or relationships.
CALL () {
  MATCH (node)
  WHERE none(label IN labels(node) WHERE label STARTS WITH 'Kgx')
  RETURN count(*) AS nodes
}
CALL () {
  MATCH (run:KgxRun {kind: 'pairs'})
  WITH sum(run.written) AS derived
  RETURN COUNT { ()-->() } - derived AS relationships
}
MATCH (run:KgxRun)
WITH run, nodes - run.database_nodes AS nodes_gained, relationships - run.database_relationships AS relationships_gained,
  EXISTS { (source:KgxSource WHERE source.changed > run.started) } AS reloaded
WHERE NOT run.finished OR reloaded OR nodes_gained <> 0 OR relationships_gained <> 0
RETURN run.property AS property, run.selection AS selection, run.finished AS finished, reloaded,
  nodes_gained, relationships_gained
ORDER BY property
