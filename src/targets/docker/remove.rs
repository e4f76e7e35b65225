//! Removes what a launch has left in the engine, and the files that only a container can remove.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use itertools::Itertools;

use super::engine::ContainerEngine;
use super::options::{self, own_mount};
use crate::model::error::{Diagnostic, Diagnostics};
use crate::targets::host::folder::{BatchFolder, ContainerEntry};

pub fn filter(launch_folder: &Path) -> String {
    format!("--filter=label={}", options::folder_label(launch_folder))
}

pub fn clear(launch_folder: &Path, diagnostics: &mut Diagnostics) {
    let first = BatchFolder::new(launch_folder, 0);
    let Ok(engine) = ContainerEngine::of(&first) else { return };
    for folder in [first.scratch(), options::homes(&first)] {
        if fs::remove_dir_all(&folder).is_err() && folder.exists() {
            empty_as_root(&engine, launch_folder, &folder);
        }
    }
    let removed = engine.ask(&["ps", "--all", "--quiet", &filter(launch_folder)]).and_then(|ids| {
        ids.split_whitespace().try_for_each(|id| engine.ask(&["rm", "--force", "--volumes", id]).map(drop))
    });
    if let Err(why) = removed {
        let warning = Diagnostic::warning(format!("cannot make sure that no stopped container is left: {why}"));
        diagnostics.push(warning.hint(format!(
            "`{} ps --all {}` would show it",
            engine.program,
            filter(launch_folder)
        )));
    }
}

/// Empties a folder from inside a container, which may have any of the launch's images. This user cannot remove what a
/// run wrote as root or as another user.
fn empty_as_root(engine: &ContainerEngine, launch_folder: &Path, folder: &Path) {
    let files = BatchFolder::all(launch_folder)
        .filter_map(|batch_folder| File::open(batch_folder.0.join(BatchFolder::CONTAINERS)).ok());
    let entries = files.flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let entries = entries.filter_map(|line| serde_json::from_str::<ContainerEntry>(&line).ok());
    let (label, mount) =
        (format!("--label={}", options::folder_label(launch_folder)), own_mount(folder, options::OWN, "rw"));
    let script = format!("cd {} && rm -rf ./* ./.[!.]* ./..?*", options::OWN);
    for image in entries.filter_map(|entry| options::image(&entry.options).map(str::to_owned)).unique() {
        let run = ["run", "--pull=never", "--network=none", "--user=0:0", "--entrypoint=/bin/sh", &label, &mount];
        _ = engine.run(&[&run[..], &["--", &image, "-c", &script]].concat(), || false);
        if fs::remove_dir_all(folder).is_ok() {
            return;
        }
    }
}
