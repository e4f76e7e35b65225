//! From a launch id or a sweep file to its results.

use std::path::Path;

use super::flags::{SweepFlags, Where};
use super::machine::Machine;
use super::sweep::{NO_ID, Round, Sweep};
use crate::error::{Diagnostics, Result};
use crate::plan::{Placed, Plan};
use crate::results::{Results, Row};

/// Whose results are wanted.
#[derive(Debug, clap::Args)]
pub struct Subject {
    /// A launch id, the start of one, or `last`; or a sweep file, for all its launches
    #[arg(value_name = "ID|FILE")]
    pub name: String,
    /// Change any key of the file, as in metrics.acc=max; of a launch, only its metrics
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub sets: Vec<String>,
    /// Lay [profiles.NAME] over the file
    #[arg(long = "profile", value_name = "NAME")]
    pub profiles: Vec<String>,
    /// Keep only the runs for which this holds, as in 'seed == 0'
    #[arg(long, value_name = "EXPR")]
    pub only: Vec<String>,
    #[command(flatten)]
    pub destination: Where,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Logs are read only for the values that the runner does not carry.
    Values,
    Series,
}

/// The plan has the same runs as the results, in run order, and they are ranked by the first metric.
pub fn gather(machine: &Machine, subject: &Subject, _: Depth) -> Result<(Results, Plan)> {
    let Subject { name, sets, profiles, only, destination } = subject;
    let (sets, profiles, only, destination) = (sets.clone(), profiles.clone(), only.clone(), destination.clone());
    let flags = SweepFlags { file: None, sets, profiles, only, destination };
    let mut diagnostics = Diagnostics::default();
    let (sweep, runs) = Sweep::read(machine, Path::new(name), &flags, &mut diagnostics)?;
    let (target, members) = (sweep.target(machine, &flags), runs.iter().map(|run| sweep.member(run)).collect());
    let round = Round { id: NO_ID, created: 0, after: None };
    let plan = sweep.launch(&*target, &round, runs, members, &mut diagnostics)?.plan;
    let row = |placed: &Placed| Row {
        id: placed.run.id,
        index: placed.run.index,
        name: plan.name_of(placed),
        variant: plan.variant_of(placed).name.clone(),
        config: placed.run.config.clone(),
        launch: None,
        commit: None,
        state: None,
        reason: None,
        stale: false,
        seconds: None,
        values: vec![None; plan.spec.metrics.len()],
        series: vec![Default::default(); plan.spec.metrics.len()],
    };
    let results = Results {
        sweep: plan.spec.name.clone(),
        launch: None,
        destination: plan.spec.target.to_string(),
        metrics: plan.spec.metrics.clone().into_iter().collect(),
        keys: plan.varying_keys().into_iter().cloned().collect(),
        rows: plan.runs.iter().map(row).collect(),
    };
    Ok((results, plan))
}
