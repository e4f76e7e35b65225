CREATE TABLE batches (
    launch INTEGER NOT NULL, number INTEGER NOT NULL,
    kind TEXT NOT NULL, added INTEGER,
    sequence INTEGER NOT NULL, came_after INTEGER NOT NULL DEFAULT 0,
    is_own INTEGER NOT NULL DEFAULT FALSE, recipe TEXT,
    PRIMARY KEY (launch, number)
);

-- Version 1 knew of a launch's first batch, of its latest, and of the latest that this machine had made.
INSERT INTO batches (launch, number, kind, sequence) SELECT key, 0, 'first', created FROM launches;
INSERT INTO batches (launch, number, kind, added, sequence)
    SELECT key, number, 'retry', header ->> 'retried', max(created, coalesce(header ->> 'retried', 0))
    FROM (SELECT *, header ->> 'round' AS number FROM launches UNION SELECT *, recipe_round FROM launches)
    WHERE number > 0;
UPDATE batches SET recipe = seen_recipe FROM launches WHERE launch = key AND number = header ->> 'round';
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
