//! From what the user typed to a launch, where it is, and the runs in it.

use std::rc::Rc;

use itertools::Itertools;

use super::flags::Where;
use super::machine::Machine;
use super::search;
use crate::cli::ui;
use crate::engine::ledger::Entry;
use crate::model::error::{Diagnostic, Diagnostics, Error, Level, Result, did_you_mean, nearest};
use crate::model::run::{Destination, Header, LaunchStatus, RunStatus, check_launch_id};
use crate::planner::spec::TargetName;
use crate::targets::{self, Address, Detail, Target, Which};

pub const LAST: &str = "last";

pub struct Found<'a> {
    pub machine: &'a Machine,
    pub target: Rc<dyn Target>,
    pub destination: Destination,
    pub id: String,
    /// The ledger's newest launch of this id at this destination.
    pub known: Option<Header>,
    /// Whether that one was deleted.
    pub deleted: bool,
}

/// A launch that the user may mean.
enum Candidate<'e> {
    Listed(String, Rc<dyn Target>),
    Remembered(&'e Entry),
}

impl Candidate<'_> {
    fn id(&self) -> &str {
        match self {
            Self::Listed(id, _) => id,
            Self::Remembered(entry) => &entry.header.id,
        }
    }

    fn is_deleted(&self) -> bool {
        matches!(self, Self::Remembered(entry) if entry.deleted)
    }
}

impl<'a> Found<'a> {
    /// By an id, `last`, or the start of an id if no other id starts so.
    pub fn new(machine: &'a Machine, typed: &str, flags: &Where) -> Result<Self> {
        check_launch_id(typed.strip_suffix('-').unwrap_or(typed)).map_err(Error::usage)?;
        Self::matching(machine, typed, flags, |id| id.starts_with(typed))
    }

    /// By a whole id or `last`.
    pub fn exactly(machine: &'a Machine, typed: &str, flags: &Where) -> Result<Self> {
        check_launch_id(typed).map_err(Error::usage)?;
        Self::matching(machine, typed, flags, |_| false)
    }

    /// `may_be_meant` picks among the ids if none is what was typed.
    fn matching(machine: &'a Machine, typed: &str, flags: &Where, may_be_meant: impl Fn(&str) -> bool) -> Result<Self> {
        let entries: Vec<Entry> = machine.read_ledger(|ledger| ledger.entries());
        let admitted = entries.iter().rev().filter(|entry| flags.admits(&entry.destination)).collect_vec();
        let is_certain = |entry: &&&Entry| match typed {
            LAST => entry.header.user == machine.user,
            id => entry.header.id == id && !entry.deleted,
        };
        if let Some(entry) = admitted.iter().find(is_certain) {
            return Self::from_entry(machine, entry, flags);
        }

        // Someone whose launches are all on this machine need not hear that they have no cluster.
        let stays_here = !admitted.is_empty() && admitted.iter().all(|entry| entry.destination.server.is_empty());
        let targets = search::targets(machine, flags).filter(|target| !stays_here || target.destination().is_ok());
        let (mut candidates, trouble) = match typed {
            LAST => newest_own(machine, targets),
            id => listed(id, targets),
        };
        // None of the ledger's launches is the user's own, so none of them is `last`.
        let remembered = admitted.into_iter().filter(|_| typed != LAST).sorted_by_key(|entry| entry.deleted);
        candidates.extend(remembered.map(Candidate::Remembered));
        let candidates = candidates.iter().unique_by(|candidate| candidate.id()).collect_vec();
        let matches = match candidates.iter().find(|candidate| typed == LAST || candidate.id() == typed) {
            Some(exact) => vec![exact],
            None => candidates.iter().filter(|one| may_be_meant(one.id())).min_set_by_key(|one| one.is_deleted()),
        };
        match (&matches[..], trouble) {
            ([Candidate::Listed(id, target)], _) => Self::at(machine, target.clone(), id, &entries),
            ([Candidate::Remembered(entry)], _) => Self::from_entry(machine, entry, flags),
            ([], Some(trouble)) => Err(trouble.and(Diagnostic { level: Level::Notice, ..unknown(typed, &candidates) })),
            ([], None) => Err(unknown(typed, &candidates).into()),
            _ => Err(Error::usage(
                Diagnostic::error(format!("several launches start with `{typed}`"))
                    .hint(did_you_mean("", matches.iter().map(|candidate| candidate.id()))),
            )),
        }
    }

    pub fn at(machine: &'a Machine, target: Rc<dyn Target>, id: &str, entries: &[Entry]) -> Result<Self> {
        let destination = target.destination()?;
        let known = entries.iter().rev().find(|entry| entry.header.id == id && entry.destination.is(&destination));
        let (deleted, known) = (known.is_some_and(|entry| entry.deleted), known.map(|entry| entry.header.clone()));
        Ok(Self { machine, target, id: id.to_owned(), known, deleted, destination })
    }

    /// The context may since have been renamed or pointed elsewhere, so it is the server that must match.
    fn from_entry(machine: &'a Machine, entry: &Entry, flags: &Where) -> Result<Self> {
        let was = &entry.destination;
        let target = TargetName::from_word(&was.target).ok_or_else(|| {
            Diagnostic::error(format!("this sweep has no target `{}`", was.target)).hint("upgrade sweep")
        })?;
        let open = |context: Option<String>| {
            targets::open(Address {
                target,
                context,
                namespace: Some(was.namespace.clone()),
                state_dir: machine.state_dir.clone(),
            })
        };
        let mut candidates = [was.context.clone(), flags.context.clone()].into_iter().map(open);
        match candidates.find(|target| target.destination().is_ok_and(|now| now.is(was))) {
            Some(target) => Self::at(machine, target.into(), &entry.header.id, std::slice::from_ref(entry)),
            None => Err(Diagnostic::error(format!(
                "`{}` was launched on {}, which the context `{was}` does not lead to",
                entry.header.id, was.server
            ))
            .hint("set KUBECONFIG, or pass the `--context` and `-n` that lead there")
            .into()),
        }
    }

    /// Looks at the launch, and copies what it sees into the ledger.
    pub fn look(&self, detail: Detail) -> Result<LaunchStatus> {
        self.note(self.observe(detail)?, None)
    }

    /// What the target has of the launch, if anything.
    pub fn observe(&self, detail: Detail) -> Result<Option<LaunchStatus>> {
        let mut diagnostics = Diagnostics::default();
        let seen = self.target.observe(Which::Launch(&self.id), detail, &mut diagnostics)?.pop();
        ui::flush(&mut diagnostics);
        Ok(seen)
    }

    /// `before` stands in for the ledger if that cannot be used.
    pub fn note(&self, seen: Option<LaunchStatus>, before: Option<&LaunchStatus>) -> Result<LaunchStatus> {
        let header = seen.as_ref().or(before).map(|report| &report.header).or(self.known.as_ref()).cloned();
        let header = header.ok_or_else(|| {
            Diagnostic::error(format!("nothing that describes `{}` is left", self.id))
                .hint("`sweep delete` clears its remains")
        })?;
        let noted = self.machine.try_ledger(|ledger| ledger.note(&self.destination, &header, seen.clone()));
        Ok(noted
            .unwrap_or_else(|| before.cloned().unwrap_or_else(|| LaunchStatus::new(header, Vec::new())).update(seen)))
    }
}

/// The launch of this id, and until it is found all others, with the last trouble on the way.
fn listed<'e>(id: &str, targets: impl Iterator<Item = Rc<dyn Target>>) -> (Vec<Candidate<'e>>, Option<Error>) {
    let (mut candidates, mut trouble) = (Vec::new(), None);
    for target in targets {
        let exact = target.list(Which::Launch(id.trim_end_matches('-')));
        match exact.and_then(|exact| if exact.is_empty() { target.list(Which::All) } else { Ok(exact) }) {
            Ok(ids) => candidates.extend(ids.into_iter().map(|id| Candidate::Listed(id, target.clone()))),
            Err(error) => trouble = Some(error),
        }
        if candidates.iter().any(|candidate| candidate.id() == id) {
            break;
        }
    }
    (candidates, trouble)
}

/// The user's latest launch on any of the targets, with the last trouble on the way.
fn newest_own<'e>(
    machine: &Machine,
    targets: impl Iterator<Item = Rc<dyn Target>>,
) -> (Vec<Candidate<'e>>, Option<Error>) {
    let (mut launches, mut trouble) = (Vec::new(), None);
    for target in targets {
        match target.observe(Which::All, Detail::Containers, &mut Diagnostics::default()) {
            Ok(reports) => launches.extend(reports.into_iter().map(|report| (report.header, target.clone()))),
            Err(error) => trouble = Some(error),
        }
    }
    let own = launches.into_iter().filter(|(header, _)| header.user == machine.user);
    let newest = own.max_by_key(|(header, _)| header.created);
    (newest.map(|(header, target)| Candidate::Listed(header.id, target)).into_iter().collect(), trouble)
}

fn unknown(typed: &str, candidates: &[&Candidate<'_>]) -> Diagnostic {
    let ids = || candidates.iter().map(|candidate| candidate.id());
    let near =
        nearest(typed, ids()).or(ids().find(|id| id.starts_with(typed))).map(|id| format!("did you mean `{id}`?"));
    let message =
        if typed == LAST { "you have made no launch".to_owned() } else { format!("there is no launch `{typed}`") };
    Diagnostic::error(message)
        .maybe_hint(near)
        .hint("`sweep list` shows launches; for one made elsewhere, pass `--context` and `-n`")
}

/// The run that a name, an index or the start of an id means.
pub fn run<'r>(report: &'r LaunchStatus, typed: &str) -> Result<&'r RunStatus> {
    let number = typed.strip_prefix(&format!("{}-", report.header.sweep)).unwrap_or(typed).parse::<usize>().ok();
    let by_index = report.runs.iter().filter(|run| Some(run.member.index) == number).collect_vec();
    let by_id = || {
        report.runs.iter().filter(|run| !typed.is_empty() && run.member.id.to_string().starts_with(typed)).collect_vec()
    };
    // A short number is an index, even of a run that this launch lacks.
    let matches = if by_index.is_empty() && (number.is_none() || typed.len() >= 4) { by_id() } else { by_index };
    let hint = format!(
        "a run is given by its name, its index or the start of its id; see `sweep status {}`",
        report.header.id
    );
    match matches[..] {
        [run] => Ok(run),
        [] => Err(Diagnostic::error(format!("`{}` has no run `{typed}`", report.header.id)).hint(hint).into()),
        _ => Err(Error::usage(
            Diagnostic::error(format!("several runs have an id that starts with `{typed}`")).hint(hint),
        )),
    }
}
