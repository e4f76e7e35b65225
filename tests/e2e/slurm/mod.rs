//! The `slurm` target, on real clusters that `tests/slurm` starts.

mod cluster;
mod features;
mod interruptions;
mod observing;
mod ssh;
mod submitting;

pub use cluster::Slurm;
