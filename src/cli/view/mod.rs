//! Formats plans and reports as the text and the JSON that commands print. It does no I/O.

pub mod comparison;
pub mod cost;
pub mod findings;
pub mod list;
mod origin;
pub mod plan;
pub mod plan_json;
pub mod plan_totals;
pub mod results;
pub mod show;
pub mod stage;
pub mod status;
pub mod steering;

use itertools::Itertools;

use crate::model::error::grouped;

/// A longer table shows only its ends, unless all of it is asked for.
const MAX_ROWS: usize = 40;
const MAX_CELL: usize = 32;

fn left_out(rows: usize) -> String {
    format!("… and {} more; --all shows them", grouped(rows as u128))
}

/// Formats numbers as `0-3, 7`.
fn ranges(numbers: impl IntoIterator<Item = usize>) -> String {
    let runs = numbers.into_iter().map(|number| (number, number));
    let joined = runs.coalesce(|one, next| if one.1 + 1 == next.0 { Ok((one.0, next.1)) } else { Err((one, next)) });
    joined.map(|(first, last)| if first == last { first.to_string() } else { format!("{first}-{last}") }).join(", ")
}

/// The share is rounded down, so that 100% means full.
fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0 + 1e-6).floor())
}
