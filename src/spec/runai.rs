//! `[runai]`.

use super::read::section;
use super::scalars::Text;

section! {
    /// What only the runai target has.
    pub struct Runai {
        /// The Run:ai project. Its namespace is `runai-<project>`, unless `kubernetes.namespace` says otherwise.
        project: Text,
    }
}
