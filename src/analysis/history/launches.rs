//! Sorts a sweep's launches at one destination by what each means for a new submission.

use std::collections::HashSet;

use crate::model::error::{Diagnostic, ErrorKind};
use crate::model::run::{BatchKind, Header, LaunchStatus, Member, RunId, State};

/// For this long, a launch that is only partly there is taken to be still on its way.
const SUBMITTING_MILLIS: i64 = 60_000;

/// A launch that the target or the ledger has.
pub struct KnownLaunch {
    /// What the target shows, merged with what the ledger knew.
    pub status: LaunchStatus,
    pub presence: Presence,
    pub submitted: Submitted,
}

/// How much of a launch the target has now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Whole,
    /// Some of its runs have no container.
    Partial,
    /// Its containers have expired, or were never made.
    Absent,
    /// It is absent because `sweep delete` removed it.
    Deleted,
}

/// What the ledger knows of the submission of a launch's first batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Submitted {
    /// Another machine made it, so it may or may not have been finished.
    Elsewhere,
    /// This machine began it, and has not seen it through.
    Begun,
    Finished,
}

/// What one launch means for a new submission.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Case {
    /// `--launch-id` names it, so the submission completes it.
    Resumed,
    /// `--launch-id` names it, but the command that began it died before anything was made.
    NeverMade,
    /// Another command is making it right now, so its remaining runs only look as if no one had them.
    BeingLaunched,
    /// This machine began it and did not finish. Its remaining runs would be skipped as unknown.
    CutShort,
    /// Its runs count as they stand.
    Earlier,
}

impl KnownLaunch {
    fn is_present(&self) -> bool {
        matches!(self.presence, Presence::Whole | Presence::Partial)
    }

    /// `is_named` says whether `--launch-id` means this launch.
    fn case(&self, is_named: bool, now_millis: i64) -> Case {
        let LaunchStatus { header, active, .. } = &self.status;
        let last_grew = match header.batch.kind {
            BatchKind::Addition => header.batch.added.unwrap_or(header.created),
            BatchKind::First | BatchKind::Retry => header.created,
        };
        let is_young = now_millis - last_grew < SUBMITTING_MILLIS;
        let is_growing = is_young && *active && self.status.missing() > 0;
        match (self.presence, self.submitted) {
            (Presence::Deleted, _) => Case::Earlier,
            (Presence::Absent, Submitted::Begun) if is_named => Case::NeverMade,
            _ if is_named => Case::Resumed,
            (Presence::Absent, Submitted::Begun) if is_young => Case::BeingLaunched,
            (Presence::Partial, _) if is_growing => Case::BeingLaunched,
            (Presence::Absent | Presence::Partial, Submitted::Begun) => Case::CutShort,
            _ => Case::Earlier,
        }
    }
}

#[derive(Default)]
pub struct History {
    /// The launches that the target has now.
    pub present: Vec<Header>,
    /// The launch that `--launch-id` names.
    pub resumed: Option<Resumed>,
    /// The launches of that id of which nothing was ever made. The ledger can forget them.
    pub never_made: Vec<Header>,
    /// Every other launch.
    pub others: Vec<LaunchStatus>,
    being_launched: Option<Header>,
    cut_short: Option<String>,
}

pub struct Resumed {
    pub status: LaunchStatus,
    /// Whether its first batch is known to have been submitted whole.
    pub was_finished: bool,
    /// Whether some of its runs lack a container.
    pub is_partial: bool,
}

impl History {
    /// `named_id` is the value of `--launch-id`. `launches` come oldest first.
    pub fn new(launches: Vec<KnownLaunch>, named_id: Option<&str>, now_millis: i64) -> Self {
        // An id can be used again. It then means the launch that the target has, or else the latest one.
        let named = launches
            .iter()
            .enumerate()
            .filter(|(_, launch)| named_id == Some(&launch.status.header.id) && launch.presence != Presence::Deleted)
            .max_by_key(|(_, launch)| launch.is_present())
            .map(|(position, _)| position);

        let mut history = Self::default();
        for (position, launch) in launches.into_iter().enumerate() {
            let header = launch.status.header.clone();
            let is_leftover = named_id == Some(&header.id) && launch.submitted == Submitted::Begun;
            let case = launch.case(named == Some(position) || is_leftover, now_millis);
            tracing::debug!(launch = header.id, ?case, presence = ?launch.presence, "sorted a launch of this sweep");
            if launch.is_present() {
                history.present.push(header.clone());
            }
            match case {
                Case::Resumed => history.resumed = Some(Resumed::new(launch)),
                Case::NeverMade => history.never_made.push(header),
                Case::BeingLaunched => {
                    history.being_launched = Some(header);
                    history.others.push(launch.status);
                }
                Case::CutShort => {
                    history.cut_short.get_or_insert(header.id);
                    history.others.push(launch.status);
                }
                Case::Earlier => history.others.push(launch.status),
            }
        }
        history
    }

    /// Returns the live launch with this id.
    pub fn present_launch(&self, id: &str) -> Option<&LaunchStatus> {
        let header = self.present.iter().find(|header| header.id == id)?;
        self.others.iter().find(|launch| launch.header.is_same_launch(header))
    }

    /// Returns the highest sequence of any batch of these launches.
    pub fn highest_sequence(&self) -> i64 {
        let launches = self.others.iter().chain(self.resumed.as_ref().map(|resumed| &resumed.status));
        launches.flat_map(|launch| &launch.batches).map(|batch| batch.order().0).max().unwrap_or(0)
    }

    pub fn refuse_if_being_launched(&self) -> Result<(), Diagnostic> {
        let Some(Header { id, user, .. }) = &self.being_launched else { return Ok(()) };
        Err(Diagnostic::error(format!("{user} is launching this sweep right now, as `{id}`"))
            .kind(ErrorKind::Conflict)
            .hint("apply again in a minute, to launch only what that one leaves")
            .hint(format!("if that command was killed, `sweep delete {id}` clears what it left")))
    }

    pub fn refuse_if_cut_short(&self) -> Result<(), Diagnostic> {
        let Some(id) = &self.cut_short else { return Ok(()) };
        Err(Diagnostic::error(format!("the launch `{id}` of this sweep was cut short, or is being made right now"))
            .kind(ErrorKind::Conflict)
            .hint(format!("add `--launch-id {id}` to complete it, or `sweep delete {id}` and apply again")))
    }

    /// Returns, by launch, the indices of those of `members` that have ended in a container which is still going.
    /// If that container were lost, its replacement would start them a second time.
    pub fn superseded_by(&self, members: &[Member]) -> Vec<(String, Vec<usize>)> {
        let mut superseded = Vec::new();
        for launch in self.others.iter().filter(|launch| launch.active) {
            let ids: HashSet<RunId> = members.iter().map(|member| member.id).collect();
            let open = launch.runs.iter().filter(|run| !run.state.has_ended());
            let going: HashSet<&String> = open.filter_map(|run| run.container_id.as_ref()).collect();
            let indices: Vec<usize> = (launch.runs.iter())
                .filter(|run| ids.contains(&run.member.id) && !matches!(run.state, State::Cancelled | State::Pruned))
                .filter(|run| run.container_id.as_ref().is_some_and(|container| going.contains(container)))
                .map(|run| run.member.index)
                .collect();
            if !indices.is_empty() {
                superseded.push((launch.header.id.clone(), indices));
            }
        }
        superseded
    }
}

impl Resumed {
    fn new(KnownLaunch { status, presence, submitted }: KnownLaunch) -> Self {
        // A launch whose containers have expired keeps its id until it is deleted, and is never made again.
        let was_finished =
            submitted == Submitted::Finished || status.header.batch.number > 0 || presence == Presence::Absent;
        Self { status, was_finished, is_partial: presence == Presence::Partial }
    }

    /// Whether there is nothing to add to it. `expiry_seconds` is how long the target keeps a finished container.
    pub fn is_complete(&self, expiry_seconds: Option<u32>, now_millis: i64) -> bool {
        // A container that is missing may have finished and expired, and must not be made twice.
        let age = now_millis - self.status.header.created;
        let may_have_expired = expiry_seconds.is_some_and(|seconds| age >= i64::from(seconds) * 1000);
        self.was_finished || (self.is_partial && may_have_expired)
    }
}
