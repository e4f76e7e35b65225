//! An Indexed Job's runs, cut into pieces that each fit a ConfigMap. A container is one line.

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

pub fn cut(batch: &Batch, script: &mut Script<'_>, containers: &[usize]) -> Result<Vec<Shard>> {
    let (mut shards, mut lines, mut pending) = (Vec::new(), Vec::new(), 0);
    for (position, &index) in containers.iter().enumerate() {
        let container = &batch.plan.containers[index];
        let (mut plan, mut members) = (":".to_owned(), String::new());
        script.write_runs(container, ';', &mut plan)?;
        Member::write_line(container.runs.iter().map(|&position| batch.members[position]), &mut members);
        pending += plan.len();
        lines.push((plan + "\n", members + "\n"));
        if pending >= MAX_TEXT || position + 1 == containers.len() {
            compress(&lines, position + 1 - lines.len(), &mut shards)?;
            (lines, pending) = (Vec::new(), 0);
        }
    }
    Ok(shards)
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
