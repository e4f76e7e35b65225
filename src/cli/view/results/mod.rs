//! Results for reading and for other programs: each run, or the means of groups of them.

mod best;
mod data;
mod ranking;
mod remarks;
mod text;

pub use best::Language;
pub use ranking::Ranking;
