//! Reads metrics from runs' logs and records, and ranks the runs by them.

mod edges;
pub mod line;
mod means;
mod reader;
mod reading;
mod series;
mod spending;
mod survey;
mod table;
mod track;

pub use edges::{Edge, edges};
pub use means::{Group, Mean, Means, is_named_like_a_seed};
pub use reader::{Reader, Sample};
pub use reading::{Metrics, Readings, from_runner};
pub use series::{AXES, Series};
pub use spending::run_cost;
pub use survey::Survey;
pub use table::{Cost, Results, Row};
