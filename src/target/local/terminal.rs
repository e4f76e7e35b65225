//! Attaches to a local launch.

impl crate::target::terminal::Terminal for super::Local {}
