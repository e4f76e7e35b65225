//! Measures how a search's runs go, so that the checks can move later where early ones would not pay.

use super::curve::Curve;
use super::known_run::KnownRun;
use crate::analysis::median::median;
use crate::analysis::search::Pace;
use crate::model::run::State;

pub fn pace(runs: &[(&KnownRun, Curve)]) -> Pace {
    let interval = |(_, curve): &(&KnownRun, Curve)| match curve[..] {
        [] => None,
        [(only, _)] => Some(only).filter(|only| *only > 0.0),
        [(first, _), .., (last, _)] => Some((last - first) / (curve.len() - 1) as f64),
    };
    Pace { start: start(runs).unwrap_or(0.0), interval: median(runs.iter().filter_map(interval)).unwrap_or(0.0) }
}

/// A run takes a fixed time to start, and then a time that grows with its steps. The pruned runs and the finished ones
/// give two points on that line.
fn start(runs: &[(&KnownRun, Curve)]) -> Option<f64> {
    let timed = |state: State| runs.iter().filter(move |(run, _)| run.state() == state && run.seconds.is_some());
    let seconds = |state: State| median(timed(state).filter_map(|(run, _)| run.seconds));
    let share =
        median(timed(State::Pruned).filter_map(|(_, curve)| Some(curve.last()?.0))).filter(|share| *share < 0.7)?;
    let (short, full) = (seconds(State::Pruned)?, seconds(State::Succeeded)?);
    let training = (full - short) / (1.0 - share);
    Some(if training > 0.0 { ((full - training) / training).clamp(0.0, 1.0) } else { 1.0 })
}
