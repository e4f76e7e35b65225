//! Builds the JSON that the page draws. A run is identified by its position in run order.
//!
//! Runs are ranked here and not in the page, so that the page cannot disagree with `sweep results`.

use std::collections::{HashMap, HashSet};
use std::time::UNIX_EPOCH;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::facts::{self, Scope};
use super::number::number;
use super::{curves, importance, keys, packing, seeds};
use crate::analysis::results::{Means, Results, Row, Spending, lengths, scores};
use crate::cli::view::results::Ranking;
use crate::model::value::KeyPath;
use crate::planner::plan::Plan;

pub fn describe(mut results: Results, plan: &Plan, scope: &Scope) -> Json {
    // The plan's own runs come first, as the packing counts them. Runs of other launches may repeat their indexes.
    let planned: HashSet<_> = plan.runs.iter().map(|placed| placed.run.id).collect();
    results.rows.sort_by_key(|row| (!planned.contains(&row.id), row.index));
    let positions: HashMap<_, _> = results.rows.iter().enumerate().map(|(at, row)| ((row.index, row.id), at)).collect();
    let position = |row: &Row| positions[&(row.index, row.id)];
    let over = seeds::keys(&results, plan);
    let mut metrics = (0..results.metrics.len())
        .map(|metric| {
            results.rank(metric);
            describe_metric(&results, plan, metric, &over, position)
        })
        .collect_vec();
    results.rows.sort_by_cached_key(position);
    let means = (!over.is_empty()).then(|| Means::new(&results, plan, &over, 0));
    let (keys, lengths) = (keys::swept(&results, plan), lengths(&results, plan));
    let tuned = importance::Tuned::new(&results, &keys, means.as_ref(), position);
    for (metric, described) in metrics.iter_mut().enumerate() {
        described["importance"] = tuned.describe(&scores(&results, metric, &lengths));
    }
    // The order of a plain grid's runs means nothing, so neither does its best value so far.
    let is_search = results.may_have_pruned_runs() || keys.iter().any(|key| key.is_drawn);
    json!({
        "title": results.sweep,
        "facts": facts::describe(&results, scope),
        "runs": results.rows.iter().map(describe_run).collect_vec(),
        "keys": keys.iter().map(keys::Key::describe).collect_vec(),
        "cost": is_search.then(|| describe_cost(&results, &lengths, scope)),
        "seeds": means.map(|means| seeds::describe(&results, &means, &over, position)),
        "metrics": metrics,
        // Runs that are drawn as slots come free are never launched together.
        "packing": (!plan.spec.steering.draws_on_demand()).then(|| packing::describe(plan)),
    })
}

/// `spent` has, for each run that has ended, what all runs together had cost when it ended.
fn describe_cost(results: &Results, lengths: &[Option<f64>], scope: &Scope) -> Json {
    let now = scope.made.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64);
    let Spending { total, saved, at_end } = Spending::of(&results.rows, lengths, now);
    let rounded = |cost: f64| (cost * 1000.0).round() / 1000.0;
    let spent = at_end.into_iter().map(|cost| cost.map(rounded)).collect_vec();
    json!({ "total": rounded(total), "saved": rounded(saved), "spent": spent })
}

/// Describes the metric by which the rows are ranked, with its means over the keys `over` if there are any.
fn describe_metric(
    results: &Results,
    plan: &Plan,
    metric: usize,
    over: &[KeyPath],
    position: impl Fn(&Row) -> usize + Copy,
) -> Json {
    let (name, settings) = &results.metrics[metric];
    let in_run_order = results.rows.iter().sorted_by_cached_key(|row| position(row));
    let means = (!over.is_empty()).then(|| Means::new(results, plan, over, metric));
    let (curves, left_out) = curves::describe(results, metric, position);
    json!({
        "name": name,
        "goal": settings.goal.to_string(),
        "reduce": settings.describe(),
        "values": in_run_order.map(|row| row.values[metric].map(number)).collect_vec(),
        "ranking": results.rows.iter().map(position).collect_vec(),
        "winner": results.winner(metric).map(position),
        "remarks": remarks(&Ranking::of_runs(results, metric), plan),
        "means": means.as_ref().map(|means| seeds::describe_means(means, metric, position)),
        "remarksOnMeans": means.as_ref().map(|means| remarks(&Ranking::of_means(results, means, metric), plan)),
        "curves": curves,
        "curvesLeftOut": left_out,
    })
}

/// Returns what `sweep results` prints beneath this ranking.
fn remarks(ranking: &Ranking<'_>, plan: &Plan) -> Vec<String> {
    let remarks = ranking.remarks(plan).into_iter();
    remarks.map(|remark| [remark.message].into_iter().chain(remark.hints).join("; ")).collect()
}

/// Describes one run, leaving out the fields that have no value.
fn describe_run(row: &Row) -> Json {
    let fields = [
        ("name", Some(json!(row.name))),
        ("id", Some(json!(row.id.to_string()))),
        ("state", Some(json!(row.state_word()))),
        ("stale", row.stale.then_some(json!(true))),
        ("formerParent", row.has_former_parent.then_some(json!(true))),
        ("reason", row.reason.as_deref().map(Json::from)),
        ("launch", row.launch.as_deref().map(Json::from)),
        ("commit", row.commit.as_deref().map(Json::from)),
        ("prunedStep", row.pruned.and_then(|pruned| pruned.step).map(Json::from)),
        ("prunedValue", row.pruned.and_then(|pruned| pruned.value).map(number)),
        ("seconds", row.seconds.map(Json::from)),
    ];
    fields.into_iter().filter_map(|(field, value)| Some((field, value?))).collect()
}
