-- What runs are searched by. A row of `runs` holds a whole result, so reading them all is slow.
-- The hub adds the runs that are there already. In SQLite, only an INTEGER key keeps the rows in its order.
CREATE TABLE run_index (
    run_id       INTEGER PRIMARY KEY,
    kind         TEXT NOT NULL,
    verdict      TEXT,
    name         TEXT NOT NULL,
    owner        TEXT NOT NULL,
    branch       TEXT,
    dirty        BIGINT,
    -- It ends with a slash.
    project      TEXT,
    -- These are in lower case. Each label is a name, a tab and a value, between two line feeds.
    lower_name   TEXT NOT NULL,
    lower_commit TEXT,
    lower_build  TEXT,
    lower_labels TEXT NOT NULL
);

DROP INDEX runs_for_baselines;
CREATE INDEX runs_for_baselines ON runs (name, id) WHERE in_baselines = 0 AND kind = 'load' AND verdict = 'passed';
