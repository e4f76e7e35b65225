//! `sweep shell` on this machine.
