ALTER TABLE runs ADD COLUMN owner TEXT NOT NULL DEFAULT '';
-- These two are set with the result. The agents' names are a JSON list.
ALTER TABLE runs ADD COLUMN agents TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN seconds DOUBLE PRECISION;

-- A token itself is never stored, only the SHA-256 of its secret.
CREATE TABLE tokens (
    name   TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    record TEXT NOT NULL
);

-- What people have done to the rig.
CREATE TABLE actions (
    number BIGINT PRIMARY KEY,
    record TEXT NOT NULL
);
