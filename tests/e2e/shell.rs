//! `sweep shell` and `sweep run` in real pods.
