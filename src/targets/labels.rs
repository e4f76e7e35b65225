//! The labels by which a launch's pods and containers are found again. They are a stored format.

pub const LAUNCH_LABEL: &str = "launch-id";

/// Other tools use a bare `launch-id` too, so every selector has this as well.
pub const MANAGED_LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "sweep");

pub const SWEEP_LABEL: &str = "sweep-planner/name";

pub const USER_LABEL: &str = "sweep-planner/user";
