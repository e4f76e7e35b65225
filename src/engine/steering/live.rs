//! What the threads that follow a launch's logs have read, for the steerer to pick up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::analysis::results::{Collector, Readings};
use crate::analysis::steering::KnownRun;
use crate::engine::watch::{Followed, Following};
use crate::model::run::{Header, LaunchStatus};
use crate::planner::spec::Spec;

#[derive(Clone, Default)]
pub struct Live(Arc<Mutex<Read>>);

#[derive(Default)]
struct Read {
    /// By index, a run's latest attempt and the values of its first metric.
    values: HashMap<usize, (u32, Collector)>,
    has_new_values: bool,
    /// By index, all that was read of the runs that have ended since they were last picked up.
    ended: HashMap<usize, Readings>,
    /// The last attempt of each run whose end was seen. A log repeats its records.
    last_ended: HashMap<usize, u32>,
    has_new_ends: bool,
}

impl Live {
    fn read(&self) -> MutexGuard<'_, Read> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn following(&self, spec: &Spec) -> Following {
        let live = self.clone();
        let on_output = move |_: &Header, output: Followed<'_>| {
            match output {
                Followed::Line(..) => {}
                Followed::Measured(run, reader) => {
                    let mut read = live.read();
                    if read.values.get(&run).is_none_or(|(attempt, _)| *attempt <= reader.attempt()) {
                        read.values
                            .insert(run, (reader.attempt(), reader.first_collector().cloned().unwrap_or_default()));
                        read.has_new_values = true;
                    }
                }
                Followed::Ended(run, reader) => {
                    let mut read = live.read();
                    if read.last_ended.insert(run.member.index, run.attempts) != Some(run.attempts) {
                        read.ended.insert(run.member.index, reader.finish(run));
                        read.has_new_ends = true;
                    }
                }
            }
            Ok(())
        };
        Following { tail: None, metrics: spec.metrics.clone().into_iter().collect(), on_output: Arc::new(on_output) }
    }

    pub fn has_printed(&self) -> bool {
        !self.read().values.is_empty()
    }

    /// Returns whether a value has come since the last call.
    pub fn take_new_values(&self) -> bool {
        std::mem::take(&mut self.read().has_new_values)
    }

    /// Returns whether a run has ended since the last call.
    pub fn take_new_ends(&self) -> bool {
        std::mem::take(&mut self.read().has_new_ends)
    }

    /// Returns the readings of the runs that `launch` shows as ended, as the ledger keeps them. With those, no log has to
    /// be read a second time.
    pub fn take_readings(&self, launch: &LaunchStatus) -> Vec<(usize, String)> {
        let mut read = self.read();
        let ended = read.ended.extract_if(|index, _| launch.run(*index).is_some_and(|run| run.state.has_ended()));
        ended
            .filter_map(|(index, readings)| Some((index, readings.of_same_attempt(launch.run(index)?)?.to_json())))
            .collect()
    }

    /// Whether a log has shown the end of a run that `launch` still has at work.
    pub fn is_ahead_of(&self, launch: &LaunchStatus) -> bool {
        let read = self.read();
        let is_at_work = |index: &usize| {
            launch
                .run(*index)
                .is_some_and(|run| !run.state.has_ended() && run.member.earlier_attempts < read.last_ended[index])
        };
        read.ended.keys().any(is_at_work)
    }

    /// Gives the launch's runs their values so far.
    pub fn update(&self, runs: &mut [KnownRun]) {
        let read = self.read();
        for known in runs.iter_mut().filter(|known| known.is_own()) {
            let is_wanted = !known.status.state.has_ended() || known.series.points.is_empty();
            let values = read
                .values
                .get(&known.run.index)
                .filter(|(attempt, _)| *attempt > known.status.member.earlier_attempts);
            if let Some((_, collector)) = values.filter(|_| is_wanted) {
                known.series = collector.series(true);
            }
        }
    }
}
