//! Reads a sweep and its project: from a file, from the command line alone, or from a launch's recipe.

mod named_files;
mod one_off;
mod one_off_settings;
mod read;
mod recall;
mod sources;

pub use one_off::{OneOffRequest, Work, read_one_off};
pub use one_off_settings::OneOffSettings;
pub use read::{Sweep, SweepOptions, keep_only};
pub use recall::{recall, recall_added_runs};
pub use sources::{Sources, files_that_are_no_code, starts_in_the_project};
