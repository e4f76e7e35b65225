//! A piece of the runner that only some sweeps need.

/// A piece of the runner that only some sweeps need, and so only their plans carry.
#[derive(Default)]
pub struct RunnerPart {
    /// A file in `templates/runner/`.
    pub functions: &'static str,
    /// Commands that run as the plan is read.
    pub at_once: String,
    /// Commands that run before `setup`, under `set -e`, with their output in the log.
    pub prepare: String,
}
