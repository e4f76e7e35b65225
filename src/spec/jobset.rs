//! `[jobset]`.

use super::read::section;
use super::scalars::Text;

section! {
    /// What only the jobset target has.
    pub struct Jobset {
        /// The GKE cluster.
        cluster: Text,
    }
}
