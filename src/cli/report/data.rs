//! Builds the JSON that the page draws. A run is identified by its position in run order.
//!
//! Runs are ranked here and not in the page, so that the page cannot disagree with `sweep results`.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::number::number;
use super::{curves, keys, packing};
use crate::analysis::results::{Results, Row};
use crate::model::error::Diagnostic;
use crate::planner::plan::Plan;

/// Returns what `sweep results` prints beneath its table. It takes the results and the position of the metric that they
/// are ranked by.
pub type Remarks<'a> = dyn Fn(&Results, usize) -> Vec<Diagnostic> + 'a;

pub fn describe(mut results: Results, plan: &Plan, remarks: &Remarks<'_>) -> Json {
    let positions: HashMap<_, _> = plan.runs.iter().enumerate().map(|(at, placed)| (placed.run.index, at)).collect();
    let metrics = (0..results.metrics.len())
        .map(|metric| describe_metric(&mut results, metric, &positions, remarks))
        .collect_vec();
    results.rows.sort_by_key(|row| row.index);
    json!({
        "title": results.sweep,
        "facts": facts(&results),
        "runs": results.rows.iter().map(describe_run).collect_vec(),
        "keys": keys::describe(&results),
        "metrics": metrics,
        "packing": packing::describe(plan),
    })
}

/// Ranks the results by one metric, and describes it. `positions` maps a run's index to its position in the page.
fn describe_metric(
    results: &mut Results,
    metric: usize,
    positions: &HashMap<usize, usize>,
    remarks: &Remarks<'_>,
) -> Json {
    results.rank(metric);
    let (name, settings) = &results.metrics[metric];
    let position = |row: &Row| positions[&row.index];
    let in_run_order = results.rows.iter().sorted_by_key(|row| row.index);
    let remarks = remarks(results, metric).into_iter();
    let (curves, left_out) = curves::describe(results, metric, position);
    json!({
        "name": name,
        "goal": settings.goal.to_string(),
        "values": in_run_order.map(|row| row.values[metric].map(number)).collect_vec(),
        "ranking": results.rows.iter().map(position).collect_vec(),
        "winner": results.winner(metric).map(position),
        "remarks": remarks.map(|remark| [remark.message].into_iter().chain(remark.hints).join("; ")).collect_vec(),
        "curves": curves,
        "curvesLeftOut": left_out,
    })
}

/// Describes one run, leaving out the fields that have no value.
fn describe_run(row: &Row) -> Json {
    let fields = [
        ("name", Some(json!(row.name))),
        ("id", Some(json!(row.id.to_string()))),
        ("state", Some(json!(row.state_word()))),
        ("stale", row.stale.then_some(json!(true))),
        ("reason", row.reason.as_deref().map(Json::from)),
        ("launch", row.launch.as_deref().map(Json::from)),
        ("commit", row.commit.as_deref().map(Json::from)),
        ("seconds", row.seconds.map(Json::from)),
    ];
    fields.into_iter().filter_map(|(field, value)| Some((field, value?))).collect()
}

/// Returns the labels and texts that say where the results came from.
fn facts(results: &Results) -> Vec<[String; 2]> {
    let distinct = |singular: &str, plural: &str, field: fn(&Row) -> Option<&str>| {
        let all = results.rows.iter().filter_map(field).unique().collect_vec();
        match all.len() {
            0 => None,
            1 => Some([singular.to_owned(), all[0].to_owned()]),
            2..=3 => Some([plural.to_owned(), all.join(", ")]),
            many => Some([plural.to_owned(), format!("{many}, named in the table")]),
        }
    };
    let facts = [
        distinct("launch", "launches", |row| row.launch.as_deref()),
        distinct("commit", "commits", |row| row.commit.as_deref()),
        Some(["destination".to_owned(), results.destination.clone()]),
        Some(["made by".to_owned(), format!("sweep {}", env!("CARGO_PKG_VERSION"))]),
    ];
    facts.into_iter().flatten().collect()
}
