CREATE TABLE batches (
    launch INTEGER NOT NULL, number INTEGER NOT NULL,
    kind TEXT NOT NULL, added INTEGER,
    sequence INTEGER NOT NULL, came_after INTEGER NOT NULL DEFAULT 0,
    is_own INTEGER NOT NULL DEFAULT FALSE, recipe TEXT,
    PRIMARY KEY (launch, number)
);

-- Version 1 had the time of a launch's first batch and of its latest. A retry between them is dated by its runs.
INSERT INTO batches (launch, number, kind, sequence) SELECT key, 0, 'first', created FROM launches;
INSERT INTO batches (launch, number, kind, added, sequence)
    SELECT key, header ->> 'round', 'retry', header ->> 'retried', max(created, coalesce(header ->> 'retried', 0))
    FROM launches WHERE header ->> 'round' > 0;
INSERT OR IGNORE INTO batches (launch, number, kind, sequence)
    SELECT key, round, 'retry', max(created, coalesce(min(coalesce(ended, started)) * 1000, 0))
    FROM runs JOIN launches ON launch = key GROUP BY key, round;
INSERT OR IGNORE INTO batches (launch, number, kind, sequence)
    SELECT key, recipe_round, 'retry', created FROM launches WHERE recipe_round > 0;
-- A recipe that was only seen may be of any batch, so it must not pass for a later one's.
UPDATE batches SET recipe = seen_recipe FROM launches WHERE launch = key AND number = 0;
UPDATE batches SET recipe = launches.recipe, is_own = TRUE FROM launches WHERE launch = key AND number = recipe_round;
ALTER TABLE launches DROP COLUMN recipe;
ALTER TABLE launches DROP COLUMN recipe_round;
ALTER TABLE launches DROP COLUMN seen_recipe;

-- Version 1 stored a reason only as its sentence. These are the sentences that its logic compared.
ALTER TABLE runs ADD COLUMN reason_code TEXT;
UPDATE runs SET reason_code = CASE reason
    WHEN 'the program failed' THEN 'program-failed'
    WHEN 'timeout' THEN 'timeout'
    WHEN 'it failed, and its pod is gone' THEN 'failed-by-exit-code'
    WHEN 'its container was never made, or is gone without a trace' THEN 'never-made'
    ELSE 'other'
END WHERE reason IS NOT NULL;

ALTER TABLE runs ADD COLUMN has_lost_lines INTEGER NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN usage TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN earlier_gpu_used INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN earlier_gpu_held INTEGER NOT NULL DEFAULT 0;
