//! Reaching into a container that is running.

pub trait Terminal {}
