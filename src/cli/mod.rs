//! The `sweep` command: its flags, its questions and all that it prints.

pub mod commands;
pub mod report;
pub mod ui;
pub mod view;
