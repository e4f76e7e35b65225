//! Chooses a stage's parents from the results of the sweep before it.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::means::{grouping_key, ranked_runs};
use super::table::{Results, Row};
use crate::model::error::{Diagnostic, did_you_mean, grouped};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::load::{Parent, Parents};
use crate::planner::plan::Plan;
use crate::planner::spec::{After, At, Spec, parents_name};

/// `stage` is the sweep that has `after`. `results` must be ranked by their first metric, and `plan` is theirs.
/// If no run qualifies, the first row stands in.
pub fn choose_parents(stage: &Spec, after: &After, results: &Results, plan: &Plan) -> Result<Parents, Diagnostic> {
    let over = match &after.mean_over {
        _ if after.top.is_none() => Vec::new(),
        Some(keys) => keys.iter().map(|key| known_key(results, key)).try_collect()?,
        None => plan.spec.mean_over.clone(),
    };
    let is_one_for_each_config = !over.is_empty() && !tells_replicas_apart(stage, &over);
    let chosen = match &after.top {
        None => results.rows.iter().filter(|row| row.has_succeeded()).sorted_by_key(|row| row.index).collect_vec(),
        Some(top) => {
            let each = if is_one_for_each_config { 1 } else { usize::MAX };
            best(after, top, results, plan, &over)?.into_iter().flat_map(|rows| rows.into_iter().take(each)).collect()
        }
    };
    if chosen.len() > After::MAX_PARENTS {
        let [found, limit] = [chosen.len(), After::MAX_PARENTS].map(|number| grouped(number as u128));
        let error = Diagnostic::error(format!("this gives {found} parents; the limit is {limit}")).at(&after.span);
        return Err(error.hint("narrow them with `top` or `only`"));
    }
    let is_stand_in = chosen.is_empty();
    let chosen = if is_stand_in { results.rows.iter().take(1).collect() } else { chosen };
    let is_shown = |key: &&KeyPath| {
        let is_averaged_away = is_one_for_each_config && over.contains(key);
        let is_grandparents_name = results.is_stage && **key == parents_name();
        !is_averaged_away && !is_grandparents_name
    };
    Ok(Parents {
        runs: chosen.into_iter().map(|row| parent(results, plan, row, is_stand_in)).collect(),
        keys: results.keys.iter().filter(is_shown).map(|key| as_a_child_names_it(results, key)).collect(),
        is_stand_in,
    })
}

/// Returns the best runs, or with `over` the runs of the best configs. Only runs that succeeded are among them.
fn best<'a>(
    after: &After,
    top: &At<usize>,
    results: &'a Results,
    plan: &Plan,
    over: &[KeyPath],
) -> Result<Vec<Vec<&'a Row>>, Diagnostic> {
    if results.metrics.is_empty() {
        let error = Diagnostic::error(format!("`{}` names no metric, so none of its runs is the best", results.sweep));
        return Err(error.at(&top.span).hint("give it [metrics], or take out `top` to start from every run"));
    }
    let per: Vec<_> = after.per.iter().map(|key| known_key(results, key)).try_collect()?;
    if let Some(key) = after.per.iter().find(|key| over.contains(key)) {
        let error = Diagnostic::error(format!("the runs are ranked by their mean over `{}`", key.value)).at(&key.span);
        return Err(error.hint("to rank each run by itself, add mean_over = [] to [after]"));
    }
    let (mut ranked, mut taken) = (ranked_runs(results, plan, over, 0), HashMap::new());
    ranked.retain(|rows| {
        let count = taken.entry(grouping_key(&rows[0].config, &per)).or_insert(0);
        *count += 1;
        *count <= top.value
    });
    Ok(ranked)
}

/// Returns whether the children of two runs that differ only in `over` would differ. If not, one of those runs must
/// stand for all, or the very same child would be trained, and counted, several times.
fn tells_replicas_apart(stage: &Spec, over: &[KeyPath]) -> bool {
    let uses = |key: &KeyPath| {
        let name = KeyPath::parse(&format!("{}.config.{key}", Parent::NAME));
        stage.inherits(key) || stage.overrides().iter().flat_map(|own| own.expressions()).any(|expr| expr.names(&name))
    };
    over.iter().any(uses) || stage.overrides().iter().any(|own| own.reads_parents(&["id", "name", "dir", "metrics"]))
}

/// Warns of each inherited value that the parent derived from a key which the stage changes, such as a data seed from
/// `seed`. `plan` is that of the parent sweep.
pub fn frozen_keys(stage: &Spec, parents: &Parents, plan: &Plan) -> Vec<Diagnostic> {
    let Some(config) = parents.runs.first().and_then(Parent::config) else { return Vec::new() };
    let (base, mut warnings) = (stage.base.to_table(), Vec::new());
    let mut changed = stage.overrides().iter().flat_map(|own| own.changes()).map(|(path, ..)| path).collect_vec();
    let formulas = plan.spec.overrides().iter().flat_map(|own| &own.derived).unique_by(|key| &key.path);
    for key in formulas.filter(|key| stage.inherits(&key.path) && config.at(&key.path).is_some()) {
        let Some(expr) = key.formula.expr() else { continue };
        let is_replaced = |name: &&KeyPath| base.at(name).is_some_and(|value| Some(value) != config.at(name));
        let source =
            changed.iter().copied().find(|path| expr.reads(path)).or(expr.variables().iter().find(is_replaced));
        if let Some(source) = source {
            warnings.push(
                Diagnostic::warning(format!("`{}` is inherited as it is, although `{source}` changes", key.path))
                    .at(&key.formula.span)
                    .hint(format!("repeat this formula in the [derived] of `{}`", stage.name))
                    .hint(format!("if the parent's value is meant, write \"parent.config.{}\" there", key.path)),
            );
            changed.push(&key.path);
        }
    }
    warnings
}

fn known_key(results: &Results, key: &At<KeyPath>) -> Result<KeyPath, Diagnostic> {
    if results.rows.iter().any(|row| row.config.at(key).is_some()) {
        return Ok(key.value.clone());
    }
    let known = results.keys.iter().map(ToString::to_string).collect_vec();
    let hint = (!known.is_empty()).then(|| did_you_mean(&key.to_string(), known.iter().map(String::as_str)));
    let error = Diagnostic::error(format!("the runs of `{}` have no key `{}`", results.sweep, key.value));
    Err(error.at(&key.span).maybe_hint(hint))
}

fn as_a_child_names_it(results: &Results, key: &KeyPath) -> KeyPath {
    let is_ancestors = results.is_stage && Parent::own_key(key).is_some();
    KeyPath::parse(&format!("{}.{}{key}", Parent::NAME, if is_ancestors { "" } else { "config." }))
}

fn parent(results: &Results, plan: &Plan, row: &Row, is_stand_in: bool) -> Parent {
    // Keys that are made from the run's id or folder are left out, or a child that inherits them would write there.
    let (config, grandparent) = results.split_off_parent(&row.settled_config);
    let value =
        |value: &Option<f64>| if is_stand_in { Value::Float(1.0) } else { value.map_or(Value::Null, Value::Float) };
    let metrics: Table = results.metrics.iter().map(|(name, _)| name).zip(row.values.iter().map(value)).collect();
    let dir = row.dir.clone().filter(|_| !is_stand_in).unwrap_or_else(|| format!("{}/{}", plan.run_dirs, row.id));
    let fields = [
        ("id", row.id.to_string().into()),
        ("name", row.name.as_str().into()),
        ("launch", row.launch.as_deref().unwrap_or_default().into()),
        ("dir", dir.into()),
        ("command", row.command.iter().map(|word| Value::from(word.as_str())).collect()),
        ("config", config.into()),
        ("metrics", metrics.into()),
    ];
    Parent(Arc::new(fields.into_iter().chain(grandparent.map(|own| (Parent::NAME, own))).collect()))
}
