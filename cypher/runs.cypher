// What kgx has written, newest first.
MATCH (run:KgxRun)
RETURN run.property AS property, run.algorithm AS algorithm, run.selection AS selection, run.written AS written,
  run.finished AS finished, left(toString(run.started), 19) AS started
ORDER BY run.started DESC
