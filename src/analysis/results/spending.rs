//! What a run has spent of a search's budget.

use crate::model::run::State;

/// Returns a run's cost in full runs. `last_step` is that of its first metric, and `length` a full run's on that axis.
///
/// Where the length is not known, a run counts in full, so that a budget is never overspent.
pub fn run_cost(state: State, has_started: bool, last_step: Option<f64>, length: Option<f64>) -> f64 {
    if state == State::Succeeded {
        return 1.0;
    }
    if !has_started {
        return 0.0;
    }
    let Some(length) = length.filter(|length| length.is_finite() && *length > 0.0) else { return 1.0 };
    last_step.filter(|step| !step.is_nan()).map_or(0.0, |step| (step / length).clamp(0.0, 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_costs_the_share_that_it_ran() {
        for (state, has_started, last_step, length, cost) in [
            (State::Succeeded, true, Some(3.0), Some(10.0), 1.0),
            (State::Succeeded, false, None, None, 1.0),
            (State::Pruned, true, Some(3.0), Some(12.0), 0.25),
            (State::Running, true, Some(30.0), Some(12.0), 1.0),
            (State::Failed, true, Some(-1.0), Some(12.0), 0.0),
            (State::Failed, true, None, Some(12.0), 0.0),
            (State::Failed, true, Some(f64::NAN), Some(12.0), 0.0),
            (State::Pruned, true, Some(3.0), None, 1.0),
            (State::Pruned, true, Some(0.0), Some(0.0), 1.0),
            (State::Cancelled, false, None, None, 0.0),
        ] {
            assert_eq!(run_cost(state, has_started, last_step, length), cost, "{state:?} {last_step:?} {length:?}");
        }
    }
}
