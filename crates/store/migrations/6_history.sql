-- Its commit, its CI build and its labels, as JSON.
ALTER TABLE runs ADD COLUMN origin TEXT NOT NULL DEFAULT '{}';
-- 1 if no pruning may delete it.
ALTER TABLE runs ADD COLUMN kept BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN finished_at TEXT;
UPDATE runs SET finished_at = submitted_at WHERE state = 'finished';
CREATE INDEX runs_by_end ON runs (kept, finished_at, id);

-- The counters of the machines that make the load, as a JSON list.
ALTER TABLE seconds ADD COLUMN agents TEXT NOT NULL DEFAULT '[]';

-- The newest run there was when it was measured.
ALTER TABLE durations ADD COLUMN run_id BIGINT NOT NULL DEFAULT 0;
UPDATE durations SET run_id = (SELECT value FROM counters WHERE name = 'run');

-- The runs that the webhook has yet to hear of.
CREATE TABLE announcements (
    run_id BIGINT PRIMARY KEY
);

-- In PostgreSQL: how many hubs have opened the store, and the last batch that the latest has stored.
INSERT INTO counters (name, value) VALUES ('hub', 0), ('batch', 0);
