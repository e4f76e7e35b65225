//! The small job that steers a launch, with `steer.job`.

use super::cluster::assignments;
use super::description::job_name;
use super::site::Site;
use crate::planner::plan::Batch;
use crate::targets::runner::shell::stripped;

/// Only a launch's first batch brings one.
pub fn is_wanted(Batch { plan, header, .. }: &Batch) -> bool {
    plan.spec.steering.job && header.steering.is_some() && header.batch.number == 0
}

/// Returns what the job asks of Slurm. The runs' QOS and time limit belong to their partition.
pub fn request(batch: &Batch) -> Vec<String> {
    let (slurm, own_partition) = (&batch.plan.spec.slurm, &batch.plan.spec.steering.partition);
    let settings = [
        ("account", slurm.account.as_ref().map(|account| account.0.clone())),
        ("partition", own_partition.clone().or(slurm.partition.as_ref().map(|partition| partition.0.clone()))),
        ("qos", slurm.qos.as_ref().filter(|_| own_partition.is_none()).map(|qos| qos.0.clone())),
        ("time", slurm.time.as_ref().filter(|_| own_partition.is_none()).map(|time| time.to_string())),
    ];
    let own = ["--nodes=1", "--ntasks=1", "--cpus-per-task=1", "--mem=1G", "--requeue", "--signal=B:USR1@10"];
    let settings = settings.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
    own.into_iter().map(str::to_owned).chain(settings).collect()
}

/// It has a name of its own, since a steerer that cancels its launch waits for all jobs of the launch's name to end.
pub fn options(batch: &Batch, site: &Site) -> Vec<String> {
    let own = [
        format!("--job-name={}.steer", job_name(&batch.header)),
        format!("--chdir={}/{}", site.folder, batch.header.id),
        "--output=steering.log".to_owned(),
        "--open-mode=append".to_owned(),
    ];
    own.into_iter().chain(request(batch)).collect()
}

pub fn batch_script(batch: &Batch, site: &Site) -> String {
    let settings = assignments(&[("folder", &site.folder), ("id", &batch.header.id), ("program", &site.program)]);
    format!("#!/bin/sh\n{settings}{}\n", stripped(include_str!("../../../templates/slurm/steer.sh")))
}
