//! `[docker]`.

use super::read::{At, Many, section};
use super::scalars::Text;

section! {
    /// What only the docker target has.
    pub struct Docker {
        /// The program that runs containers and builds images. Default: the first of docker and podman on PATH.
        engine: Text,
        /// A file of this machine, from / or ~/, that is mounted read-only as GOOGLE_APPLICATION_CREDENTIALS.
        credentials: At<Text>,
        /// Further options for the engine's `create`, such as "--ulimit=memlock=-1".
        options: Many<Text>,
    }
}
