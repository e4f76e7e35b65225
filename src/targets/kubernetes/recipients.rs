//! Finds the containers of a launch that can be handed runs, and the runs that they have been handed.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::described::DescribedWorkload;
use super::objects;
use super::observe::Observer;
use super::render::{Kind, names};
use super::states::{self, Answer, ContainerView};
use crate::model::run::{Inbox, Member, Recipient};

type Jobs<'a> = [&'a DescribedWorkload<'a>];

/// A batch's containers share one ConfigMap of 1 MiB as their inbox. From this size on it is offered no more runs, and
/// from the next it is given none, so that there is always room to cancel those that it has.
const FULL_INBOX_BYTES: usize = 500_000;
const OVERFULL_INBOX_BYTES: usize = 800_000;
/// What each message may cost beside its text: its key, a cancel, and the server's record of both.
const BYTES_BESIDE_OFFER: usize = 200;

/// Returns what has been offered to each batch's inbox, in bytes.
fn inbox_bytes(jobs: &Jobs<'_>) -> HashMap<u32, usize> {
    let offer = |job: &&DescribedWorkload<'_>| {
        let bytes = objects::annotation(&job.job.metadata, names::OFFER_BYTES).and_then(|bytes| bytes.parse().ok());
        Some((objects::handed_to(job.job)?.batch, bytes.unwrap_or(0).min(1 << 30) + BYTES_BESIDE_OFFER))
    };
    jobs.iter().filter_map(offer).into_grouping_map().sum()
}

/// `jobs` include those whose offers are yet to be made.
pub fn has_room(jobs: &Jobs<'_>, recipient: Recipient) -> bool {
    inbox_bytes(jobs).get(&recipient.batch).is_none_or(|bytes| *bytes <= OVERFULL_INBOX_BYTES)
}

/// Kueue would count a Job that has no pods against its quota, and the other kinds cannot be made without any.
fn takes_runs(job: &DescribedWorkload<'_>) -> bool {
    let is_plain = job.workload.kind == Kind::Job && objects::label(&job.job.metadata, names::QUEUE_LABEL).is_none();
    is_plain && job.header.linger > 0 && objects::handed_to(job.job).is_none()
}

fn named(job: &DescribedWorkload<'_>, members: &[Member]) -> Recipient {
    Recipient { batch: job.header.batch.number, first_run: members.first().map_or(0, |member| member.index) }
}

impl Observer<'_> {
    /// Returns the container's Job, and its index in that.
    pub fn recipient<'j>(&self, jobs: &Jobs<'j>, recipient: Recipient) -> Option<(&'j DescribedWorkload<'j>, usize)> {
        jobs.iter().filter(|job| takes_runs(job)).find_map(|job| {
            Some((*job, self.members(job.job).iter().position(|members| named(job, members) == recipient)?))
        })
    }

    pub(super) fn recipients<'j>(&'j self, jobs: &Jobs<'j>) -> IndexMap<Recipient, ContainerView<'j>> {
        let mut recipients = IndexMap::new();
        for job in jobs.iter().filter(|job| takes_runs(job)) {
            let containers = self.members(job.job);
            let views = states::views_of(&job.header, job.job, containers, &job.pods, &self.evidence);
            recipients.extend(containers.iter().map(|members| named(job, members)).zip(views));
        }
        recipients
    }

    /// Returns the indices of the runs of each of the Job's containers, with those that were handed to it.
    pub fn runs_in(&self, jobs: &Jobs<'_>, job: &DescribedWorkload<'_>) -> Vec<(Recipient, Vec<usize>)> {
        let others = if takes_runs(job) { jobs } else { &[] };
        let handed =
            others.iter().filter_map(|other| Some((objects::handed_to(other.job)?, other.job))).into_group_map();
        let container = |members: &Vec<Member>| {
            let recipient = named(job, members);
            let guests = handed.get(&recipient).into_iter().flatten().flat_map(|other| self.members(other)).flatten();
            (recipient, members.iter().chain(guests).map(|member| member.index).collect())
        };
        self.members(job.job).iter().map(container).collect()
    }

    pub(super) fn inboxes(&self, jobs: &Jobs<'_>, recipients: &IndexMap<Recipient, ContainerView<'_>>) -> Vec<Inbox> {
        let bytes = inbox_bytes(jobs);
        let is_full = |batch: u32| bytes.get(&batch).is_some_and(|bytes| *bytes >= FULL_INBOX_BYTES);
        let hosts = jobs.iter().filter(|job| takes_runs(job) && !objects::has_ended(job.job));
        let containers = hosts.filter(|job| !is_full(job.header.batch.number)).flat_map(|job| self.runs_in(jobs, job));
        let open = containers.filter(|(recipient, _)| recipients.get(recipient).is_some_and(ContainerView::is_open));
        open.map(|(recipient, runs)| Inbox { recipient, runs }).collect()
    }

    /// Returns each Job that offers its runs, with the recipient's answer.
    pub fn answers<'j>(&self, jobs: &Jobs<'j>) -> Vec<(&'j DescribedWorkload<'j>, Recipient, Answer)> {
        let recipients = self.recipients(jobs);
        let answer = |job: &&'j DescribedWorkload<'j>| {
            let (recipient, first) = (objects::handed_to(job.job)?, self.members(job.job).iter().flatten().next());
            let answer = recipients.get(&recipient).zip(first).map(|(view, first)| view.answer(first.index));
            Some((*job, recipient, answer.unwrap_or(Answer::Lost)))
        };
        jobs.iter().filter_map(answer).collect()
    }
}
