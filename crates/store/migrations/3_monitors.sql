-- The counters of the machines under test, as a JSON list.
ALTER TABLE seconds ADD COLUMN monitors TEXT NOT NULL DEFAULT '[]';
