//! The options of sbatch for a container.

use crate::planner::plan::{Container, Plan};
use crate::planner::spec::Spec;

/// The seconds that stopping takes beyond the runs' `grace`.
const STOPPING_SECONDS: u32 = 10;

/// Returns how many seconds before its time limit a job stops its runs, if they can go on in the next job.
pub fn warning_seconds(spec: &Spec) -> Option<u32> {
    // Slurm keeps this number in 16 bits.
    spec.output.as_ref().map(|_| (spec.grace.0 + STOPPING_SECONDS).min(u16::MAX.into()))
}

/// Returns what the container asks of Slurm. One of `slurm.options` replaces ours, if both are about the same thing.
pub fn request(plan: &Plan, container: &Container) -> Vec<String> {
    let (slurm, resources) = (&plan.spec.slurm, plan.resources_of(container));
    let is_given = |names: &[&str]| slurm.options().any(|(name, _)| names.contains(&name));
    let mut words = vec![format!("--nodes={}", resources.nodes), "--ntasks-per-node=1".to_owned()];
    if let Some(cpu) = resources.cpu.filter(|_| !is_given(&["cpus-per-task", "cpus-per-gpu"])) {
        words.push(format!("--cpus-per-task={}", cpu.0.div_ceil(1000)));
    }
    if let Some(memory) = resources.memory.filter(|_| !is_given(&["mem", "mem-per-cpu", "mem-per-gpu"])) {
        words.push(format!("--mem={}M", memory.0.div_ceil(1 << 20)));
    }
    if let Some(disk) = resources.disk.filter(|_| !is_given(&["tmp"])) {
        words.push(format!("--tmp={}M", disk.0.div_ceil(1 << 20)));
    }

    // `--gpus` counts for the whole job, and may spread over nodes. `--gres` counts for each node.
    let given_gres = slurm.options().find(|(name, _)| *name == "gres").and_then(|(_, value)| value);
    let is_gpu = |gres: &str| ["gpu", "shard", "mps"].contains(&gres.split(':').next().unwrap_or(gres));
    let has_gpus = is_given(&["gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"])
        || given_gres.is_some_and(|list| list.split(',').any(is_gpu));
    let kind = resources.accelerator.as_ref().map(|kind| format!("{kind}:")).unwrap_or_default();
    let own_gres = (resources.gpu > 0 && !has_gpus).then(|| format!("gpu:{kind}{}", resources.gpu));
    let gres: Vec<&str> = own_gres.as_deref().into_iter().chain(given_gres).collect();
    if !gres.is_empty() {
        words.push(format!("--gres={}", gres.join(",")));
    }

    let settings = [
        ("partition", slurm.partition.as_ref().map(|partition| partition.0.clone())),
        ("account", slurm.account.as_ref().map(|account| account.0.clone())),
        ("qos", slurm.qos.as_ref().map(|qos| qos.0.clone())),
        ("constraint", slurm.constraint.as_ref().map(|constraint| constraint.0.clone())),
        ("time", slurm.time.as_ref().map(|time| time.to_string())),
        ("signal", warning_seconds(&plan.spec).map(|seconds| format!("B:USR1@{seconds}"))),
    ];
    words.extend(settings.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
    if !is_given(&["requeue", "no-requeue"]) {
        words.push("--requeue".to_owned());
    }
    words.extend(slurm.options().filter(|(name, _)| *name != "gres").map(|(name, value)| match value {
        Some(value) => format!("--{name}={value}"),
        None => format!("--{name}"),
    }));
    words
}
