//! The folders and files that sweep has in a pod.

use crate::targets::runner::RunnerOptions;

pub const WORK: &str = "/sweep";

pub const INPUT: &str = "/etc/sweep";

/// Holds a folder for each piece of the snapshot.
pub const CODE: &str = "/etc/sweep-code";

pub const CODE_KEY: &str = "code.tar.gz";

/// Where runs get their folders if the sweep has no `output`.
pub const SCRATCH: &str = "/sweep/runs";

pub const RUNNER_OPTIONS: RunnerOptions<'static> = RunnerOptions {
    work: Some(WORK),
    input: INPUT,
    report: Some("/dev/termination-log"),
    is_container: true,
    crowded: false,
    log_rotates: true,
};
