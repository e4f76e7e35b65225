//! Finds the containers of a launch that can be handed runs, and the runs that they have been handed.

use indexmap::IndexMap;
use itertools::Itertools;

use super::described::DescribedWorkload;
use super::objects;
use super::observe::Observer;
use super::render::{Kind, names};
use super::states::{self, Answer, ContainerView};
use crate::model::run::{Inbox, Member, Recipient};

type Jobs<'a> = [&'a DescribedWorkload<'a>];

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
        let containers = jobs.iter().filter(|job| takes_runs(job)).flat_map(|job| self.runs_in(jobs, job));
        let open = containers.filter(|(recipient, _)| recipients.get(recipient).is_some_and(ContainerView::is_open));
        open.map(|(recipient, runs)| Inbox { recipient, runs }).collect()
    }

    /// `job` is one that has offered its runs.
    pub fn answer(&self, jobs: &Jobs<'_>, job: &DescribedWorkload<'_>) -> Answer {
        let (recipients, first) = (self.recipients(jobs), self.members(job.job).iter().flatten().next());
        let recipient = objects::handed_to(job.job).and_then(|recipient| recipients.get(&recipient));
        recipient.zip(first).map_or(Answer::Lost, |(recipient, first)| recipient.answer(first.index))
    }
}
