//! Converts W&B's `early_terminate` to `[early_stop]`.
//!
//! W&B's iterations count a run's values of the metric, whatever step they were logged at. So the caller gives the
//! metric `step = false`, and the numbers carry over as they are.

use crate::model::error::{Diagnostic, Diagnostics, did_you_mean};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::{Draft, Parameter, Settings};
use crate::planner::import::fields::{self, as_float, left_out, optional, required};
use crate::planner::import::spell;

const KEYS: [&str; 6] = ["type", "min_iter", "max_iter", "s", "eta", "strict"];
const EPOCH_KEYS: [&str; 5] = ["epochs", "max_epochs", "num_epochs", "n_epochs", "num_train_epochs"];

/// Returns the keys of `[early_stop]`, or `None` if there can be none. `metric` is the name of the first metric.
pub fn read(
    node: &Node,
    metric: Option<&str>,
    draft: &Draft,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Settings>, Diagnostic> {
    let entries = fields::table(node)?;
    if required(node, "type")?.as_str() != Some("hyperband") {
        let hint = "only `type: hyperband` is; add [early_stop] to prune runs that fall behind";
        diagnostics.push(left_out("early_terminate", node).hint(hint));
        return Ok(None);
    }
    let Some(metric) = metric else {
        let hint = "it has no `metric` to judge runs by, so every run goes to its end; add one, and import again";
        diagnostics.push(left_out("early_terminate", node).hint(hint));
        return Ok(None);
    };
    for (key, unknown) in entries.iter().filter(|(key, _)| !KEYS.contains(&key.as_str())) {
        diagnostics.push(left_out(key, unknown).hint(did_you_mean(key, KEYS)));
    }
    if let Some(strict) = node.get("strict").filter(|strict| strict.scalar() == Some(&Value::Bool(false))) {
        diagnostics.push(left_out("strict", strict).hint("[early_stop] has one rule; to prune less, raise `keep`"));
    }
    let eta = read_eta(node)?;
    let last = optional(node, "max_iter").map(fields::positive_integer).transpose()?;
    let first = first_check(node, last, as_float(&eta), diagnostics)?;
    let mut settings = Settings::new();
    settings.extend(last.map(|last| ("steps".to_owned(), Value::Int(last))));
    settings.extend(first.map(|first| ("after".to_owned(), Value::Int(first))));
    settings.push(("keep".to_owned(), format!("1/{}", spell::expression(&eta)).into()));
    diagnostics.push(length_message(metric, last, draft).at(&node.key));
    Ok(Some(settings))
}

fn read_eta(node: &Node) -> Result<Value, Diagnostic> {
    let Some(written) = optional(node, "eta") else { return Ok(Value::Int(3)) };
    let eta = fields::number(written)?;
    if as_float(&eta) <= 1.0 {
        return Err(Diagnostic::error("`eta` must be above 1")
            .at(&written.span)
            .hint("with 3, a third of the runs go on"));
    }
    Ok(eta)
}

/// Returns the iteration of W&B's earliest check. `last` is `max_iter`, from which W&B counts `s` checks backwards.
fn first_check(
    node: &Node,
    last: Option<i64>,
    eta: f64,
    diagnostics: &mut Diagnostics,
) -> Result<Option<i64>, Diagnostic> {
    match (last, optional(node, "s"), optional(node, "min_iter")) {
        (Some(last), Some(checks), min_iter) => {
            if let Some(min_iter) = min_iter {
                diagnostics.push(left_out("min_iter", min_iter).hint("W&B too ignores it beside `max_iter` and `s`"));
            }
            // The limit only bounds the work, for an `eta` that is very close to 1.
            let count = fields::positive_integer(checks)?.min(10_000) as usize;
            let backwards = std::iter::successors(Some(last as f64 / eta), |check| Some(check / eta));
            match backwards.take(count).take_while(|check| *check >= 1.0).last() {
                Some(first) => Ok(Some(first as i64)),
                None => Err(Diagnostic::error("`max_iter` is below `eta`, so no check fits in a run")
                    .at(&node.key)
                    .hint("raise `max_iter`, or remove `early_terminate`")),
            }
        }
        (_, checks, Some(min_iter)) => {
            let first = fields::positive_integer(min_iter)?;
            if last.is_some_and(|last| first >= last) {
                let error = Diagnostic::error("`min_iter` is not below `max_iter`, so no check fits in a run");
                return Err(error.at(&min_iter.span).hint("lower it, or remove `early_terminate`"));
            }
            if let Some(checks) = checks {
                diagnostics.push(left_out("s", checks).hint("W&B too ignores it without `max_iter`"));
            }
            Ok(Some(first))
        }
        (Some(_), None, None) => Ok(None),
        (None, _, None) => Err(Diagnostic::error("hyperband needs `min_iter`, or `max_iter` and `s`")
            .at(&node.key)
            .hint("add `min_iter`: how many values of the metric a run logs before it may be stopped")),
    }
}

/// Says what the user must check about a run's length. A parameter such as `epochs` is only offered, since the file
/// does not say how often the metric is logged.
fn length_message(metric: &str, last: Option<i64>, draft: &Draft) -> Diagnostic {
    let is_length =
        |parameter: &&Parameter| parameter.key.rsplit('.').next().is_some_and(|name| EPOCH_KEYS.contains(&name));
    let epochs = draft.common.parameters.iter().find(is_length);
    let message = match last {
        None => "the file does not say how long a run is, so none is pruned until the first has finished".to_owned(),
        Some(last) => format!("a full run is taken to log `{metric}` {last} times, as `max_iter` says"),
    };
    if last.is_some_and(|last| epochs.is_some_and(|epochs| epochs.values.listed() == [Value::Int(last)])) {
        return Diagnostic::notice(message).hint("if it does not, correct `early_stop.steps`");
    }
    // W&B does not end a run at `max_iter`, so many files give a number that is not their runs' length.
    let example = epochs.map(|epochs| {
        format!("if that is once in each epoch, write steps = {}", spell::string(&spell::reference(&epochs.key)))
    });
    Diagnostic::warning(message)
        .hint(format!("`early_stop.steps` should be the number of times that a full run logs `{metric}`"))
        .maybe_hint(example)
}
