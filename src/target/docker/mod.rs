//! The docker target, which is not built: it refuses every sweep.

use super::{Address, Support, Target};
use crate::spec::Feature;

pub fn open(address: Address) -> Box<dyn Target> {
    Box::new(super::local::Local::new(&address.state_dir))
}

pub fn support(_: Feature) -> Support {
    Support::Refused("this target is not built")
}
