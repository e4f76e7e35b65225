//! Configs beside their metrics, in the order of a ranking.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::reading::{Metrics, Readings};
use super::series::Series;
use crate::model::error::Diagnostic;
use crate::model::run::{GpuTime, Header, RunId, RunStatus, State, Usage};
use crate::model::value::{KeyPath, Table};
use crate::planner::pack::Fraction;
use crate::planner::plan::{Placed, Plan};
use crate::planner::spec::Variant;
use crate::planner::spec::metrics::Metric;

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
    /// The keys in which the rows' configs differ.
    pub keys: Vec<KeyPath>,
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

#[derive(Clone, Debug)]
pub struct Row {
    pub id: RunId,
    pub index: usize,
    pub name: String,
    /// The name of the override that it comes from.
    pub variant: Option<String>,
    pub config: Arc<Table>,
    /// The config without the keys that are made from the run's id, its folder or its launch.
    pub settled_config: Arc<Table>,
    /// The command's words, as they are written.
    pub command: Arc<[String]>,
    /// This is `None`, like `state`, for a run that was never launched.
    pub launch: Option<String>,
    pub commit: Option<String>,
    pub state: Option<State>,
    pub reason: Option<String>,
    /// Whether it ran with another image, code, env, setup or args than the file has now.
    pub stale: bool,
    pub seconds: Option<i64>,
    pub usage: Usage,
    pub dir: Option<String>,
    /// For each metric, the value that counts. `None` if the run gave none, which is not the same as NaN.
    pub values: Vec<Option<f64>>,
    /// One series for each metric. It is empty unless series were asked for and a log had them.
    pub series: Vec<Series>,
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
        self.state = Some(run.state);
        (self.usage, self.dir, self.stale) = (run.usage, header.dir_of(self.id), run.member.had_other_code());
        self.seconds = run.ended.zip(run.started).map(|(ended, started)| ended - started);
    }

    /// Returns `new` for a run that was never launched.
    pub fn state_word(&self) -> &'static str {
        self.state.map_or("new", State::word)
    }

    /// Only a run that has succeeded can win, since another's value is from before its end.
    pub fn has_succeeded(&self) -> bool {
        self.state == Some(State::Succeeded)
    }
}

impl Results {
    /// Lists the plan's runs in their order, as if none had been launched.
    pub fn new(plan: &Plan, destination: String) -> Self {
        let metrics = plan.spec.metrics.clone().into_iter().collect_vec();
        let words = |variant: &Variant| variant.command.0.iter().map(|word| word.written().to_owned()).collect();
        let commands: Vec<Arc<[String]>> = plan.spec.variants.iter().map(words).collect();
        let row = |placed: &Placed| Row {
            id: placed.run.id,
            index: placed.run.index,
            name: plan.name_of(placed),
            variant: plan.variant_of(placed).name.clone(),
            config: placed.run.config.clone(),
            settled_config: plan.without_late_keys(placed.run.variant, &placed.run.config),
            command: commands[placed.run.variant].clone(),
            launch: None,
            commit: None,
            state: None,
            reason: None,
            stale: false,
            seconds: None,
            usage: Usage::default(),
            dir: None,
            values: vec![None; metrics.len()],
            series: vec![Series::default(); metrics.len()],
        };
        Self {
            sweep: plan.spec.name.clone(),
            launch: None,
            destination,
            keys: plan.varying_keys().into_iter().cloned().collect(),
            rows: plan.runs.iter().map(row).collect(),
            warnings: Vec::new(),
            offer: None,
            cost: Cost::default(),
            changes: None,
            metrics,
        }
    }

    /// Runs that succeeded with a number come first, then the others with a number, then NaN, and last those with nothing.
    pub fn rank(&mut self, metric: usize) {
        let Some((_, by)) = self.metrics.get(metric) else { return };
        let tier = |row: &Row| match row.values[metric] {
            Some(value) if value.is_nan() => 2,
            Some(_) => u8::from(!row.has_succeeded()),
            None => 3 + u8::from(row.state.is_none()),
        };
        self.rows.sort_by(|one, other| {
            let values = one.values[metric].zip(other.values[metric]);
            let by_value = values.map_or(Ordering::Equal, |(one, other)| by.goal.order(one, other));
            tier(one).cmp(&tier(other)).then(by_value).then(one.index.cmp(&other.index))
        });
    }

    /// Returns the best of the runs that succeeded with a number, once the rows are ranked by that metric.
    pub fn winner(&self, metric: usize) -> Option<&Row> {
        let has_number = |row: &Row| row.values.get(metric).copied().flatten().is_some_and(|value| !value.is_nan());
        self.rows.first().filter(|row| row.has_succeeded() && has_number(row))
    }

    /// Adds the runs of earlier results with the same metrics, but for those that are here already.
    pub fn add_earlier(&mut self, earlier: Self) {
        let known: HashSet<RunId> = self.rows.iter().map(|row| row.id).collect();
        let added = earlier.rows.into_iter().filter(|row| !known.contains(&row.id)).collect_vec();
        let (Some(one), Some(other)) = (self.rows.first(), added.first()) else { return self.rows.extend(added) };
        let mut keys = [self.keys.clone(), earlier.keys].concat();
        differences(&KeyPath::default(), &one.settled_config, &other.settled_config, &mut keys);
        self.rows.extend(added);
        let varies = |key: &KeyPath| !self.rows.iter().map(|row| row.config.at(key)).all_equal();
        self.keys = keys.into_iter().unique().filter(varies).collect();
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
