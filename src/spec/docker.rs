//! `[docker]`.

use super::read::section;
use super::scalars::Text;

section! {
    /// What only the docker target has.
    pub struct Docker {
        /// The program that runs containers.
        engine: Text,
    }
}
