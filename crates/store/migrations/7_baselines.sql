-- What `--baseline last` and `branch:NAME` know of a load's runs. No pruning of a run changes it.
CREATE TABLE baselines (
    -- A digest of the name, the level, the target and the branch.
    digest TEXT PRIMARY KEY,
    -- The newest run there was when it was last changed or used.
    run_id BIGINT NOT NULL,
    record TEXT NOT NULL
);

CREATE INDEX baselines_by_use ON baselines (run_id);

-- 1 once `baselines` has taken note of it.
ALTER TABLE runs ADD COLUMN in_baselines BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_for_baselines ON runs (name, in_baselines, id);
