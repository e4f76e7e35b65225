//! The shell text that runs on a batch's nodes: each array's batch script, and the runner's plan.

use std::fmt::Write;

use itertools::Itertools;

use super::arrays::Array;
use super::cluster::{assignments, flag};
use super::site::Site;
use crate::model::error::Diagnostic;
use crate::model::value::text::{shell_words, write_shell_word};
use crate::planner::plan::{Batch, Container};
use crate::planner::spec::Volume;
use crate::planner::spec::slurm::ContainerRuntime;
use crate::targets::runner::shell::stripped;
use crate::targets::runner::{Hardware, RunnerOptions, Script};

const USUAL_CONTINUATIONS: u32 = 5;

pub struct Scripts<'a> {
    batch: &'a Batch,
    site: &'a Site,
    script: Script<'a>,
    launch_folder: String,
    batch_folder: String,
}

impl<'a> Scripts<'a> {
    pub fn new(batch: &'a Batch, site: &'a Site) -> Self {
        let launch_folder = format!("{}/{}", site.folder, batch.header.id);
        let batch_folder = site.batch_folder(&batch.header.id, batch.header.batch.number);
        Self { batch, site, script: Script::new(batch), launch_folder, batch_folder }
    }

    /// The launch's folder has the snapshot. `templates/runner/slurm.sh` then moves the inbox to the node.
    fn runner_options(&self) -> RunnerOptions<'_> {
        let input = &self.launch_folder;
        RunnerOptions { work: None, input, report: None, is_container: false, crowded: false, log_rotates: false }
    }

    /// Returns what the plans of all containers have in common.
    pub fn common_plan(&self) -> String {
        let plan = &self.batch.plan;
        let scratch = if self.batch.header.output { "" } else { &plan.run_dirs };
        let mut text = assignments(&[
            ("sweep_batch", &self.batch_folder),
            ("sweep_scratch", scratch),
            ("sweep_is_tracked_by_parents", flag(self.site.tracks_by_parents)),
        ]);
        if plan.spec.variants.iter().any(|variant| variant.shape.resources.nodes > 1) {
            _ = writeln!(text, "{}", stripped(include_str!("../../../templates/runner/workers.sh")));
        }
        text += &stripped(include_str!("../../../templates/runner/slurm.sh"));
        _ = writeln!(text, "\nsweep_read_parts() {{{}", self.script.parts(&self.runner_options()));
        Script::write_exports(&self.script.shared_env(), &mut text);
        text + "\n}\nsweep_arrive\n"
    }

    /// Returns one line for each task.
    pub fn array_plan(&mut self, array: &Array) -> Result<String, Diagnostic> {
        let (batch, mut text) = (self.batch, String::new());
        for container in array.containers.iter().map(|&position| &batch.plan.containers[position]) {
            let hardware = Hardware::as_planned(batch, container);
            self.script.write_settings(container, &self.runner_options(), hardware, &mut text);
            text.push_str(";sweep_read_parts");
            self.script.write_runs(container, ';', &mut text)?;
            text.push('\n');
        }
        Ok(text)
    }

    /// Returns the message that hands the container's runs to a live one, if they are offered.
    pub fn offer(&mut self, container: &Container) -> Result<Option<String>, Diagnostic> {
        container.recipient.map(|recipient| self.script.message(container, recipient)).transpose()
    }

    /// Returns the script that sbatch is given. `container` is any of the array's.
    pub fn batch_script(&self, number: usize, container: &Container) -> String {
        let Batch { plan, header, .. } = self.batch;
        let (spec, nodes) = (&plan.spec, plan.shape_of(container).resources.nodes);
        let is_a_step = flag(nodes > 1 || self.runtime() == Some(ContainerRuntime::Pyxis));
        let continuations = spec.slurm.continuations.map_or(USUAL_CONTINUATIONS, |count| count.0);
        let settings = assignments(&[
            ("sweep_batch", &self.batch_folder),
            ("sweep_array", &number.to_string()),
            ("sweep_start_in", &header.project.as_ref().map(|project| project.to_string_lossy()).unwrap_or_default()),
            ("sweep_output", if header.output { &plan.run_dirs } else { "" }),
            ("sweep_continuations", &if header.output { continuations } else { 0 }.to_string()),
            ("sweep_workers", &nodes.to_string()),
            // On one node, the runner retries by itself.
            ("sweep_retries", &if nodes > 1 { spec.retries } else { 0 }.to_string()),
            ("sweep_is_a_step", is_a_step),
            ("sweep_may_be_preempted", flag(self.site.preempts)),
        ]);
        let mut read_plan = format!(" sweep_nodes={nodes}; . ");
        write_shell_word(&mut read_plan, &format!("{}/plan.sh", self.batch_folder));
        let runner = format!("{}/runner.sh", self.batch_folder);
        let (wrapper, runner) = (self.wrapper(container, !is_a_step.is_empty()), shell_words(["/bin/sh", &runner]));
        let job = stripped(include_str!("../../../templates/slurm/job.sh"));
        let read_plan = shell_words([read_plan.as_str()]);
        format!(
            "#!/bin/sh\n{settings}sweep_start_runner() {{ sweep_exec {wrapper}{runner} \"$1\" {read_plan}; }}\n{job}\n"
        )
    }

    fn runtime(&self) -> Option<ContainerRuntime> {
        self.batch.plan.spec.slurm.container.as_deref().copied()
    }

    /// Returns the words that start the runner on each node and in its image, each followed by a space.
    fn wrapper(&self, container: &Container, is_a_step: bool) -> String {
        let shape = self.batch.plan.shape_of(container);
        let (image, mut text) = (shape.image.as_deref().unwrap_or_default(), String::new());
        if is_a_step {
            // Some versions of srun do not take the number of cores from the job.
            text += "srun --overlap --ntasks-per-node=1 --kill-on-bad-exit=1 --export=ALL ";
            text += "${SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK} ";
        }
        match self.runtime() {
            None => text,
            Some(ContainerRuntime::Pyxis) => {
                let image = format!("--container-image={}", pyxis_image(image));
                let mounts = format!("--container-mounts={}", self.mounts().join(","));
                format!("{text}{} ", shell_words([image.as_str(), &mounts, "--container-writable"]))
            }
            Some(ContainerRuntime::Apptainer) => {
                let image = if image.starts_with('/') { image.to_owned() } else { format!("docker://{image}") };
                let gpus = if shape.resources.gpu > 0 { "--nv " } else { "" };
                let words = shell_words(["--bind", &self.mounts().join(","), &image]);
                format!("{text}apptainer exec --no-eval {gpus}${{TMPDIR:+--bind \"$TMPDIR\"}} {words} ")
            }
        }
    }

    /// Returns `SOURCE:PATH[:ro]` for each folder that a container needs, which Apptainer and Pyxis both read.
    fn mounts(&self) -> Vec<String> {
        let Batch { plan, header, .. } = self.batch;
        let output = Some(&plan.run_dirs).filter(|output| header.output && plan.spec.mount_around(output).is_none());
        let own = [&self.launch_folder].into_iter().chain(output).map(|folder| format!("{folder}:{folder}"));
        let given = plan.spec.mounts.iter().filter_map(|mount| match &mount.source {
            Volume::HostPath(source) => {
                Some(format!("{source}:{}{}", mount.path, if mount.read_only { ":ro" } else { "" }))
            }
            Volume::Claim(_) => None,
        });
        given.chain(own).collect_vec()
    }
}

/// Pyxis wants `REGISTRY#IMAGE`, and tells a registry from a user's name as Docker does.
fn pyxis_image(image: &str) -> String {
    match image.split_once('/') {
        Some((registry, name)) if registry.contains(['.', ':']) || registry == "localhost" => {
            format!("{registry}#{name}")
        }
        _ => image.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pyxis_gets_a_registry_before_a_hash_sign_and_a_file_as_it_is() {
        let images = ["nvcr.io/nvidia/pytorch:24.01", "pytorch/pytorch", "python:3.13", "/images/a.b/c.sqsh"];
        assert_eq!(images.map(pyxis_image), ["nvcr.io#nvidia/pytorch:24.01", images[1], images[2], images[3]]);
    }
}
