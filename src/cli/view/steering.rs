//! A steered sweep in words and as JSON: what it will do, and how far it has come.

use itertools::Itertools;
use serde_json::{Value, json};

use super::cost::hours;
use super::percent;
use super::results::number;
use crate::analysis::steering::{Outlook, Progress, outlook};
use crate::model::error::{count, grouped};
use crate::model::run::{EndKind, LaunchStatus, Pruning, SteeringOptions, run_name};
use crate::model::value::text::{self, cell};
use crate::planner::plan::Plan;
use crate::planner::spec::{Budget, Spec};

fn outlook_of(plan: &Plan) -> Outlook {
    outlook(&plan.spec, &plan.runs.iter().map(|placed| &placed.run).collect_vec())
}

fn hours_unit(spec: &Spec) -> &'static str {
    if spec.variants.iter().any(|variant| variant.shape.resources.gpu > 0) { "GPU-hours" } else { "container-hours" }
}

/// Returns the steps at which the first run is judged, if its length is known.
fn check_steps(outlook: &Outlook) -> Option<Vec<f64>> {
    let length = outlook.length?;
    let step = |share: &f64| if length >= 2.0 { (share * length - 1e-6).ceil() } else { share * length };
    Some(outlook.checks.iter().map(step).dedup().collect())
}

/// Says what steering will do beyond the runs of the plan. It is empty for a sweep that is not steered.
pub fn promises(plan: &Plan, options: Option<&SteeringOptions>) -> Vec<String> {
    let Some(options) = options else { return Vec::new() };
    let (spec, steering, outlook, mut lines) = (&plan.spec, &plan.spec.steering, outlook_of(plan), Vec::new());
    let metric = spec.metrics.first().map_or("", |(name, _)| name);
    if outlook.searches > 0 {
        let how = if steering.is_bayesian {
            format!("chosen by what `{metric}` has shown")
        } else {
            "drawn at random".to_owned()
        };
        let several = if outlook.searches > 1 {
            format!(", in {} searches", grouped(outlook.searches as u128))
        } else {
            String::new()
        };
        lines.push(format!("these are the first runs; later ones are {how}{several}"));
    }
    lines.extend(ceiling(plan, &outlook));
    if let Some(early_stop) = &steering.early_stop {
        let shares = || outlook.checks.iter().map(|share| percent(*share)).join(", ");
        let at = match check_steps(&outlook).zip(outlook.length) {
            Some((steps, length)) => format!("steps {} of {length}", steps.iter().join(", ")),
            None if outlook.after > 0.0 => {
                format!("step {} and later, once a run has finished to show their length", outlook.after)
            }
            None => format!("{} of their length, once a run has finished to show it", shares()),
        };
        lines.push(format!("runs are judged by `{metric}` at {at}, and the best {} go on", percent(early_stop.keep)));
    }
    let at_once: usize =
        plan.containers.iter().take(plan.containers_at_once()).map(|own| own.runs.len() - own.waiting).sum();
    if steering.early_stop.is_some() && at_once < outlook.replicas && !steering.measures_fractions && !options.canary {
        let seeds = outlook.replicas;
        lines.push(format!("pruning will save little: a config is judged once all its {seeds} runs have begun, and there is room for {at_once}"));
    }
    if options.rerun.pruned {
        lines.push("the runs that were pruned go to their end, whatever the budget".to_owned());
    }
    if steering.measures_fractions {
        lines.push("the first run of each override starts alone, and its peak sets the share of the rest".to_owned());
    }
    if options.canary {
        lines.push("the other containers start once a run has printed a metric or succeeded".to_owned());
    }
    lines.extend(steering.max_failures.map(|most| {
        format!(
            "it halts if {} before any succeeds",
            match most {
                1 => "a run fails".to_owned(),
                _ => format!("{most} runs fail"),
            }
        )
    }));
    if spec.starts_runs_in_turn() && !plan.expects_more_runs {
        lines.push("slots are not refilled here: each new run waits for a new container, and a container is held until its last run ends".to_owned());
    }
    lines
}

fn ceiling(plan: &Plan, outlook: &Outlook) -> Option<String> {
    let (spec, most_runs) = (&plan.spec, outlook.most_runs.map(|runs| runs as f64));
    let in_flight =
        if spec.steering.early_stop.is_some() { ", plus the rest of the runs that are then in flight" } else { "" };
    let (runs, beyond) = match spec.steering.budget {
        Some(Budget::Hours(budget)) => {
            return Some(format!(
                "it spends at most {} {}, plus the rest of the runs that are then in flight",
                hours(budget),
                hours_unit(spec)
            ));
        }
        Some(Budget::FullRuns(budget)) if most_runs.is_none_or(|runs| budget < runs) => (budget, in_flight),
        _ => (most_runs.filter(|_| outlook.searches > 0)?, ""),
    };
    let totals = plan.totals();
    let held = if totals.gpus.counted().is_some() { totals.gpu_hours } else { totals.container_hours };
    let held =
        held.map(|held| format!(" (about {} {})", hours(held * runs / plan.runs.len() as f64), hours_unit(spec)));
    Some(format!("it spends at most {runs} full runs{}{beyond}", held.unwrap_or_default()))
}

fn budget_json(budget: Option<Budget>) -> Value {
    match budget {
        Some(Budget::FullRuns(runs)) => json!({ "full_runs": runs }),
        Some(Budget::Hours(hours)) => json!({ "hours": hours }),
        None => Value::Null,
    }
}

pub fn plan_json(plan: &Plan) -> Value {
    let (steering, outlook) = (&plan.spec.steering, outlook_of(plan));
    json!({
        "searches": outlook.searches,
        "budget": budget_json(steering.budget),
        "most_runs": outlook.most_runs,
        "check_shares": outlook.checks,
        "check_steps": check_steps(&outlook),
        "max_failures": steering.max_failures,
    })
}

/// Says where a run was pruned, as in `at step 9, with 0.41`.
pub fn pruned_at(pruning: &Pruning) -> String {
    let value = pruning.value().map(|value| format!("with {}", number(Some(value), 4)));
    pruning.step.map(|step| format!("at step {step}")).into_iter().chain(value).join(", ")
}

/// What is shown of a steered launch beside its runs.
pub struct SteeringView<'a> {
    pub launch: &'a LaunchStatus,
    /// The process that steers, in words.
    pub steerer: Option<&'a str>,
    pub progress: Option<Progress>,
}

impl SteeringView<'_> {
    pub fn lines(&self) -> Vec<String> {
        let (Some(note), header) = (&self.launch.steering, &self.launch.header) else { return Vec::new() };
        let mut lines =
            self.progress.as_ref().map(|progress| progress_lines(progress, &header.sweep)).unwrap_or_default();
        lines.push(match (&note.end, self.steerer) {
            (Some(end), _) if end.kind == EndKind::Halted => format!("halted: {}", end.reason),
            (Some(end), _) => format!("the steering has ended: {}", end.reason),
            (None, Some(steerer)) => format!("steered by {steerer}"),
            (None, None) => {
                let why = note.problem.as_ref().map(|problem| format!(" ({problem})")).unwrap_or_default();
                format!("nothing steers it{why}, so no run is pruned or added; `sweep steer {}` takes over", header.id)
            }
        });
        lines
    }

    pub fn json(&self) -> Value {
        let (Some(note), progress) = (&self.launch.steering, self.progress.as_ref()) else { return Value::Null };
        let state = match (note.end.as_ref().map(|end| end.kind), self.steerer) {
            (Some(EndKind::Finished), _) => "finished",
            (Some(EndKind::Halted), _) => "halted",
            (Some(EndKind::Cancelled), _) => "cancelled",
            (None, Some(_)) => "steered",
            (None, None) => "unattended",
        };
        let best = progress.and_then(|progress| progress.best.as_ref()).map(|best| {
            let value = |value| serde_json::from_str(&text::json(value)).unwrap_or(Value::Null);
            json!({
                "metric": best.metric,
                "value": best.value,
                "name": run_name(&self.launch.header.sweep, best.run.index),
                "id": best.run.id.to_string(),
                "launch_id": best.elsewhere.as_ref().unwrap_or(&self.launch.header.id),
                "runs": best.replicas,
                "keys": best.keys.iter().map(|(path, own)| (path.to_string(), value(own))).collect::<Value>(),
            })
        });
        json!({
            "state": state,
            "reason": note.end.as_ref().map(|end| &end.reason).or(note.problem.as_ref()),
            "steerer": self.steerer.filter(|_| note.end.is_none()),
            "best": best,
            "budget": budget_json(progress.and_then(|progress| progress.budget)),
            "spent": progress.map(|progress| json!({ "full_runs": progress.full_runs, "hours": progress.hours })),
            "saved_full_runs": progress.map(|progress| progress.saved),
        })
    }
}

pub fn progress_lines(progress: &Progress, sweep: &str) -> Vec<String> {
    let best = progress.best.as_ref().map(|best| {
        let launch = best.elsewhere.as_ref().map(|id| format!(" of `{id}`")).unwrap_or_default();
        let others =
            if best.replicas > 1 { format!(" and {}", count(best.replicas - 1, "more run")) } else { String::new() };
        let keys = best.keys.iter().map(|(path, value)| format!(" {path}={}", cell(Some(value)))).join("");
        let (value, name) = (number(Some(best.value), 4), run_name(sweep, best.run.index));
        format!(
            "best so far: {}={value}, by {name}{launch}{others}{}{keys}",
            best.metric,
            if keys.is_empty() { "" } else { ", with" }
        )
    });
    let spent = match progress.budget {
        Some(Budget::FullRuns(budget)) => format!("spent {:.1} of {budget} full runs", progress.full_runs),
        Some(Budget::Hours(budget)) => format!("spent {} of {} hours", hours(progress.hours), hours(budget)),
        None => format!("spent {:.1} full runs", progress.full_runs),
    };
    let saved = (progress.pruned > 0)
        .then(|| format!("; pruning {} saved {:.1} full runs", count(progress.pruned, "run"), progress.saved));
    best.into_iter().chain([spent + &saved.unwrap_or_default()]).collect()
}
