INSERT INTO seconds (run_id, second, revision, requests, failed, users, p50_ms, p95_ms, p99_ms, tally, monitors, agents)
VALUES (
    $1, $2,
    (SELECT COALESCE(MAX(revision), 0) + 1 FROM seconds WHERE run_id = $1),
    $3, $4, $5, $6, $7, $8, $9, $10, $11
)
ON CONFLICT (run_id, second) DO UPDATE SET
    revision = excluded.revision,
    requests = excluded.requests,
    failed   = excluded.failed,
    users    = excluded.users,
    p50_ms   = excluded.p50_ms,
    p95_ms   = excluded.p95_ms,
    p99_ms   = excluded.p99_ms,
    tally    = excluded.tally,
    monitors = excluded.monitors,
    agents   = excluded.agents
