-- A change to a test gives it its run's next revision, so a viewer can ask for what has changed.
CREATE TABLE tests (
    run_id   BIGINT NOT NULL,
    number   BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    notable  BIGINT NOT NULL,
    record   TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
);

CREATE INDEX tests_by_revision ON tests (run_id, revision);

-- How long each test took the last time, in any run.
CREATE TABLE durations (
    test   TEXT PRIMARY KEY,
    micros BIGINT NOT NULL
);
