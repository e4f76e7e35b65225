//! From what the user typed to a launch, where it is, and the runs in it.

use itertools::Itertools;

use super::flags::Where;
use super::machine::Machine;
use super::sweep::NO_ID;
use crate::document::parse_toml;
use crate::error::{Diagnostic, Diagnostics, Error, Result, did_you_mean, nearest};
use crate::ledger::Entry;
use crate::load::read_source;
use crate::run::{Destination, Header, Report, RunStatus, check_launch_id};
use crate::spec::{Facts, Place, TargetName};
use crate::target::{self, Address, Detail, Target, Which};
use crate::ui;

pub const LAST: &str = "last";

pub struct Found<'a> {
    pub machine: &'a Machine,
    pub target: Box<dyn Target>,
    pub destination: Destination,
    pub id: String,
    /// The ledger's newest launch of this id at this destination.
    pub known: Option<Header>,
}

/// The flags, and where they are silent the user's own config.
pub fn default_address(machine: &Machine, flags: &Where) -> Address {
    let source = machine.user_config.as_ref().and_then(|path| read_source(path, None).ok());
    let config = source.and_then(|source| parse_toml(&source, &mut Diagnostics::default()));
    let names_a_cluster = flags.context.is_some() || flags.namespace.is_some();
    let configured = config.as_ref().and_then(|config| TargetName::from_word(config.get("target")?.as_str()?));
    let configured = configured.filter(|target| !names_a_cluster || !TargetName::ON_THIS_MACHINE.contains(target));
    let target = flags.target.or(configured).unwrap_or_default();
    let facts = Facts { launch_id: NO_ID.to_owned(), user: machine.user.clone(), git: None };
    flags.address(machine, target, config.map(|config| Place::read(&config, target, &facts)).unwrap_or_default())
}

/// The targets whose launches are folders here, so that looking for them asks no one.
pub fn on_this_machine(machine: &Machine) -> impl Iterator<Item = Box<dyn Target>> {
    let open = |target| target::open(Where::default().address(machine, target, Place::default()));
    TargetName::ON_THIS_MACHINE.into_iter().map(open)
}

impl Where {
    /// `place`, where these flags do not say otherwise.
    pub fn address(&self, machine: &Machine, target: TargetName, place: Place) -> Address {
        Address {
            target,
            context: self.context.clone().or(place.context),
            namespace: self.namespace.clone().or(place.namespace),
            state_dir: machine.state_dir.clone(),
        }
    }

    pub fn admits(&self, destination: &Destination) -> bool {
        self.target.is_none_or(|target| target.to_string() == destination.target)
            && self.namespace.as_ref().is_none_or(|namespace| *namespace == destination.namespace)
            && (self.context.is_none() || self.context == destination.context)
    }
}

impl<'a> Found<'a> {
    /// With `by_prefix`, the start of an id serves if no other id starts so.
    pub fn new(machine: &'a Machine, typed: &str, flags: &Where, by_prefix: bool) -> Result<Self> {
        check_launch_id(if by_prefix { typed.strip_suffix('-').unwrap_or(typed) } else { typed })
            .map_err(Error::usage)?;
        let entries: Vec<Entry> = machine.read_ledger(|ledger| ledger.entries());
        // Newest first, and those that still exist before those that were deleted.
        let admitted = entries.iter().rev().filter(|entry| flags.admits(&entry.destination)).collect_vec();
        let pick =
            |id: &str| admitted.iter().copied().filter(|entry| entry.header.id == id).min_by_key(|entry| entry.deleted);
        let own_last = admitted.iter().copied().find(|entry| entry.header.user == machine.user);
        if let Some(entry) = if typed == LAST { own_last } else { pick(typed).filter(|entry| !entry.deleted) } {
            return Self::from_entry(machine, entry, flags);
        }

        let mut targets = vec![target::open(default_address(machine, flags))];
        let is_admitted = |target: &dyn Target| target.destination().is_ok_and(|here| flags.admits(&here));
        let here = on_this_machine(machine).filter(|target| is_admitted(&**target)).collect_vec();
        if !here.is_empty() {
            // Someone whose launches are all on this machine need not hear that they have no cluster.
            if !admitted.is_empty() && admitted.iter().all(|entry| entry.destination.server.is_empty()) {
                targets.retain(|target| target.destination().is_ok());
            }
            targets.splice(0..0, here);
        }
        let (mut ids, mut trouble) = (admitted.iter().map(|entry| (entry.header.id.clone(), None)).collect_vec(), None);
        let (mut position, mut newest, mut may_widen) = (0, i64::MIN, flags.target.is_none());
        while let Some(target) = targets.get(position) {
            let listed = match typed {
                LAST => newest_own(machine, &**target, &mut newest),
                _ => target
                    .list(Which::Launch(typed.trim_end_matches('-')))
                    .and_then(|exact| if exact.is_empty() { target.list(Which::All) } else { Ok(exact) }),
            };
            match listed {
                Ok(listed) => ids.splice(0..0, listed.into_iter().map(|id| (id, Some(position)))).for_each(drop),
                Err(error) => trouble = Some(error),
            }
            if ids.iter().any(|(id, place)| id == typed && place.is_some()) {
                break;
            }
            position += 1;
            if position == targets.len() && std::mem::take(&mut may_widen) {
                targets.extend(targets[position - 1].neighbours(Which::All));
            }
        }
        let ids = ids.into_iter().unique_by(|(id, _)| id.clone()).collect_vec();
        let exact = ids.iter().filter(|(id, _)| id == typed || typed == LAST).take(1).collect_vec();
        let matches = if exact.is_empty() && by_prefix {
            let is_deleted =
                |(id, place): &&(String, Option<usize>)| place.is_none() && pick(id).is_some_and(|entry| entry.deleted);
            ids.iter().filter(|(id, _)| id.starts_with(typed)).min_set_by_key(is_deleted)
        } else {
            exact
        };
        match (&matches[..], trouble) {
            ([(id, Some(position))], _) => Self::at(machine, targets.swap_remove(*position), id, &entries),
            ([(id, None)], _) => Self::from_entry(machine, pick(id).ok_or_else(|| unknown(typed, &[]))?, flags),
            ([], Some(trouble)) => {
                Err(trouble.and(Diagnostic { level: crate::error::Level::Notice, ..unknown(typed, &ids) }))
            }
            ([], None) => Err(unknown(typed, &ids).into()),
            _ => Err(Error::usage(
                Diagnostic::error(format!("several launches start with `{typed}`"))
                    .hint(did_you_mean("", matches.iter().map(|(id, _)| id.as_str()))),
            )),
        }
    }

    pub fn at(machine: &'a Machine, target: Box<dyn Target>, id: &str, entries: &[Entry]) -> Result<Self> {
        let destination = target.destination()?;
        let known = entries.iter().rev().find(|entry| entry.header.id == id && entry.destination.is(&destination));
        Ok(Self { machine, target, id: id.to_owned(), known: known.map(|entry| entry.header.clone()), destination })
    }

    /// The context may since have been renamed or pointed elsewhere, so it is the server that must match.
    fn from_entry(machine: &'a Machine, entry: &Entry, flags: &Where) -> Result<Self> {
        let was = &entry.destination;
        let target = TargetName::from_word(&was.target).ok_or_else(|| {
            Diagnostic::error(format!("this sweep has no target `{}`", was.target)).hint("upgrade sweep")
        })?;
        let open = |context: Option<String>| {
            target::open(Address {
                target,
                context,
                namespace: Some(was.namespace.clone()),
                state_dir: machine.state_dir.clone(),
            })
        };
        let mut candidates = [was.context.clone(), flags.context.clone()].into_iter().map(open);
        match candidates.find(|target| target.destination().is_ok_and(|now| now.is(was))) {
            Some(target) => Self::at(machine, target, &entry.header.id, std::slice::from_ref(entry)),
            None => Err(Diagnostic::error(format!(
                "`{}` was launched on {}, which the context `{was}` does not lead to",
                entry.header.id, was.server
            ))
            .hint("set KUBECONFIG, or pass the `--context` and `-n` that lead there")
            .into()),
        }
    }

    /// Looks at the launch, and copies what it sees into the ledger.
    pub fn look(&self, detail: Detail) -> Result<Report> {
        let mut diagnostics = Diagnostics::default();
        let seen = self.target.observe(Which::Launch(&self.id), detail, &mut diagnostics)?.pop();
        ui::flush(&mut diagnostics);
        self.note(seen, None)
    }

    /// `before` stands in for the ledger if that cannot be used.
    pub fn note(&self, seen: Option<Report>, before: Option<&Report>) -> Result<Report> {
        let header = seen.as_ref().or(before).map(|report| &report.header).or(self.known.as_ref()).cloned();
        let header = header.ok_or_else(|| {
            Diagnostic::error(format!("nothing that describes `{}` is left", self.id))
                .hint("`sweep delete` clears its remains")
        })?;
        let noted = self.machine.try_ledger(|ledger| ledger.note(&self.destination, &header, seen.clone()));
        Ok(noted.unwrap_or_else(|| before.cloned().unwrap_or_else(|| Report::new(header, Vec::new())).update(seen)))
    }
}

/// The user's latest launch there, unless another target had one that was made after the time `newest`.
fn newest_own(machine: &Machine, target: &dyn Target, newest: &mut i64) -> Result<Vec<String>> {
    let headers = target
        .observe(Which::All, Detail::Containers, &mut Diagnostics::default())?
        .into_iter()
        .map(|report| report.header);
    Ok(headers
        .filter(|header| header.user == machine.user && header.created >= *newest)
        .max_by_key(|header| header.created)
        .inspect(|header| *newest = header.created)
        .map(|header| header.id)
        .into_iter()
        .collect())
}

fn unknown(typed: &str, ids: &[(String, Option<usize>)]) -> Diagnostic {
    let ids = || ids.iter().map(|(id, _)| id.as_str());
    let near =
        nearest(typed, ids()).or(ids().find(|id| id.starts_with(typed))).map(|id| format!("did you mean `{id}`?"));
    let message =
        if typed == LAST { "you have made no launch".to_owned() } else { format!("there is no launch `{typed}`") };
    Diagnostic::error(message)
        .maybe_hint(near)
        .hint("`sweep list` shows launches; for one made elsewhere, pass `--context` and `-n`")
}

/// The run that a name, an index or the start of an id means.
pub fn run<'r>(report: &'r Report, typed: &str) -> Result<&'r RunStatus> {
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
