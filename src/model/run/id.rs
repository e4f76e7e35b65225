//! A run's id and its name.

use std::fmt;

use crate::model::value::hex;

#[derive(Clone, Copy, Default, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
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
