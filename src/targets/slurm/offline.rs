//! What can be said of a batch without asking the cluster.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::json;

use super::check::check;
use super::cluster::folder_of;
use super::files::BatchFiles;
use super::scripts::Scripts;
use super::site::Site;
use super::steerer;
use crate::model::error::{Diagnostics, Result, count};
use crate::model::run::Destination;
use crate::model::value::text::{shell_words, slug};
use crate::planner::plan::{Batch, Invoker};
use crate::planner::spec::Spec;
use crate::targets::address::Address;
use crate::targets::render::{Format, Render, Sink};

pub struct Offline(pub Site);

impl Offline {
    pub fn new(address: &Address) -> Self {
        Self(Site::assumed(folder_of(address)))
    }
}

impl Render for Offline {
    /// Without `output`, the folders are on the node's own disk, since quotas on the shared one count files.
    fn run_dirs(&self, spec: &Spec, project: &Path) -> String {
        match &spec.output {
            Some(output) if spec.shares_the_project() && !output.starts_with('~') => {
                project.join(&output.value).components().collect::<PathBuf>().to_string_lossy().into_owned()
            }
            _ => spec.run_dirs_or(&format!("/tmp/sweep-{}-{}", slug(&spec.facts.user), spec.facts.launch_id)),
        }
    }

    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        check(batch, diagnostics);
        diagnostics.check()
    }

    /// Shows each array's sbatch command and its runs. Only the JSON has the batch script.
    fn render(&self, batch: &Batch, format: Format, sink: &mut Sink<'_>) -> Result<()> {
        let (plan, files, scripts) = (&batch.plan, BatchFiles::new(batch, &self.0), Scripts::new(batch, &self.0));
        let mut invoker = Invoker::quiet(plan);
        for (number, array) in files.arrays.iter().enumerate() {
            let (options, script) = (files.options(number), format!("array-{number}.sh"));
            let command = ["sbatch"].into_iter().chain(options.iter().map(String::as_str)).chain([script.as_str()]);
            let script = scripts.batch_script(number, &plan.containers[array.containers[0]]);
            if format == Format::Json {
                let entry =
                    json!({ "sbatch": command.collect_vec(), "after": array.after, "script": script }).to_string();
                sink(&format!("{}\n{},\"runs\":[", if number == 0 { "[" } else { "," }, &entry[..entry.len() - 1]))?;
            } else {
                let after = array.after.map(|other| format!(", after array {other}")).unwrap_or_default();
                let start = script.lines().find(|line| line.starts_with("sweep_start_runner")).unwrap_or_default();
                let size = count(array.containers.len(), "container");
                sink(&format!("# array {number}: {size}{after}\n{}\n", shell_words(command)))?;
                if plan.spec.slurm.container.is_some()
                    || plan.shape_of(&plan.containers[array.containers[0]]).resources.nodes > 1
                {
                    sink(&format!("# in that script: {start}\n"))?;
                }
            }
            let tasks = array.containers.iter().enumerate();
            let runs = tasks
                .flat_map(|(task, &position)| plan.runs_in(&plan.containers[position]).map(move |run| (task, run)));
            for (position, (task, placed)) in runs.enumerate() {
                let (name, words) = (plan.name_of(placed), invoker.invocation(placed)?.words.iter());
                sink(&match format {
                    Format::Text => format!("# {name}, in task {task}\n{}\n", shell_words(words)),
                    Format::Json => {
                        let run = json!({ "name": name, "task": task, "argv": words.collect_vec() });
                        format!("{}\n{run}", if position == 0 { "" } else { "," })
                    }
                })?;
            }
            sink(if format == Format::Json { "]}" } else { "" })?;
        }
        if steerer::is_wanted(batch) {
            let options = steerer::options(batch, &self.0);
            let command = ["sbatch"].into_iter().chain(options.iter().map(String::as_str)).chain(["array-steer.sh"]);
            let script = steerer::batch_script(batch, &self.0);
            sink(&match format {
                Format::Text => format!("# the job that steers\n{}\n", shell_words(command)),
                Format::Json => format!(",\n{}", json!({ "sbatch": command.collect_vec(), "script": script })),
            })?;
        }
        sink(if format == Format::Json { "\n]\n" } else { "" })
    }

    fn native_commands(&self, destination: &Destination, _: &str) -> Vec<String> {
        vec![through_ssh(destination, "squeue --me")]
    }
}

pub fn through_ssh(destination: &Destination, command: &str) -> String {
    destination.context.as_ref().map_or_else(|| command.to_owned(), |host| format!("ssh {host} {command}"))
}
