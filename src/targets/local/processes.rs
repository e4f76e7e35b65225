//! Tells whether a process group that a container once had is still the container's.
//!
//! The system gives the id of an ended process to a new one, so an id from a file proves nothing. A group counts only
//! if one of its processes has one of the container's files open.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use super::runner_files::{Attempt, RunnerFiles};

pub fn live_attempts(files: RunnerFiles<'_>) -> Vec<Attempt> {
    let mut attempts = files.unfinished_attempts();
    attempts.retain(|attempt| is_of_container(attempt.group, files));
    attempts
}

/// Kills the runner's shells, and what `setup` has left in the background. Each run has a group of its own.
pub fn kill_runner_group(files: RunnerFiles<'_>) {
    if let Some(group) = files.runner_group()
        && is_of_container(group, files)
    {
        _ = kill_process_group(group, Signal::KILL);
    }
}

fn is_of_container(group: Pid, files: RunnerFiles<'_>) -> bool {
    // The system names an open file by its real path.
    let inherited: Vec<PathBuf> = files.inherited().iter().filter_map(|path| path.canonicalize().ok()).collect();
    if inherited.is_empty() {
        return false;
    }
    if cfg!(target_os = "linux") { has_open_by_proc(group, &inherited) } else { has_open_by_lsof(group, &inherited) }
}

fn has_open_by_proc(group: Pid, paths: &[PathBuf]) -> bool {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_member = |process: &PathBuf| {
        let stat = fs::read(process.join("stat")).unwrap_or_default();
        group_in_stat(&String::from_utf8_lossy(&stat)) == Some(group.as_raw_nonzero().get())
    };
    let mut descriptors = entries("/proc".into()).filter(is_member).flat_map(|process| entries(process.join("fd")));
    descriptors.any(|descriptor| fs::read_link(descriptor).is_ok_and(|path| paths.contains(&path)))
}

/// The line is `PID (NAME) STATE PARENT GROUP …`, and the name may hold any character.
fn group_in_stat(stat: &str) -> Option<i32> {
    stat.rsplit_once(") ")?.1.split(' ').nth(2)?.parse().ok()
}

/// macOS has no `/proc`, but comes with `lsof`.
fn has_open_by_lsof(group: Pid, paths: &[PathBuf]) -> bool {
    let mut lsof = Command::new("/usr/sbin/lsof");
    lsof.args(["-t", "-a", "-g", &group.as_raw_nonzero().to_string(), "--"]).args(paths).stdin(Stdio::null());
    lsof.output().is_ok_and(|output| !output.stdout.is_empty())
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::unix::process::CommandExt;

    use super::*;

    #[test]
    fn a_group_counts_only_if_it_has_a_file_of_the_container_open() {
        let folder = tempfile::tempdir().unwrap();
        let files = RunnerFiles(folder.path());
        let inputs = [Stdio::null(), File::create(files.runner()).unwrap().into()];
        let children =
            inputs.map(|input| Command::new("sleep").arg("600").stdin(input).process_group(0).spawn().unwrap());
        for (run, child) in children.iter().enumerate() {
            fs::write(folder.path().join(format!("{run}.pid")), format!("{} 0\n", child.id())).unwrap();
        }
        let live: Vec<usize> = live_attempts(files).iter().map(|attempt| attempt.run).collect();
        for mut child in children {
            child.kill().unwrap();
            child.wait().unwrap();
        }
        assert_eq!(live, [1]);
        assert!(live_attempts(files).is_empty());
    }

    #[test]
    fn a_name_cannot_pass_for_a_group() {
        assert_eq!(group_in_stat("7 (a) S 1 2 ) R 5 6 6 0"), Some(6));
    }
}
