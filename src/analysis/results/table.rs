//! Configs beside their metrics, in the order of a ranking.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::key_kinds::is_drawn;
use super::reading::{Metrics, Readings, from_runner};
use super::series::Series;
use crate::model::error::Diagnostic;
use crate::model::run::{GpuTime, Header, ReasonCode, RunId, RunStatus, State, Usage};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::load::Parent;
use crate::planner::pack::Fraction;
use crate::planner::plan::{Placed, Plan};
use crate::planner::spec::metrics::{Goal, Metric};
use crate::planner::spec::{Variant, parents_name};

/// Configs beside metrics, for one launch or for a sweep file across its launches.
#[derive(Clone, Debug)]
pub struct Results {
    pub sweep: String,
    /// The launch that was asked for, if it was not a file.
    pub launch: Option<String>,
    /// Where the runs went, in words.
    pub destination: String,
    /// The metrics in file order. There may be none. The first one ranks the runs.
    pub metrics: Vec<(String, Metric)>,
    pub is_stage: bool,
    /// The keys in which the rows' configs differ.
    pub keys: Vec<KeyPath>,
    /// The keys that a search draws as it goes. Nobody has chosen their last digits.
    pub searched: Vec<KeyPath>,
    /// The runs, best first.
    pub rows: Vec<Row>,
    /// What the runs' output says against a metric, with its position, and the names in it if there is no metric.
    pub warnings: Vec<(usize, Diagnostic)>,
    pub offer: Option<String>,
    pub cost: Cost,
    /// What has changed since the stale runs, in words.
    pub changes: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub gpu_time: GpuTime,
    pub suggested_fraction: Option<Fraction>,
    /// Whether any run had another share than that.
    pub is_suggestion_new: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub id: RunId,
    pub index: usize,
    pub name: String,
    /// The name of the override that it comes from.
    pub variant: Option<String>,
    /// In a stage, it also has `parent`, as expressions see that. So tables treat the parent's keys like any other.
    pub config: Arc<Table>,
    /// The config without the keys that are made from the run's id, its folder or its launch.
    pub settled_config: Arc<Table>,
    /// The command's words, as they are written.
    pub command: Arc<[String]>,
    /// This is `None`, like `state`, for a run that was never launched.
    pub launch: Option<String>,
    pub commit: Option<String>,
    /// The `--note` of its launch.
    pub note: Option<Arc<str>>,
    pub state: Option<State>,
    pub reason: Option<String>,
    pub has_timed_out: bool,
    /// Whether it ran with another image, code, env, setup or args than the file has now.
    pub stale: bool,
    /// Whether its parent is no longer among those that `[after]` chooses.
    pub has_former_parent: bool,
    /// Seconds since 1970.
    pub started: Option<i64>,
    pub seconds: Option<i64>,
    pub usage: Usage,
    pub dir: Option<String>,
    /// For each metric, the value that counts. `None` if the run gave none, which is not the same as NaN.
    /// A pruned run has none, so that nothing can take its last value for a final one.
    pub values: Vec<Option<f64>>,
    /// One series for each metric. It is empty unless series were asked for and a log had them.
    pub series: Vec<Series>,
    /// It is set exactly if the state is `Pruned`.
    pub pruned: Option<PrunedAt>,
}

/// The last step and value of the first metric when a run was pruned, as far as they are known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PrunedAt {
    pub step: Option<f64>,
    pub value: Option<f64>,
}

impl PrunedAt {
    /// A decision that was made by hand may name no step. What the run printed last then stands in for it.
    fn of(run: &RunStatus, metrics: &Metrics, readings: &Readings) -> Self {
        if let Some(pruning) = run.pruning.as_ref().filter(|pruning| pruning.step.is_some()) {
            return Self { step: pruning.step, value: pruning.value() };
        }
        let Some((name, metric)) = metrics.first() else { return Self::default() };
        match readings.series(name, metric).points.last() {
            Some(&(step, value)) => Self { step: Some(step), value: Some(value) },
            None => Self { step: None, value: from_runner(run, name, metric).flatten().map(|summary| summary.last) },
        }
    }
}

impl Row {
    /// Takes in what a launch knows of this run.
    pub fn fill(&mut self, header: &Header, run: &RunStatus, metrics: &Metrics, readings: &Readings) {
        let values = metrics.iter().map(|(name, metric)| readings.value_of(run, name, metric)).collect_vec();
        self.values = values.iter().map(|value_of| value_of.value).collect();
        self.reason =
            run.reason.as_ref().map(ToString::to_string).or(values.into_iter().find_map(|value_of| value_of.doubt));
        self.launch = Some(header.id.clone());
        self.commit = header.git.as_ref().map(|git| git.commit.clone());
        self.note = header.about.note.clone();
        self.state = Some(run.state);
        (self.usage, self.dir, self.stale) = (run.usage, header.dir_of(self.id), run.member.had_other_code());
        self.seconds = run.ended.zip(run.started).map(|(ended, started)| ended - started);
        self.started = run.started;
        self.has_timed_out = run.reason_code() == Some(ReasonCode::Timeout);
        self.pruned = (run.state == State::Pruned).then(|| PrunedAt::of(run, metrics, readings));
        if self.pruned.is_some() {
            self.values.fill(None);
        }
    }

    /// Returns `new` for a run that was never launched.
    pub fn state_word(&self) -> &'static str {
        self.state.map_or("new", State::word)
    }

    /// Only a run that has succeeded can win, since another's value is from before its end.
    pub fn has_succeeded(&self) -> bool {
        self.state == Some(State::Succeeded)
    }

    /// Returns the value that it is ranked by, or `None` if it cannot be the best.
    pub fn score(&self, metric: usize) -> Option<f64> {
        (*self.values.get(metric)?).filter(|value| self.has_succeeded() && !value.is_nan())
    }

    pub fn is_pruned(&self) -> bool {
        self.pruned.is_some()
    }
}

impl Results {
    /// Lists the plan's runs in their order, as if none had been launched.
    pub fn new(plan: &Plan, destination: String) -> Self {
        let metrics = plan.spec.metrics.clone().into_iter().collect_vec();
        let words = |variant: &Variant| variant.command.0.iter().map(|word| word.written().to_owned()).collect();
        let commands: Vec<Arc<[String]>> = plan.spec.variants.iter().map(words).collect();
        let with_parent = |placed: &Placed, mut config: Arc<Table>| {
            if let Some(parent) = &plan.variant_of(placed).parent {
                Arc::make_mut(&mut config).insert(Parent::NAME, parent.to_value());
            }
            config
        };
        let row = |placed: &Placed| Row {
            id: placed.run.id,
            index: placed.run.index,
            name: plan.name_of(placed),
            variant: plan.variant_of(placed).name.clone(),
            config: with_parent(placed, placed.run.config.clone()),
            settled_config: with_parent(placed, plan.without_late_keys(placed.run.variant, &placed.run.config)),
            command: commands[placed.run.variant].clone(),
            launch: None,
            commit: None,
            note: None,
            state: None,
            reason: None,
            stale: false,
            has_former_parent: false,
            started: None,
            seconds: None,
            usage: Usage::default(),
            dir: None,
            values: vec![None; metrics.len()],
            series: vec![Series::default(); metrics.len()],
            pruned: None,
            has_timed_out: false,
        };
        let keys = plan.varying_keys();
        let is_searched = |key: &&KeyPath| plan.spec.steering.draws_on_demand() && is_drawn(plan, key);
        Self {
            sweep: plan.spec.name.clone(),
            launch: None,
            destination,
            is_stage: plan.spec.parents.is_some(),
            searched: keys.iter().filter(is_searched).cloned().collect(),
            keys,
            rows: plan.runs.iter().map(row).collect(),
            warnings: Vec::new(),
            offer: None,
            cost: Cost::default(),
            changes: None,
            metrics,
        }
    }

    /// Runs that succeeded with a number come first, then the others with a number, then NaN, then those with nothing.
    /// Pruned runs follow, those that came furthest first, and last the runs that were never launched.
    pub fn rank(&mut self, metric: usize) {
        let Some((_, by)) = self.metrics.get(metric) else { return };
        let tier = |row: &Row| match row.values[metric] {
            Some(value) if value.is_nan() => 2,
            Some(_) => u8::from(!row.has_succeeded()),
            None if row.is_pruned() => 4,
            None if row.state.is_none() => 5,
            None => 3,
        };
        let first_goal = self.metrics[0].1.goal;
        let order_of_pruned = |one: PrunedAt, other: PrunedAt| {
            let order = |goal: Goal, one: Option<f64>, other: Option<f64>| {
                goal.order(one.unwrap_or(f64::NAN), other.unwrap_or(f64::NAN))
            };
            order(Goal::Max, one.step, other.step).then(order(first_goal, one.value, other.value))
        };
        self.rows.sort_by(|one, other| {
            let values = one.values[metric].zip(other.values[metric]);
            let by_value = values.map_or(Ordering::Equal, |(one, other)| by.goal.order(one, other));
            let by_pruning =
                one.pruned.zip(other.pruned).map_or(Ordering::Equal, |(one, other)| order_of_pruned(one, other));
            tier(one).cmp(&tier(other)).then(by_value).then(by_pruning).then(one.index.cmp(&other.index))
        });
    }

    /// Returns the best of the runs that succeeded with a number, once the rows are ranked by that metric.
    pub fn winner(&self, metric: usize) -> Option<&Row> {
        self.rows.first().filter(|row| row.score(metric).is_some())
    }

    /// Takes a row's config apart into the run's own and its parent, if it has one.
    pub fn split_off_parent(&self, config: &Table) -> (Table, Option<Value>) {
        let (mut own, parent) = (config.clone(), config.get(Parent::NAME).filter(|_| self.is_stage).cloned());
        if parent.is_some() {
            own.unset(&KeyPath::parse(Parent::NAME));
        }
        (own, parent)
    }

    /// Whether runs have been pruned, or may be.
    pub fn may_have_pruned_runs(&self) -> bool {
        self.metrics.iter().any(|(_, metric)| metric.is_checked_at_steps) || self.rows.iter().any(Row::is_pruned)
    }

    /// Adds the runs of earlier results with the same metrics, but for those that are here already.
    pub fn add_earlier(&mut self, earlier: Self) {
        let known: HashSet<RunId> = self.rows.iter().map(|row| row.id).collect();
        let added = earlier.rows.into_iter().filter(|row| !known.contains(&row.id)).collect_vec();
        let (Some(one), Some(other)) = (self.rows.first(), added.first()) else { return self.rows.extend(added) };
        let mut keys = [self.keys.clone(), earlier.keys].concat();
        self.is_stage |= earlier.is_stage;
        let [one_own, other_own] = [one, other].map(|row| self.split_off_parent(&row.settled_config).0);
        differences(&KeyPath::default(), &one_own, &other_own, &mut keys);
        if self.is_stage {
            differences_of_ancestors(one, other, &mut keys);
        }
        self.rows.extend(added);
        let varies = |key: &KeyPath| !self.rows.iter().map(|row| row.config.at(key)).all_equal();
        let is_shown = |key: &KeyPath| varies(key) || (self.is_stage && *key == parents_name());
        self.keys = keys.into_iter().unique().filter(is_shown).collect();
    }
}

/// Adds the keys in which the configs of two runs' parents differ, or those of their parents in turn. A key that both
/// runs have inherited needs no second column.
fn differences_of_ancestors(one: &Row, other: &Row, keys: &mut Vec<KeyPath>) {
    let mut ancestor = KeyPath::parse(Parent::NAME);
    loop {
        let path = ancestor.child("config");
        let [Some(of_one), Some(of_other)] = [one, other].map(|row| row.config.at(&path)?.as_table()) else { return };
        let mut found = Vec::new();
        differences(&KeyPath::default(), of_one, of_other, &mut found);
        for key in found {
            if one.config.at(&key) != of_one.at(&key) || other.config.at(&key) != of_other.at(&key) {
                keys.push(key.segments().iter().fold(path.clone(), |path, segment| path.child(segment)));
            }
        }
        ancestor = ancestor.child(Parent::NAME);
    }
}

fn differences(path: &KeyPath, one: &Table, other: &Table, found: &mut Vec<KeyPath>) {
    let empty = Table::default();
    for key in one.keys().chain(other.keys()).unique().filter(|key| one.get(key) != other.get(key)) {
        match [one, other].map(|own| own.get(key).map_or(Some(&empty), |value| value.as_table())) {
            [Some(one), Some(other)] => differences(&path.child(key), one, other, found),
            _ => found.push(path.child(key)),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A run of one metric, which has printed `values` at the steps from 1.
    pub fn row(state: State, values: &[f64]) -> Row {
        let points = values.iter().enumerate().map(|(at, value)| (at as f64 + 1.0, *value)).collect_vec();
        let (step, value) = points.last().copied().unzip();
        let is_pruned = state == State::Pruned;
        Row {
            state: Some(state),
            values: vec![value.filter(|_| !is_pruned)],
            series: vec![Series { axis: None, points }],
            pruned: is_pruned.then_some(PrunedAt { step, value }),
            ..Row::default()
        }
    }
}
