//! Servers that a target can find by name.

pub trait Services {}
