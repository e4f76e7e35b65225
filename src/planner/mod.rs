//! From the text of a sweep file to a plan of runs and containers. It does no I/O.

pub mod args;
pub mod document;
pub mod expand;
pub mod expr;
pub mod import;
pub mod load;
pub mod pack;
pub mod plan;
pub mod recorded;
pub mod spec;
pub mod target_tables;
