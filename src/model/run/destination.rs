//! Where launches go.

use std::fmt;

/// Where launches go. Runs are done, or under way, only at one destination.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Destination {
    pub target: String,
    /// A cluster goes by its URL, because the names of contexts differ between machines.
    pub server: String,
    pub namespace: String,
    /// How this machine reached it; no part of its identity.
    pub context: Option<String>,
}

impl Destination {
    pub fn is(&self, other: &Self) -> bool {
        (&self.target, &self.server, &self.namespace) == (&other.target, &other.server, &other.namespace)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.context.as_deref().unwrap_or(&self.server), &self.namespace) {
            ("", _) => f.write_str(&self.target),
            (cluster, namespace) => write!(f, "{cluster}/{namespace}"),
        }
    }
}
