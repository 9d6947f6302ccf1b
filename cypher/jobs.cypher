// The jobs for `kgx worker`: those that wait, then the newest.
// $k = 20: How many jobs to return.
MATCH (job:KgxJob)
RETURN job.run AS run, job.write AS write, coalesce(job.status, 'queued') AS status, job.progress AS progress,
  job.step AS step, job.error AS error
ORDER BY job.started DESC
LIMIT $k
