-- The form of a plan's JSON, and of its run's records until that has finished.
ALTER TABLE plans ADD COLUMN format BIGINT NOT NULL DEFAULT 1;

-- The sums of a load that has not finished.
CREATE TABLE totals (
    run_id BIGINT PRIMARY KEY,
    record TEXT NOT NULL
);

-- The series that have come since its totals were stored. They are not in `intervals` yet.
CREATE TABLE new_series (
    run_id BIGINT NOT NULL,
    record TEXT NOT NULL
);

CREATE INDEX new_series_by_run ON new_series (run_id);

-- The timeline of all series of a load. The older an interval is, the more seconds it has.
CREATE TABLE intervals (
    run_id  BIGINT NOT NULL,
    second  BIGINT NOT NULL,
    seconds BIGINT NOT NULL,
    record  TEXT NOT NULL,
    PRIMARY KEY (run_id, second)
);
