//! Puts a launch's status together from its files and the listing of `squeue`. It does no I/O.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::description::{ContainerId, Description};
use super::inbox::Cancels;
use super::journal::Journal;
use super::queue::Queue;
use super::states::ContainerView;
use crate::model::error::{Diagnostic, count};
use crate::model::run::{Header, Inbox, LaunchStatus, Member, Recipient};

/// For this many seconds, a batch without its `jobs` is taken to be on its way.
const SUBMITTING_SECONDS: i64 = 60;

/// The texts of a launch's files, by their paths in its folder.
pub type Files = HashMap<String, String>;

/// What `logs`, `cancel` and `submit` need to know of a container.
#[derive(Clone, Debug)]
pub struct Seen {
    /// As `ARRAY_TASK`, which Slurm's commands take.
    pub task: String,
    pub name: Recipient,
    pub is_active: bool,
    pub is_pending: bool,
    /// Also those that it was handed.
    pub members: Vec<Member>,
}

pub struct Launch {
    pub status: LaunchStatus,
    pub containers: IndexMap<ContainerId, Seen>,
    /// The longest `grace` of any batch.
    pub grace: u32,
    /// The files that will not change any more, and so need not be read again.
    pub settled: Vec<String>,
}

impl Launch {
    /// Returns the containers that have ended, in order, from `first` on.
    pub fn ended_from(&self, first: ContainerId) -> impl Iterator<Item = ContainerId> {
        let start = self.containers.get_index_of(&first).unwrap_or(self.containers.len());
        self.containers[start..].iter().filter(|(_, seen)| !seen.is_active).map(|(id, _)| *id)
    }
}

/// `name` is that of the launch's jobs, and `now` the cluster's time.
pub fn assemble(name: &str, files: &Files, queue: &Queue<'_>, now: i64) -> Result<Launch, Diagnostic> {
    let file = |path: &str| files.get(path).map(String::as_str);
    let texts = files.iter().filter(|(path, _)| path.ends_with("/description"));
    let mut batches: Vec<Description> = texts.map(|(_, text)| Description::parse(text)).try_collect()?;
    batches.sort_by_key(|batch| batch.header.batch.number);
    let latest = batches
        .last()
        .ok_or_else(|| Diagnostic::error("its description is gone").hint("`sweep delete` still works"))?;

    let cancels = Cancels::parse(file("inbox").unwrap_or_default());
    let mut views = IndexMap::<Recipient, (ContainerView<'_>, Vec<Member>)>::new();
    let (mut runs, mut notes, mut settled, mut active) = (Vec::new(), Vec::new(), Vec::new(), false);
    for batch in &batches {
        let (header, number) = (&batch.header, batch.header.batch.number);
        let Some(jobs) = file(&format!("round-{number}/jobs")) else {
            let is_young = now - header.batch.added.unwrap_or(header.created) / 1000 < SUBMITTING_SECONDS;
            active |= is_young;
            notes.extend((!is_young).then(|| cut_short(header)));
            continue;
        };
        let jobs: HashMap<usize, &str> = jobs
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter_map(|(array, job)| Some((array.parse().ok()?, job)))
            .collect();
        let mut has_begun = false;
        for (id, array, members) in batch.containers() {
            let Some(&job) = jobs.get(&id.array) else { continue };
            let own = Recipient { batch: number, first_run: members[0].index };
            let holder = array.recipient.filter(|_| job == "offered").unwrap_or(own);
            if holder == own {
                let records = |worker| file(&id.file(worker, "records")).unwrap_or_default();
                let workers =
                    (0..array.nodes).filter(|_| array.nodes > 1).map(|worker| records(Some(worker))).collect();
                let (task, journal) = (queue.task(name, job, id.task), Journal::parse(records(None)));
                let log_end = file(&id.file(None, "log"));
                views
                    .insert(own, (ContainerView { id, header, job, task, journal, workers, log_end, now }, Vec::new()));
            }
            let Some((view, held)) = views.get_mut(&holder) else { continue };
            held.extend(members);
            runs.extend(members.iter().map(|member| view.run(*member, number, cancels.include(member, number))));
            has_begun |= view.journal.starts > 0;
        }
        // Until then, a submission may still take its batch back.
        if has_begun {
            settled.extend(["description", "jobs"].map(|file| format!("round-{number}/{file}")));
        }
    }

    let (mut containers, mut inboxes) = (IndexMap::new(), Vec::new());
    let out_of_memory = views.values().filter_map(|(view, _)| view.memory_message()).collect_vec();
    for (recipient, (view, members)) in views {
        let (id, is_active) = (view.id, view.is_active());
        if view.header.linger > 0 && view.may_take_runs() {
            inboxes.push(Inbox { recipient, runs: members.iter().map(|member| member.index).collect() });
        }
        if !is_active && view.journal.cause.is_some() {
            let workers = (0..view.workers.len() as u32).map(Some).chain([None]);
            settled.extend(workers.flat_map(|worker| ["records", "log"].map(|extension| id.file(worker, extension))));
        }
        active |= is_active;
        let task = format!("{}_{}", view.job, id.task);
        containers.insert(id, Seen { task, name: recipient, is_active, is_pending: view.is_pending(), members });
    }
    if let Some(message) = out_of_memory.first() {
        let warning =
            Diagnostic::warning(format!("{} ran out of memory: {message}", count(out_of_memory.len(), "job")));
        notes.push(warning.hint("a run may have lost a process and still succeeded; raise `resources.memory`"));
    }
    let status = LaunchStatus::new(latest.header.clone(), batches.iter().map(|batch| batch.header.batch), runs);
    let grace = batches.iter().map(|batch| batch.layout.grace).max().unwrap_or_default();
    Ok(Launch { status: LaunchStatus { active, notes, inboxes, ..status }, containers, grace, settled })
}

fn cut_short(header: &Header) -> Diagnostic {
    Diagnostic::warning(format!("a submission to `{}` was cut short, and may have left held jobs", header.id))
        .hint("they never start; `sweep cancel` and `sweep delete` remove them")
}
