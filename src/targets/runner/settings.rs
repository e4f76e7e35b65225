//! The variables by which a plan configures the runner.

use std::fmt::Write;

use super::options::RunnerOptions;
use super::shell::write_word;
use crate::model::run::Header;
use crate::planner::plan::{Batch, Container};

/// What a container gets of its node. On this machine, that may be less than the sweep asks for.
#[derive(Clone, Copy)]
pub struct Hardware {
    /// On all of its nodes together.
    pub gpu_thousandths: u32,
    /// Of a whole node, if there is a limit.
    pub millicpus: Option<u64>,
}

impl Hardware {
    pub fn as_planned(batch: &Batch, container: &Container) -> Self {
        Self {
            gpu_thousandths: (batch.plan.gpus_of(container).number() * 1000.0).round() as u32,
            millicpus: batch.plan.shape_of(container).resources.cpu.map(|cpu| cpu.0),
        }
    }
}

/// Returns whether the runner needs its Job's uid, in `sweep_job`. A dry run's manifests may be created any number of
/// times, and only the uid tells this time's marks in `output` from earlier ones.
pub fn needs_job_uid(header: &Header) -> bool {
    header.created == 0 && header.output
}

/// Writes one line. A setting that is `None` keeps its default in `templates/runner.sh`.
pub(super) fn write(
    Batch { plan, header, .. }: &Batch,
    container: &Container,
    options: &RunnerOptions<'_>,
    hardware: Hardware,
    out: &mut String,
) {
    let (spec, shape) = (&plan.spec, plan.shape_of(container));
    let flag = |is_set: bool| is_set.then(|| "1".to_owned());
    let unless = |default: u32, number: u32| (number != default).then(|| number.to_string());
    let settings = [
        ("work", options.work.map(str::to_owned)),
        ("input", Some(options.input.to_owned())),
        ("report", options.report.map(str::to_owned)),
        ("is_container", flag(options.is_container)),
        ("crowded", flag(options.crowded)),
        // A repeated record has the run's peak so far, which is what a share is measured from.
        ("log_rotates", flag(options.log_rotates || spec.steering.measures_fractions)),
        // The folder that holds each run's own, and whether it outlives the container.
        ("dirs", Some(plan.run_dirs.clone())),
        ("keeps", flag(header.output)),
        // These two name the launch and the batch in marks that are left in those folders.
        ("token", Some(format!("{}.{}", header.id, header.created))),
        ("round", Some(header.batch.number.to_string())),
        // Where the slots are no GPUs, they still limit how many runs start at once.
        ("slots", Some(plan.slots_of(container).to_string())),
        ("gpus", Some(if hardware.gpu_thousandths > 0 { shape.resources.gpu } else { 0 }.to_string())),
        ("gpu_thousandths", unless(1000, (spec.part_of_each_gpu() * 1000.0).round() as u32)),
        // The thousandths of a GPU that it holds, and the number of nodes that it stands for.
        ("gpus_held", unless(0, hardware.gpu_thousandths)),
        ("workers", unless(1, shape.resources.workers())),
        ("millicpus", hardware.millicpus.map(|millicpus| millicpus.to_string())),
        ("timeout", spec.timeout.map(|timeout| timeout.0.to_string())),
        ("retries", unless(0, spec.retries)),
        ("grace", Some(spec.grace.0.to_string())),
        // How many seconds it waits for more runs when it has none left.
        ("linger", unless(0, header.linger)),
        ("setup", Some(shape.setup.join("\n")).filter(|setup| !setup.is_empty())),
    ];
    for (name, value) in settings.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        _ = write!(out, "sweep_{name}=");
        write_word(out, &value);
        out.push(' ');
    }
    out.pop();
    if needs_job_uid(header) {
        out.push_str("; sweep_token=$sweep_token.$sweep_job");
    }
}
