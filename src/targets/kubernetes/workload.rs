//! A workload is the object that carries a container's description: a Job, a JobSet or one of Run:ai's own kinds.
//!
//! Each is read as the Job that it amounts to, so that the rest of this folder deals only in Jobs and pods.

use std::collections::HashMap;

use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::Pod;

use super::jobset::gang::Gang;
use super::kinds;
use super::objects::{self, name};
use super::render::Kind;

#[derive(Clone)]
pub struct Workload {
    pub kind: Kind,
    pub job: Job,
    pub gang: Option<Gang>,
    /// Whether its controller should have made something by now, and nothing is there.
    pub lacks_children: bool,
}

impl Workload {
    pub fn new(kind: Kind, job: Job) -> Self {
        Self { kind, job, gang: None, lacks_children: false }
    }

    pub fn name(&self) -> &str {
        name(&self.job.metadata)
    }

    pub fn is_runai(&self) -> bool {
        matches!(self.kind, Kind::Training | Kind::Interactive)
    }

    /// Without a pod template, a workload's pods cannot be tried beforehand, and mount no cancel list.
    pub fn has_pod_template(&self) -> bool {
        !self.is_runai()
    }

    /// Returns whether a pod that is cancelled whole may be followed by another before `end` stops that.
    pub fn has_successive_pods(&self) -> bool {
        kinds::makes_jobs(self.kind) || objects::is_indexed(&self.job)
    }

    /// Returns whether `end` would take this pod, and its log, away too early.
    pub fn is_still_using(&self, pod: &Pod) -> bool {
        if self.is_runai() { !objects::is_over(pod) } else { !objects::has_final_phase(pod) }
    }

    /// Returns the key that `objects::owner` gives for this workload's pods.
    pub fn key(&self) -> &str {
        if self.kind == Kind::Job { self.job.metadata.uid.as_deref().unwrap_or_default() } else { self.name() }
    }

    /// A name can come again after a `delete`, while the earlier object's pods are still going.
    pub fn may_own(&self, pod: &Pod) -> bool {
        self.kind == Kind::Job || pod.metadata.creation_timestamp >= self.job.metadata.creation_timestamp
    }
}

/// Returns the condition `Complete` or `Failed`, as a Job would have it.
pub fn ending(has_succeeded: bool) -> JobCondition {
    let type_ = if has_succeeded { "Complete" } else { "Failed" }.to_owned();
    JobCondition { type_, status: "True".to_owned(), ..JobCondition::default() }
}

pub fn by_owner<'a>(pods: impl Iterator<Item = &'a Pod>) -> HashMap<&'a str, Vec<&'a Pod>> {
    let mut owned: HashMap<&str, Vec<&Pod>> = HashMap::new();
    pods.for_each(|pod| owned.entry(objects::owner(pod).unwrap_or_default()).or_default().push(pod));
    owned
}
