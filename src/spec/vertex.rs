//! `[vertex]`.

use super::read::section;
use super::scalars::Text;

section! {
    /// What only the vertex target has.
    pub struct Vertex {
        /// The Google Cloud project.
        project: Text,
        region: Text,
    }
}
