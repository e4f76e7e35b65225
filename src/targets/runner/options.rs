//! What a target tells the runner about its container.

/// What a target provides to the runner.
pub struct RunnerOptions<'a> {
    /// A folder for the runner's own files, if the target does not set `sweep_work` for each container.
    pub work: Option<&'a str>,
    /// The inbox, which also holds the code and shards.
    pub input: &'a str,
    /// A file for endings that outlives the log.
    pub report: Option<&'a str>,
    /// Whether this is a real container. If not, the runs start in the project itself, as the user.
    pub is_container: bool,
    /// Whether other containers share its ports and cores.
    pub crowded: bool,
    /// Whether the start of its log may be lost, so that records have to be repeated.
    pub log_rotates: bool,
}
