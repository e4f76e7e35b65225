//! Names a run in a message.

use crate::model::value::{Table, text};
use crate::planner::spec::Variant;

/// Names a run by its axes' values, for a mistake that only some runs have.
pub fn describe(variant: &Variant, config: &Table) -> Option<String> {
    let short = |value| text::json(value).chars().take(40).collect::<String>();
    let values = variant.axes().filter_map(|axis| Some(format!("{} = {}", axis.path, short(config.at(&axis.path)?))));
    let parent = variant.parent.iter().map(|parent| format!("the parent {}", parent.text("name")));
    let values: Vec<String> = parent.chain(values.take(8)).collect();
    (!values.is_empty()).then(|| format!("this is about the run with {}", values.join(", ")))
}
