//! An Indexed Job's runs, cut into pieces that each fit a ConfigMap. A container is one line.
//!
//! A Job's pods have one template, so each mounts all of the Job's shards. Hence there is a Job for each shard, and they
//! share `max_parallel`. Only a Job that runs one pod at a time cannot be divided, and may have several.

use super::layout::JobGroup;
use crate::model::error::{Diagnostic, Result};
use crate::model::run::Member;
use crate::planner::plan::Batch;
use crate::targets::compress::gzip;
use crate::targets::runner::Script;

/// A ConfigMap holds 1 MiB.
const MAX_BYTES: usize = 1_000_000;
/// Each pod unpacks its shard up to its own line, so a shard is also kept small before compression.
const MAX_TEXT: usize = 8_000_000;

pub struct Shard {
    /// The completion index of its first container.
    pub first: usize,
    pub plan: Vec<u8>,
    pub members: Vec<u8>,
}

/// Returns each Job with its shards. An Indexed Job whose runs need several is divided into Jobs that need one each.
pub fn divide(batch: &Batch, groups: Vec<JobGroup>) -> Result<Vec<(JobGroup, Vec<Shard>)>> {
    let (mut script, mut jobs) = (Script::new(batch), Vec::new());
    let mut pending: Vec<JobGroup> = groups.into_iter().rev().collect();
    while let Some(group) = pending.pop() {
        let JobGroup::Indexed { containers, parallelism } = &group else {
            jobs.push((group, Vec::new()));
            continue;
        };
        let mut shards = Vec::new();
        let mut done = cut_some(batch, &mut script, containers, 0, &mut shards)?;
        // Later containers may have longer lines. A Job that then still needs several shards is divided in its turn.
        let needed =
            if done == containers.len() { shards.len() } else { shards.len() * containers.len() * 9 / (done * 8) + 1 };
        let parts = needed.min(*parallelism);
        if parts > 1 {
            pending.extend(deal(containers, *parallelism, parts).rev());
            continue;
        }
        while done < containers.len() {
            done = cut_some(batch, &mut script, containers, done, &mut shards)?;
        }
        jobs.push((group, shards));
    }
    Ok(jobs)
}

/// Shares `slots` among `parts` Jobs. Containers go to the slots in turn, so each Job gets work in proportion to its
/// slots, and containers start in about the order of the plan.
fn deal(containers: &[usize], slots: usize, parts: usize) -> impl DoubleEndedIterator<Item = JobGroup> {
    (0..parts).map(move |part| {
        let (first, parallelism) = (part * slots / parts, (part + 1) * slots / parts - part * slots / parts);
        let own = containers.chunks(slots).flat_map(|round| round.iter().skip(first).take(parallelism));
        JobGroup::Indexed { containers: own.copied().collect(), parallelism }
    })
}

/// Makes shards of the containers from position `first` on, for about `MAX_TEXT`. Returns the position after the last.
fn cut_some(
    batch: &Batch,
    script: &mut Script<'_>,
    containers: &[usize],
    first: usize,
    shards: &mut Vec<Shard>,
) -> Result<usize> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for &index in &containers[first..] {
        let container = &batch.plan.containers[index];
        let (mut plan, mut members) = (":".to_owned(), String::new());
        script.write_runs(container, ';', &mut plan)?;
        Member::write_line(container.runs.iter().map(|&position| batch.members[position]), &mut members);
        bytes += plan.len();
        lines.push((plan + "\n", members + "\n"));
        if bytes >= MAX_TEXT {
            break;
        }
    }
    compress(&lines, first, shards)?;
    Ok(first + lines.len())
}

/// Halves the lines until they fit.
fn compress(lines: &[(String, String)], first: usize, shards: &mut Vec<Shard>) -> Result<()> {
    let (plan, members): (String, String) =
        lines.iter().map(|(plan, members)| (plan.as_str(), members.as_str())).unzip();
    let shard = Shard { first, plan: gzip(plan.as_bytes()), members: gzip(members.as_bytes()) };
    if shard.plan.len() + shard.members.len() <= MAX_BYTES {
        shards.push(shard);
        return Ok(());
    }
    if lines.len() == 1 {
        let error = Diagnostic::error("the runs of one container take over a megabyte even when compressed");
        return Err(error
            .hint("raise `node_fraction`, or move large values into files in the image or on a volume")
            .into());
    }
    let (front, back) = lines.split_at(lines.len() / 2);
    compress(front, first, shards)?;
    compress(back, first + front.len(), shards)
}
