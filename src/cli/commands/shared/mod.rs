//! The steps that several commands take.

pub mod choose_file;
pub mod delivery;
pub mod find;
pub mod flags;
pub mod history;
pub mod log_printer;
pub mod machine;
pub mod named_files;
pub mod one_off;
pub mod results;
pub mod search;
pub mod sources;
pub mod submit;
pub mod sweep;
pub mod tail;
pub mod watching;
