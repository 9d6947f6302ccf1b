// How the review stands for each kind of finding and relation, and the share that was accepted.
MATCH (f:KgxFinding)
WHERE f.listed OR f.applied <> 'open'
WITH f.kind AS kind, f.relation AS relation,
     count(CASE f.applied WHEN 'open' THEN 1 END) AS open,
     count(CASE f.applied WHEN 'accepted' THEN 1 END) AS accepted,
     count(CASE f.applied WHEN 'rejected' THEN 1 END) AS rejected,
     count(CASE WHEN f.status <> f.applied THEN 1 END) AS waiting,
     count(f.problem) AS refused
RETURN kind, relation, open, accepted, rejected, waiting, refused,
       toFloat(accepted) / nullIf(accepted + rejected, 0) AS share_accepted
ORDER BY kind, relation
