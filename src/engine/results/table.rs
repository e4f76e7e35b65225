//! Makes the rows of a table of results, and fills them in.

use std::collections::HashMap;

use itertools::Itertools;

use super::peek::metric_advice;
use super::readings::{Depth, readings};
use super::site::Site;
use crate::analysis::results::{Results, Row};
use crate::engine::sweep::{Sweep, keep_only};
use crate::model::error::{Diagnostics, Result};
use crate::model::run::{Header, LaunchStatus, RunId, RunStatus};
use crate::planner::expand::Run;
use crate::planner::plan::{Plan, Surroundings};

/// Plans the runs for which each of `only` holds. The plan gives the table its names, keys and late values.
pub fn plan_rows(site: &Site<'_>, sweep: &Sweep, runs: Vec<Run>, only: &[String]) -> Result<Plan> {
    let runs = keep_only(sweep.spec(), runs, only)?;
    let run_dirs = site.engine.renderer(&site.connection.address).run_dirs(sweep.spec(), &sweep.project);
    Plan::new(sweep.spec().clone(), runs, run_dirs, &Surroundings::default(), &mut Diagnostics::default())
}

/// Gives the rows of `runs` what one launch knows of them.
pub fn fill_rows<'r>(
    site: &Site<'_>,
    results: &mut Results,
    header: &Header,
    runs: impl Iterator<Item = &'r RunStatus>,
    depth: Depth,
) {
    let Results { metrics, rows, .. } = results;
    let mut rows: HashMap<RunId, &mut Row> = rows.iter_mut().map(|row| (row.id, row)).collect();
    let runs = runs.filter(|run| rows.contains_key(&run.member.id)).collect_vec();
    let by_index = readings(site, header, &runs, metrics, depth);
    for run in runs {
        let (Some(row), read) = (rows.get_mut(&run.member.id), &by_index[&run.member.index]) else { continue };
        row.fill(header, run, metrics, read);
        if depth == Depth::Series {
            row.series = metrics.iter().map(|(name, metric)| read.series(name, metric)).collect();
        }
    }
}

/// Adds what the launch's output says about the metrics.
pub fn advise(site: &Site<'_>, results: &mut Results, launch: &LaunchStatus) {
    let advice = metric_advice(site, &launch.header, &launch.runs, &results.metrics);
    (results.warnings, results.offer) = (advice.warnings, advice.offer);
}
