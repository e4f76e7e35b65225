-- Small code snapshots, each once. `turn` rises with each launch that brings one, and the lowest is dropped first.
CREATE TABLE snapshots (sha256 TEXT PRIMARY KEY, turn INTEGER NOT NULL, archive BLOB NOT NULL);
-- The SHA-256 of a launch's snapshot. A header names it only if containers unpack it.
ALTER TABLE launches ADD COLUMN snapshot TEXT;
