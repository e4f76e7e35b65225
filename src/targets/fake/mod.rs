//! A target and a clock that live in memory, so that tests of history, outages and races run in milliseconds.
//! Nothing runs on this target: a test says what each run prints and how it ends.

mod clock;
mod cluster;
mod container;
mod target;

pub use clock::FakeClock;
pub use cluster::{FakeCluster, Fault};
