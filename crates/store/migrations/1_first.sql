-- Only types and statements that SQLite and PostgreSQL share. Records are JSON.

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

INSERT INTO counters (name, value) VALUES ('run', 0);

CREATE TABLE agents (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE plans (
    run_id BIGINT PRIMARY KEY,
    plan   TEXT NOT NULL
);

-- A run has a record until it has finished, and a result from then on.
CREATE TABLE runs (
    id           BIGINT PRIMARY KEY,
    name         TEXT NOT NULL,
    kind         TEXT NOT NULL,
    state        TEXT NOT NULL,
    verdict      TEXT,
    submitted_at TEXT NOT NULL,
    record       TEXT,
    result       TEXT
);

CREATE INDEX runs_by_state ON runs (state);

CREATE TABLE leases (
    run_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
);

-- A late report adds to an old second and gives it the run's next revision, so a viewer can ask
-- for what has changed.
CREATE TABLE seconds (
    run_id   BIGINT NOT NULL,
    second   BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    requests BIGINT NOT NULL,
    failed   BIGINT NOT NULL,
    users    DOUBLE PRECISION NOT NULL,
    p50_ms   DOUBLE PRECISION,
    p95_ms   DOUBLE PRECISION,
    p99_ms   DOUBLE PRECISION,
    tally    TEXT NOT NULL,
    PRIMARY KEY (run_id, second)
);

CREATE INDEX seconds_by_revision ON seconds (run_id, revision);
