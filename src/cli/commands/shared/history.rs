//! What has become of one sweep at one destination: the target's word and the ledger's, combined.

use std::collections::HashSet;

use super::machine::Machine;
use crate::cli::ui;
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::{Destination, Header, LaunchStatus, RunStatus, State};
use crate::planner::expand::Run;
use crate::planner::plan::Batch;
use crate::targets::{Detail, Target, Which, now_millis};

/// For this long, a launch that is only partly there is taken to be still on its way.
const SUBMITTING_MILLIS: i64 = 60_000;

pub struct History {
    pub destination: Destination,
    /// The launches that the target has now.
    pub present: Vec<Header>,
    /// The one of them that `--launch-id` names.
    pub resumed: Option<Resumed>,
    /// Another launch that this machine began, and of which parts were never made.
    cut_short: Option<String>,
    pub others: Vec<LaunchStatus>,
}

pub struct Resumed {
    pub report: LaunchStatus,
    /// Whether this machine saw its submission through.
    was_seen_through: bool,
    /// Whether some of its runs lack a container.
    pub is_partial: bool,
}

impl History {
    pub fn gather(machine: &Machine, target: &dyn Target, sweep: &str, launch_id: Option<&str>) -> Result<Self> {
        Self::among(Some(Which::Sweep(sweep)), machine, target, sweep, launch_id)
    }

    /// A one-off shares no run with other launches of its name, so only the one that `--launch-id` names counts.
    pub fn of_one_off(machine: &Machine, target: &dyn Target, sweep: &str, launch_id: Option<&str>) -> Result<Self> {
        Self::among(launch_id.map(Which::Launch), machine, target, sweep, launch_id)
    }

    fn among(
        which: Option<Which<'_>>,
        machine: &Machine,
        target: &dyn Target,
        sweep: &str,
        launch_id: Option<&str>,
    ) -> Result<Self> {
        let counts = |header: &Header| header.sweep == sweep && which.is_some_and(|which| which.includes(header));
        let (destination, ledger) = (target.destination()?, machine.ledger()?);
        // The ledger first: a launch that another process adds to it later is not yet on the target either.
        let mut entries = ledger.entries_of(sweep)?;
        entries.retain(|entry| entry.destination.is(&destination) && counts(&entry.header));
        let mut diagnostics = Diagnostics::default();
        let mut seen = which.map_or(Ok(Vec::new()), |which| target.observe(which, Detail::Runs, &mut diagnostics))?;
        seen.retain(|report| counts(&report.header));
        ui::flush(&mut diagnostics);

        let present = seen.iter().map(|report| report.header.clone()).collect();
        let mut history = Self { destination, present, resumed: None, cut_short: None, others: Vec::new() };
        for report in seen {
            let (header, is_partial) = (report.header.clone(), report.missing() > 0);
            let entry = entries.iter().position(|entry| entry.header.is_same_launch(&header));
            let entry = entry.map(|position| entries.remove(position));
            let merged = ledger.note(&history.destination, &header, Some(report))?;
            if launch_id == Some(&header.id) {
                let was_seen_through = header.batch > 0 || entry.is_some_and(|entry| entry.submitted && entry.is_own);
                history.resumed = Some(Resumed { report: merged, was_seen_through, is_partial });
            } else if merged.missing() > 0 && merged.active && now_millis() - header.created < SUBMITTING_MILLIS {
                return Err(being_launched(&header).into());
            } else {
                history.cut_short = history
                    .cut_short
                    .or((is_partial && entry.is_some_and(|entry| !entry.submitted)).then_some(header.id));
                history.others.push(merged);
            }
        }
        for entry in entries {
            if launch_id == Some(&entry.header.id) && !entry.submitted && !entry.deleted {
                ledger.forget(&history.destination, &entry.header)?;
            } else if launch_id == Some(&entry.header.id) && !entry.deleted && history.resumed.is_none() {
                // Its containers have expired, but the id is still that launch's until it is deleted.
                let report = ledger.note(&history.destination, &entry.header, None)?;
                history.resumed = Some(Resumed { report, was_seen_through: true, is_partial: false });
            } else if !entry.submitted && !entry.deleted && now_millis() - entry.header.created < SUBMITTING_MILLIS {
                return Err(being_launched(&entry.header).into());
            } else {
                history.cut_short =
                    history.cut_short.or((!entry.submitted && !entry.deleted).then(|| entry.header.id.clone()));
                history.others.push(ledger.note(&history.destination, &entry.header, None)?);
            }
        }
        Ok(history)
    }

    /// That of `others` which the target has under this id.
    pub fn present_launch(&self, id: &str) -> Option<&LaunchStatus> {
        let header = self.present.iter().find(|header| header.id == id)?;
        self.others.iter().find(|report| report.header.is_same_launch(header))
    }

    /// Its runs would be skipped as unknown, and the user would take the sweep for launched.
    pub fn refuse_if_cut_short(&self) -> Result<()> {
        let Some(id) = &self.cut_short else { return Ok(()) };
        Err(Diagnostic::error(format!("the launch `{id}` of this sweep was cut short, or is being made right now"))
            .hint(format!("add `--launch-id {id}` to complete it, or `sweep delete {id}` and apply again"))
            .into())
    }

    /// By launch: the indices of those of `runs` that have not ended in it.
    pub fn under_way(&self, runs: &[Run]) -> Vec<(String, HashSet<usize>)> {
        let mut active = self.others.iter().filter(|report| !report.state().has_ended()).peekable();
        let ids: HashSet<_> =
            if active.peek().is_some() { runs.iter().map(|run| run.id).collect() } else { HashSet::new() };
        let open = |report: &LaunchStatus| {
            let runs = report.runs.iter().filter(|run| !run.state.has_ended() && ids.contains(&run.member.id));
            (report.header.id.clone(), runs.map(|run| run.member.index).collect::<HashSet<_>>())
        };
        active.map(open).filter(|(_, runs)| !runs.is_empty()).collect()
    }

    /// By launch: the runs of `launch` that have ended in a container which is still going.
    pub fn superseded_by(&self, launch: &Batch) -> Vec<(&str, Vec<usize>)> {
        let mut superseded = Vec::new();
        for report in self.others.iter().filter(|report| report.active) {
            let ids: HashSet<_> = launch.members.iter().map(|member| member.id).collect();
            let going: HashSet<_> = report
                .runs
                .iter()
                .filter(|run| !run.state.has_ended())
                .filter_map(|run| run.container_id.as_ref())
                .collect();
            let may_restart = |run: &&RunStatus| {
                run.state != State::Cancelled
                    && run.container_id.as_ref().is_some_and(|container_id| going.contains(container_id))
            };
            let runs = report.runs.iter().filter(may_restart).filter(|run| ids.contains(&run.member.id));
            let indices: Vec<usize> = runs.map(|run| run.member.index).collect();
            superseded.extend((!indices.is_empty()).then_some((report.header.id.as_str(), indices)));
        }
        superseded
    }

    /// Whether this very launch is there already, with nothing to add. Another launch under its id is an error.
    pub fn is_whole(&self, target: &dyn Target, launch: &Batch) -> Result<bool> {
        match self.resumed.as_ref().map(|resumed| (resumed, &resumed.report.header)) {
            None => Ok(false),
            Some((resumed, there)) if there.digest == launch.header.digest => {
                // A container that is missing may have finished and expired, and must not be made twice.
                let may_have_expired = target
                    .expiry(&launch.plan.spec)
                    .is_some_and(|ttl| now_millis() - there.created >= i64::from(ttl.0) * 1000);
                Ok(resumed.was_seen_through || (resumed.is_partial && may_have_expired))
            }
            Some((_, there)) => Err(Diagnostic::error(format!(
                "the launch id `{}` is in use on {}, for another plan",
                there.id, self.destination
            ))
            .hint("to complete that launch, apply the same file and code with the same flags")
            .hint(format!("otherwise choose another id, or `sweep delete {}` first", there.id))
            .into()),
        }
    }
}

fn being_launched(header: &Header) -> Diagnostic {
    Diagnostic::error(format!("{} is launching this sweep right now, as `{}`", header.user, header.id))
        .hint("apply again in a minute, to launch only what that one leaves")
        .hint(format!("if that command was killed, `sweep delete {}` clears what it left", header.id))
}

/// What the ledger has of this sweep at the target's destination. Nothing is asked of the target itself.
pub fn last_seen(machine: &Machine, target: &dyn Target, sweep: &str) -> Vec<LaunchStatus> {
    machine.read_ledger(|ledger| {
        let entries = ledger.entries_of(sweep)?;
        let destination = Some(target).filter(|_| !entries.is_empty()).and_then(|target| target.destination().ok());
        let here = entries
            .iter()
            .filter(|entry| destination.as_ref().is_some_and(|destination| entry.destination.is(destination)));
        here.map(|entry| ledger.report(entry)).collect()
    })
}
