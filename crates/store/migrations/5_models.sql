-- What a model's statistics were saved under.
ALTER TABLE runs ADD COLUMN description TEXT NOT NULL DEFAULT '';

-- The graph is GraphWalker's JSON.
CREATE TABLE models (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL,
    graph  TEXT NOT NULL
);

-- Each row has a stretch of one walk, and they are numbered as they came.
CREATE TABLE walks (
    run_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
);
