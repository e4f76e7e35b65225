//! What the page is told, as JSON. A run is known by its position in run order.
//!
//! Runs are ranked here and not in the page, so that it cannot disagree with `sweep results`.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::{curves, keys, packing};
use crate::error::count;
use crate::plan::Plan;
use crate::results::{Results, Row};
use crate::run::State;
use crate::value::{Value, text};

pub fn describe(mut results: Results, plan: &Plan) -> Json {
    let positions: HashMap<_, _> = plan.runs.iter().enumerate().map(|(at, placed)| (placed.run.index, at)).collect();
    let metrics = (0..results.metrics.len()).map(|metric| self::metric(&mut results, metric, &positions)).collect_vec();
    results.rows.sort_by_key(|row| row.index);
    json!({
        "title": results.sweep,
        "facts": facts(&results),
        "remarks": remarks(&results.rows),
        "runs": results.rows.iter().map(run).collect_vec(),
        "keys": keys::describe(&results),
        "metrics": metrics,
        "packing": packing::describe(plan),
    })
}

/// JSON has no word for NaN or infinity, so they are strings.
pub fn number(value: f64) -> Json {
    if value.is_finite() { value.into() } else { text::plain(&Value::Float(value)).into() }
}

fn metric(results: &mut Results, metric: usize, positions: &HashMap<usize, usize>) -> Json {
    results.rank(metric);
    let (name, settings) = &results.metrics[metric];
    let position = |row: &Row| positions[&row.index];
    let in_run_order = results.rows.iter().sorted_by_key(|row| row.index);
    let (curves, left_out) = curves::describe(results, metric, position);
    json!({
        "name": name,
        "goal": settings.goal.to_string(),
        "values": in_run_order.map(|row| row.values[metric].map(number)).collect_vec(),
        "ranking": results.rows.iter().map(position).collect_vec(),
        "winner": results.winner(metric).map(position),
        "remarks": [],
        "curves": curves,
        "curvesLeftOut": left_out,
    })
}

fn run(row: &Row) -> Json {
    let known = [
        ("name", Some(json!(row.name))),
        ("id", Some(json!(row.id.to_string()))),
        ("state", Some(json!(row.state_word()))),
        ("stale", row.stale.then_some(json!(true))),
        ("reason", row.reason.as_deref().map(Json::from)),
        ("launch", row.launch.as_deref().map(Json::from)),
        ("commit", row.commit.as_deref().map(Json::from)),
        ("seconds", row.seconds.map(Json::from)),
    ];
    known.into_iter().filter_map(|(field, value)| Some((field, value?))).collect()
}

fn facts(results: &Results) -> Vec<[String; 2]> {
    let distinct = |one: &str, several: &str, of: fn(&Row) -> Option<&str>| {
        let all = results.rows.iter().filter_map(of).unique().collect_vec();
        match all.len() {
            0 => None,
            1 => Some([one.to_owned(), all[0].to_owned()]),
            2..=3 => Some([several.to_owned(), all.join(", ")]),
            many => Some([several.to_owned(), format!("{many}, named in the table")]),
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

/// Why the best run so far may not be the answer.
fn remarks(rows: &[Row]) -> Vec<String> {
    let unfinished = rows.iter().filter(|row| !row.state.is_some_and(State::has_ended)).count();
    let stale = rows.iter().filter(|row| row.stale).count();
    let has_begun = rows.iter().any(|row| row.state.is_some());
    let remarks = [
        (has_begun && unfinished > 0)
            .then(|| format!("The ranking may change: {} yet to finish.", count(unfinished, "run"))),
        (stale > 0).then(|| {
            format!("Stale: {} had another image, code, env, setup or args than the file has now.", count(stale, "run"))
        }),
    ];
    remarks.into_iter().flatten().collect()
}
