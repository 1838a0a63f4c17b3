-- Two projects may have tests with the same id. Durations that were stored without one get ''.
CREATE TABLE project_durations (
    project TEXT NOT NULL,
    test    TEXT NOT NULL,
    micros  BIGINT NOT NULL,
    run_id  BIGINT NOT NULL,
    PRIMARY KEY (project, test)
);

INSERT INTO project_durations SELECT '', test, micros, run_id FROM durations;
DROP TABLE durations;
ALTER TABLE project_durations RENAME TO durations;
