//! Tells when going on would only waste the user's hours.

use itertools::Itertools;

use super::curve::Lengths;
use super::known_run::KnownRun;
use super::study::Study;
use crate::model::error::count;
use crate::model::run::{State, run_name};

/// A search whose failures cost next to nothing would never come to the end of its budget.
const MOST_FAILURES_IN_A_ROW: usize = 30;

pub struct Doom {
    pub reason: String,
    pub to_cancel: ToCancel,
    /// Whether the output should be searched for a name like the metric's.
    pub lacks_metric: bool,
}

/// The runs that are cancelled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToCancel {
    All,
    /// Those that have started may still give a result.
    NotStarted,
}

pub fn doom(study: &Study<'_>) -> Option<Doom> {
    let steering = &study.spec.steering;
    let own = study.runs.iter().filter(|run| run.is_own()).collect_vec();
    let in_state = |state: State| own.iter().copied().filter(|run| run.state() == state).collect_vec();
    let (failed, succeeded) = (in_state(State::Failed), in_state(State::Succeeded));
    let halt = |reason: String| Doom { reason, to_cancel: ToCancel::NotStarted, lacks_metric: false };
    if let Some(most) = steering.max_failures.filter(|most| failed.len() >= *most && succeeded.is_empty()) {
        let reason = format!("{} failed and none succeeded, with max_failures = {most}", count(failed.len(), "run"));
        return Some(Doom { to_cancel: ToCancel::All, ..halt(reason) });
    }
    let most_in_a_row = MOST_FAILURES_IN_A_ROW.max(steering.max_failures.unwrap_or(0));
    let in_a_row =
        own.iter().rev().filter(|run| !run.is_in_flight()).take_while(|run| run.state() == State::Failed).count();
    if steering.draws_on_demand() && in_a_row >= most_in_a_row {
        return Some(halt(format!("the last {in_a_row} runs have all failed")));
    }

    let (first, (metric, _)) = (succeeded.first()?, study.spec.metrics.first()?);
    let name = run_name(&study.spec.name, first.run.index);
    let is_judged = steering.is_bayesian || steering.early_stop.is_some();
    if is_judged && own.iter().all(|run| run.value.is_none() && run.series.points.is_empty()) {
        let reason = format!("{name} ended without a value for `{metric}`, so runs cannot be judged");
        return Some(Doom { lacks_metric: true, ..halt(reason) });
    }
    // One run whose steps fit shows that early stopping can work. One that has diverged may have quit early.
    let lengths = Lengths::of(study.spec, &study.runs);
    let sound = succeeded
        .iter()
        .filter(|run| steering.early_stop.is_some() && run.value.is_some_and(f64::is_finite))
        .collect_vec();
    let flaws: Vec<String> =
        sound.iter().map(|run| flaw_in_steps(run, lengths.get(run), sound.len())).collect::<Option<_>>()?;
    let name = run_name(&study.spec.name, sound.first()?.run.index);
    Some(halt(format!("[early_stop] cannot work: {name} gave `{metric}` {}", flaws[0])))
}

/// Says what keeps one of this many `finished` runs from having been judged where it should.
fn flaw_in_steps(run: &KnownRun, length: Option<f64>, finished: usize) -> Option<String> {
    let only_at_its_end = || "only at its end; print it as the run goes".to_owned();
    let Some((&(first, _), &(last, _))) = run.series.points.first().zip(run.series.points.last()) else {
        return run.is_read_whole.then(only_at_its_end);
    };
    // A program may stop early by itself, so one short run says less than several.
    let (length, least) = (length?, if finished < 3 { 0.02 } else { 0.2 });
    match &run.series.axis {
        None if !(0.5 * length..=2.0 * length).contains(&last) => Some(format!(
            "{} without a step that only grows, and `steps` is {length}; print the step on the same line, as in `step=10`",
            count(last as usize, "time")
        )),
        Some(axis) if !(least * length..=2.0 * length).contains(&last) => Some(format!(
            "up to {axis} {last}, and `steps` is {length}; set `early_stop.steps` to a full run's length on that axis, or \
             name another `step` for the metric"
        )),
        _ if first == last && first >= 0.8 * length => Some(only_at_its_end()),
        _ => None,
    }
}
