-- As JSON: the step and the value at which a run was pruned.
ALTER TABLE runs ADD COLUMN pruning TEXT;
