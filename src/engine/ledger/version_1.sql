CREATE TABLE launches (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    target TEXT NOT NULL, server TEXT NOT NULL, namespace TEXT NOT NULL, context TEXT,
    id TEXT NOT NULL, created INTEGER NOT NULL, sweep TEXT NOT NULL,
    header TEXT NOT NULL,
    recipe TEXT, recipe_round INTEGER, seen_recipe TEXT,
    submitted INTEGER NOT NULL, deleted INTEGER NOT NULL DEFAULT 0,
    UNIQUE (id, created, target, server, namespace)
);
CREATE INDEX launches_by_sweep ON launches (sweep);
CREATE TABLE runs (
    launch INTEGER NOT NULL, run_index INTEGER NOT NULL,
    id TEXT NOT NULL, stamp INTEGER NOT NULL, earlier_attempts INTEGER NOT NULL, afresh INTEGER NOT NULL,
    round INTEGER NOT NULL, state TEXT NOT NULL, exit_code INTEGER, reason TEXT, remedy TEXT,
    attempts INTEGER NOT NULL, started INTEGER, ended INTEGER, place TEXT,
    recorded INTEGER NOT NULL, restarted INTEGER NOT NULL, metrics TEXT NOT NULL,
    PRIMARY KEY (launch, run_index)
) WITHOUT ROWID;
CREATE TABLE readings (
    launch INTEGER NOT NULL, run_index INTEGER NOT NULL, json TEXT NOT NULL,
    PRIMARY KEY (launch, run_index)
);
