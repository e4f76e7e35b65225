//! What every stage calls a run: its id and its name.

use std::fmt;

use crate::value::hex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RunId(pub [u8; 6]);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex(&self.0))
    }
}

pub fn run_name(sweep: &str, index: usize) -> String {
    format!("{sweep}-{index:03}")
}
