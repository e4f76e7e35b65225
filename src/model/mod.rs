//! The types that every other part uses: values, errors, runs, launches and their stored formats. It does no I/O.

pub mod error;
pub mod run;
pub mod secret_values;
pub mod value;
