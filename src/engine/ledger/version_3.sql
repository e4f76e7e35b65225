-- As JSON: the step and the value at which a run was pruned.
ALTER TABLE runs ADD COLUMN pruning TEXT;
-- As JSON: how the steering of a launch has ended.
ALTER TABLE launches ADD COLUMN steering_end TEXT;
