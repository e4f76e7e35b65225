//! What every stage says about runs and launches: ids, states, and the formats that are stored.

mod launch;
mod launch_status;
mod obstacle;
mod origin;
pub mod record;
mod runner_metrics;
mod status;
mod update;

use std::fmt;

pub use launch::{Destination, Header, Member, OneOff, check_launch_id};
pub use launch_status::LaunchStatus;
pub use origin::{Built, Fetch, Git, Origin};
pub use status::{RunStatus, State};

use crate::model::value::hex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RunId(pub [u8; 6]);

impl RunId {
    pub fn parse(text: &str) -> Option<Self> {
        let number = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 12)?;
        Some(Self(std::array::from_fn(|at| number.to_be_bytes()[2 + at])))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex(&self.0))
    }
}

pub fn run_name(sweep: &str, index: usize) -> String {
    format!("{sweep}-{index:03}")
}
