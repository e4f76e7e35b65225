//! Formats results for people and for other programs, either run by run or as the means of groups of runs.

mod best;
mod choosing;
mod data;
mod ranking;
mod remarks;
mod sheet;
mod text;

pub use best::Language;
pub use ranking::Ranking;
pub use sheet::{Sheet, number};
pub use text::Column;
