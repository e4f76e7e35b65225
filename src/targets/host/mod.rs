//! Launches on this machine, which the `local` and `docker` targets share. Each has a folder, a supervisor that starts
//! its containers in turn, and claims on GPUs. A target's `Runtime` says what a container is.

mod cancel;
mod claim;
pub mod container_engine;
pub mod folder;
mod handover;
pub mod hardware;
pub mod home;
pub mod host_batch;
mod logs;
pub mod note_file;
mod pace;
mod ports;
pub mod renderer;
pub mod runtime;
mod start;
mod status;
mod submit_lock;
pub mod supervisor;
pub mod this_machine;
mod watch;
