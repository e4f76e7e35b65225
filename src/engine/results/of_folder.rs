//! The results of run folders on this machine, such as those that `sweep cp` has fetched.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::folder_history::{TOO_LARGE, remember_descriptions, warn_of_faults};
use super::of_launch::{rank_together, refuse_changes};
use super::readings::Depth;
use super::site::Site;
use crate::analysis::results::Results;
use crate::engine::instance::{Engine, ReadsFolders};
use crate::engine::sweep::SweepOptions;
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::{Description, Header, RunId};
use crate::planner::plan::Plan;
use crate::planner::spec::TargetName;
use crate::targets::address::Address;
use crate::targets::environment::Environment;

/// `folder` is one run's, or holds those of several.
///
/// Copies say nothing of what a target has, so they go into a ledger of their own. Beside that, each folder gets a link
/// that is named by its run id, as it would be in `output`.
pub fn results_of_folder(
    engine: &Engine,
    folder: &Path,
    options: &SweepOptions,
    depth: Depth,
) -> Result<(Results, Plan)> {
    refuse_changes(options)?;
    let found = latest_runs(engine, folder)?;
    let no_room = |error: io::Error| Diagnostic::error(format!("cannot make a temporary folder: {error}"));
    let scratch = tempfile::tempdir().map_err(no_room)?;
    for (id, (path, _)) in &found {
        let link = |whole| std::os::unix::fs::symlink(whole, scratch.path().join(id.to_string()));
        std::path::absolute(path).and_then(link).map_err(no_room)?;
    }
    let environment = Environment { state_dir: scratch.path().join("state"), ..engine.environment.clone() };
    let mut engine = Engine::new(engine.user.clone(), environment, engine.listener.clone());
    engine.reads_folders = ReadsFolders::IfNeeded;
    let site = || Site::offline(&engine, &Address { target: TargetName::Local, ..Address::default() });

    let run_dirs = Some(scratch.path().to_string_lossy().into_owned());
    let linked = |(_, one): &(PathBuf, Description)| Description {
        header: Header { run_dirs: run_dirs.clone(), ..one.header.clone() },
        ..one.clone()
    };
    let mut launches = Vec::new();
    remember_descriptions(&site(), found.values().map(linked).collect(), &mut launches)?;
    let (mut results, plan, _) =
        rank_together(launches.into_iter().map(|launch| (site(), launch)).collect(), options, depth)?;
    (results.destination, results.launch) = (folder.display().to_string(), None);
    for row in &mut results.rows {
        row.dir = found.get(&row.id).map(|(path, _)| path.display().to_string());
    }
    Ok((results, plan))
}

/// Returns each run's latest folder with its description. Only runs of one sweep can be ranked together.
fn latest_runs(engine: &Engine, folder: &Path) -> Result<HashMap<RunId, (PathBuf, Description)>> {
    let inner =
        fs::read_dir(folder).and_then(|entries| entries.map_ok(|entry| entry.path()).collect::<io::Result<Vec<_>>>());
    let inner = inner.map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", folder.display())))?;
    let (mut found, mut faults, mut recipes) = (Vec::new(), Vec::new(), HashSet::new());
    for path in [folder.to_owned()].into_iter().chain(inner.into_iter().filter(|path| path.is_dir()).sorted()) {
        let file = path.join(Description::FILE);
        let text = match fs::metadata(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Ok(facts) if !facts.is_file() || facts.len() > Description::MAX_BYTES => Err(TOO_LARGE.to_owned()),
            _ => fs::read(&file).map_err(|error| error.to_string()),
        };
        match text.and_then(|text| Description::parse(&text, &mut recipes)) {
            Ok(description) => found.push((path, description)),
            Err(fault) => faults.push((file, fault)),
        }
    }
    warn_of_faults(engine, &faults);
    found.sort_by_key(|(_, one)| (one.record.started, one.header.batch.sequence, one.record.has_ended()));
    match &found.iter().map(|(_, one)| format!("`{}`", one.header.sweep)).unique().sorted().collect_vec()[..] {
        [] => Err(Diagnostic::error(format!("{} holds no run's folder that describes itself", folder.display()))
            .kind(ErrorKind::NotFound)
            .hint(format!("with `output`, each gets a {}", Description::FILE))
            .into()),
        [_] => Ok(found.into_iter().map(|(path, one)| (one.member.id, (path, one))).collect()),
        several => Err(Diagnostic::error(format!("{} holds runs of {}", folder.display(), several.join(" and ")))
            .hint("name the sweep file instead, or put each sweep's runs in a folder of its own")
            .into()),
    }
}
