//! The results of a sweep file.

use std::path::Path;

use super::read::Stage;
use crate::analysis::results::Results;
use crate::engine::instance::Engine;
use crate::engine::results::{Ask, Depth, Rows, Whereabouts, launches_of, results_of_sweep};
use crate::engine::sweep::SweepOptions;
use crate::model::error::Result;
use crate::planner::plan::Plan;

/// With `all`, the runs that the file no longer makes are there too.
pub fn results_of_file(
    engine: &Engine,
    file: &Path,
    options: &SweepOptions,
    all: bool,
    depth: Depth,
) -> Result<(Results, Plan)> {
    locate_results_of_file(engine, file, options, all, depth).map(|(results, plan, _)| (results, plan))
}

/// Does the same as `results_of_file`, and also returns where the runs are.
pub fn locate_results_of_file<'e>(
    engine: &'e Engine,
    file: &Path,
    options: &SweepOptions,
    all: bool,
    depth: Depth,
) -> Result<(Results, Plan, Whereabouts<'e>)> {
    // All runs are read at first, to tell which launched ones the file no longer has.
    let whole = SweepOptions { only: Vec::new(), ..options.clone() };
    let Stage { sweep, runs, parent } = Stage::read(engine, file, &whole, Ask::Target)?;
    let (site, launches) = launches_of(engine, &sweep, Ask::Target);
    let rows = if all { Rows::All } else { Rows::Usual };
    let (results, plan) = results_of_sweep(&site, &sweep, runs, &launches, &options.only, rows, depth)?;
    match parent {
        Some(parent) if sweep.spec().lacks_parents() && results.rows.is_empty() => Err(parent.no_parents().into()),
        _ => Ok((results, plan, Whereabouts { site, launches })),
    }
}
