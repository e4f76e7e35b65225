//! Which of a sweep's runs to launch, and what to say of the others.

use std::collections::HashSet;

use itertools::Itertools;

use crate::cli::commands::shared::history::History;
use crate::cli::commands::shared::sweep::Sweep;
use crate::cli::ui;
use crate::cli::view::plan::tally;
use crate::model::error::count;
use crate::model::run::Member;
use crate::planner::expand::Run;
use crate::planner::plan::select::{Rerun, Standing, latest, owed_a_fresh_start, standings};

pub struct Due {
    pub runs: Vec<Run>,
    pub members: Vec<Member>,
    pub skipped: Skipped,
}

/// What the runs that are not launched mean for the sweep's outcome.
pub struct Skipped {
    /// By launch: the indices of the runs that have not ended in it.
    pub under_way: Vec<(String, HashSet<usize>)>,
    /// How many of those will be stale if they succeed.
    pub outdated: usize,
    /// How many have ended with no known outcome.
    pub unknown: usize,
}

pub const STALE_BY: &str = "another image, code, env, setup or args";

pub fn choose(sweep: &Sweep, runs: Vec<Run>, history: &History, rerun: &[Rerun]) -> Due {
    let under_way = history.under_way(&runs);
    let standings = standings(runs.iter(), &sweep.environment_hashes, &history.others);
    // A launch that is being completed has the runs that it had, unless another is doing them by now.
    let resumed = history.resumed.as_ref().map(|resumed| &resumed.report).filter(|report| report.missing() == 0);
    let is_partial = history.resumed.as_ref().is_some_and(|resumed| resumed.is_partial);
    let fixed: Option<HashSet<_>> = resumed.map(|resumed| resumed.runs.iter().map(|run| run.member.id).collect());
    let is_due = |(run, standing): &(Run, Standing)| {
        let is_taken_over = is_partial && *standing == Standing::UnderWay;
        standing.is_due(rerun) || (fixed.as_ref().is_some_and(|fixed| fixed.contains(&run.id)) && !is_taken_over)
    };
    let (due, skipped): (Vec<_>, Vec<_>) = runs.into_iter().zip(standings).partition(is_due);
    let latest = latest(&history.others);
    let is_outdated = |run: &Run| latest[&run.id].member.environment_hash != sweep.environment_hashes[run.variant];
    let outdated = skipped.iter().filter(|(run, standing)| *standing == Standing::UnderWay && is_outdated(run)).count();
    let skipped = skipped.into_iter().map(|(_, standing)| standing).collect_vec();
    say_what_is_skipped(&skipped, outdated);

    let owed = owed_a_fresh_start(&history.others);
    let with_member = |(run, standing): (Run, Standing)| {
        let member =
            Member { reset_output_dir: standing.is_rerun(rerun) || owed.contains(&run.id), ..sweep.member(&run) };
        (run, member)
    };
    let (runs, members) = due.into_iter().map(with_member).unzip();
    let unknown = skipped.iter().filter(|standing| **standing == Standing::Unknown).count();
    Due { runs, members, skipped: Skipped { under_way, outdated, unknown } }
}

fn say_what_is_skipped(skipped: &[Standing], outdated: usize) {
    if !skipped.is_empty() {
        ui::say(format!("skipping {}: {}", count(skipped.len(), "run"), tally(skipped.iter().copied())));
    }
    if skipped.contains(&Standing::Stale) {
        ui::say(format!("  stale runs succeeded with {STALE_BY}; `--rerun stale` launches them"));
    }
    if skipped.contains(&Standing::Unknown) {
        ui::say("  unknown runs may or may not have succeeded; `--rerun unknown` launches them");
    }
    if outdated > 0 {
        ui::say(format!("  {} under way started with {STALE_BY}", count(outdated, "run")));
    }
}
