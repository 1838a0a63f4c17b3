-- What else earlier runs tell of a test, as JSON: its recent failures, its file, and its passes in quarantine.
ALTER TABLE durations ADD COLUMN past TEXT NOT NULL DEFAULT '{}';
