-- Viewers ask for the notable tests twice a second, and must not have all the others read for that.
CREATE INDEX notable_tests ON tests (run_id, revision) WHERE notable = 1;
