//! A study without a target, which is asked for runs and told their values. A run's number is its position in the study.

use itertools::Itertools;

use super::curve::{curve, lower_is_better};
use super::known_run::KnownRun;
use super::study::Study;
use crate::model::run::State;

impl Study<'_> {
    /// Returns the next run whatever the budget and the room, or `None` if there is no new one.
    pub fn ask(&mut self) -> Option<&KnownRun> {
        while self.waiting.is_empty() {
            let had = self.runs.iter().filter_map(KnownRun::search).counts();
            let open =
                self.searches.drawing().map(|(search, _)| search).filter(|search| !self.exhausted.contains(search));
            let search = open.min_by_key(|search| had.get(search))?;
            self.waiting = self.suggest(search).unwrap_or_default().into();
        }
        let start = self.waiting.pop_front()?;
        self.begin(start);
        self.runs.last()
    }

    /// Takes a run's latest value or its end, and returns the runs that are pruned now. A pruned run stays pruned.
    pub fn tell(
        &mut self,
        run: usize,
        step: Option<f64>,
        value: Option<f64>,
        end: Option<State>,
        seconds: Option<f64>,
    ) -> Vec<usize> {
        let known = &mut self.runs[run];
        if known.is_in_flight() {
            let points = &mut known.series.points;
            points.extend(value.map(|value| (step.unwrap_or(points.len() as f64 + 1.0), value)));
            known.series.axis = Some("step".to_owned());
            (known.status.state, known.seconds) = (end.unwrap_or(State::Running), seconds);
            if let (Some(_), Some((_, metric))) = (end, self.spec.metrics.first()) {
                known.value = curve(metric, points, 1.0).last().map(|(_, value)| lower_is_better(metric, *value));
            }
        }
        let behind = self.behind().iter().map(|known| known.run.id).collect_vec();
        let behind = self.runs.iter().positions(|known| behind.contains(&known.run.id)).collect_vec();
        behind.iter().for_each(|&run| self.runs[run].status.state = State::Pruned);
        behind
    }
}
