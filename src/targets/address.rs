//! Where on a target launches go.

use crate::planner::spec::TargetName;

/// Each target has its own names for the context and the namespace. `--context` and `-n` override them.
#[derive(Clone, Debug, Default)]
pub struct Address {
    pub target: TargetName,
    pub context: Option<String>,
    pub namespace: Option<String>,
}

/// Returns a text of a sweep file or of the user's config, given its table and its key.
pub type SettingLookup<'a> = dyn Fn(&str, &str) -> Option<String> + 'a;
