//! Gathers what steering must know of each run that a sweep has had: its config, its state and its values.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use itertools::Itertools;

use super::peek::latest;
use super::readings::{Depth, readings};
use super::site::Site;
use crate::analysis::history::latest_statuses;
use crate::analysis::results::Series;
use crate::analysis::steering::{KnownRun, Study};
use crate::engine::sweep::{Sweep, recall, recall_runs};
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::{Header, LaunchStatus, RunId, RunStatus, State};
use crate::planner::expand::Run;

/// About how long a slot stays empty between two runs.
const REFILL_SECONDS: f64 = 2.0;
/// What CUDA, Python, XLA and C++ say when memory has run out, in lower case.
const OUT_OF_MEMORY: [&str; 4] = ["out of memory", "memoryerror", "resource_exhausted", "bad_alloc"];

/// A run as a member of the batch with this sequence.
type Key = (i64, RunId);

/// It keeps what cannot change, so that looking again costs only as much as is new.
#[derive(Default)]
pub struct Gatherer {
    /// By the sequence of a launch's first batch: its sweep and the runs that this lists, if they could be had.
    sweeps: HashMap<i64, Option<(Sweep, Vec<Run>)>>,
    runs: HashMap<Key, Option<Run>>,
    /// The series, the value that counts, and whether the log was read to its end.
    values: HashMap<Key, (Series, Option<f64>, bool)>,
    said_out_of_memory: HashMap<Key, bool>,
}

fn key(launch: &LaunchStatus, run: &RunStatus) -> Key {
    (launch.batch(run.batch).sequence, run.member.id)
}

impl Gatherer {
    /// Returns each run as its latest launch has it, with the values of those that have ended. `own` is the launch that
    /// is being steered.
    pub fn gather(
        &mut self,
        site: &Site<'_>,
        study: &Study<'_>,
        launches: &[LaunchStatus],
        own: Option<&Header>,
    ) -> Result<Vec<KnownRun>> {
        let mut all = Vec::new();
        for (launch, mut known) in self.by_launch(site, study, launches, own)? {
            self.add_values(site, study, launch, &mut known);
            if study.spec.steering.measures_fractions {
                self.add_memory_errors(site, launch, &mut known);
            }
            all.extend(known);
        }
        Ok(all)
    }

    /// Returns each run of the launches with its config. No log is read.
    pub fn runs(&mut self, site: &Site<'_>, study: &Study<'_>, launches: &[LaunchStatus]) -> Result<Vec<Run>> {
        let known = self.by_launch(site, study, launches, None)?.into_iter().flat_map(|(_, known)| known);
        Ok(known.map(|known| known.run).collect())
    }

    fn by_launch<'l>(
        &mut self,
        site: &Site<'_>,
        study: &Study<'_>,
        launches: &'l [LaunchStatus],
        own: Option<&Header>,
    ) -> Result<Vec<(&'l LaunchStatus, Vec<KnownRun>)>> {
        let (latest, mut all) = (latest_statuses(launches), Vec::new());
        for launch in launches.iter().filter(|launch| launch.header.one_off.is_none()) {
            let counted = launch.runs.iter().filter(|run| std::ptr::eq(latest[&run.member.id], *run)).collect_vec();
            self.recall(site, study, launch, &counted)?;
            let is_own = own.is_some_and(|own| own.is_same_launch(&launch.header));
            let (elsewhere, mut known) = ((!is_own).then(|| Arc::from(&*launch.header.id)), Vec::new());
            for status in counted {
                match &self.runs[&key(launch, status)] {
                    Some(run) => {
                        let run = Run { index: status.member.index, ..run.clone() };
                        known.push(KnownRun { elsewhere: elsewhere.clone(), ..KnownRun::new(run, status.clone()) });
                    }
                    // Its cost would be missing from the budget.
                    None if is_own => {
                        let error = Diagnostic::error(format!("the config of {} is gone", launch.name_of(status)));
                        return Err(error
                            .kind(ErrorKind::Other)
                            .hint("`sweep cancel` it, and `sweep apply` anew")
                            .into());
                    }
                    None => {}
                }
            }
            all.push((launch, known));
        }
        Ok(all)
    }

    fn recall(&mut self, site: &Site<'_>, study: &Study<'_>, launch: &LaunchStatus, runs: &[&RunStatus]) -> Result<()> {
        let (header, new) =
            (&launch.header, runs.iter().copied().filter(|run| !self.runs.contains_key(&key(launch, run))));
        let new = new.collect_vec();
        if new.is_empty() {
            return Ok(());
        }
        let sweep = match self.sweeps.entry(launch.batch(0).sequence) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(
                site.any_recipe(header)?.and_then(|recipe| recall(&recipe, header, &site.connection.address, &[]).ok()),
            ),
        };
        let recalled = match sweep {
            Some((sweep, made)) => {
                recall_runs(sweep.spec(), made, new.iter().copied(), |batch| site.recipe_of_batch(header, batch))?
            }
            None => study.listed.clone(),
        };
        let mut recalled: HashMap<RunId, Run> = recalled.into_iter().map(|run| (run.id, run)).collect();
        self.runs.extend(new.into_iter().map(|run| (key(launch, run), recalled.remove(&run.member.id))));
        Ok(())
    }

    fn add_values(&mut self, site: &Site<'_>, study: &Study<'_>, launch: &LaunchStatus, known: &mut [KnownRun]) {
        let metrics = study.spec.metrics.clone().into_iter().collect_vec();
        let Some((name, metric)) = metrics.first() else { return };
        let depth = if study.spec.steering.early_stop.is_some() { Depth::Series } else { Depth::Values };
        let ended = known.iter().map(|known| &known.status).filter(|run| run.state.has_ended());
        let unread = ended.filter(|run| !self.values.contains_key(&key(launch, run))).collect_vec();
        let read =
            if unread.is_empty() { HashMap::new() } else { readings(site, &launch.header, &unread, &metrics, depth) };
        for KnownRun { status, series, value, seconds, is_read_whole, .. } in
            known.iter_mut().filter(|known| known.status.state.has_ended())
        {
            *seconds = status.ended.zip(status.started).map(|(end, start)| (end - start) as f64 + REFILL_SECONDS);
            let Some(read) = read.get(&status.member.index) else {
                (*series, *value, *is_read_whole) = self.values[&key(launch, status)].clone();
                continue;
            };
            (*series, *value) = (read.series(name, metric), read.value_of(status, name, metric).value);
            *is_read_whole = read.is_complete(name, metric);
            // A log that could not be read just now is tried again at the next look.
            let is_final = *is_read_whole || (depth == Depth::Values && value.is_some()) || !site.has(&launch.header);
            if is_final && status.recorded {
                self.values.insert(key(launch, status), (series.clone(), *value, *is_read_whole));
            }
        }
    }

    fn add_memory_errors(&mut self, site: &Site<'_>, launch: &LaunchStatus, known: &mut [KnownRun]) {
        for known in known.iter_mut().filter(|known| known.is_own() && known.status.state == State::Failed) {
            let read = || {
                let last = latest(site, &launch.header, std::slice::from_ref(&known.status), &[]).into_values().next();
                let line = last.and_then(|last| last.error).unwrap_or_default().to_lowercase();
                OUT_OF_MEMORY.iter().any(|sign| line.contains(sign))
            };
            known.said_out_of_memory = *self.said_out_of_memory.entry(key(launch, &known.status)).or_insert_with(read);
        }
    }
}
