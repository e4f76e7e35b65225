//! The object that carries a container's description, whatever its kind, and all that differs between the kinds.
//!
//! Each is read as the Job that it amounts to, so that the rest of this folder deals only in Jobs and pods.

use std::collections::HashMap;
use std::rc::Rc;

use futures::future::try_join_all;
use http::Method;
use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use serde_json::value::RawValue;

use super::cancel::Order;
use super::client::{Client, Request, Resource};
use super::failure::Failure;
use super::objects::{self, label, name};
use super::render::{Kind, names};
use super::states::{self, Evidence};
use super::{jobset, kinds, kueue, runai};
use crate::model::error::{self, Diagnostic, Diagnostics};
use crate::model::run::{Header, Member, RunStatus};
use crate::targets::now_millis;

#[derive(Clone)]
pub struct Workload {
    pub kind: Kind,
    pub job: Job,
    pub gang: Option<jobset::Gang>,
    /// Whether its controller should have made something by now, and nothing is there.
    pub is_bare: bool,
}

impl Workload {
    pub fn new(kind: Kind, job: Job) -> Self {
        Self { kind, job, gang: None, is_bare: false }
    }

    pub fn parse(kind: Kind, text: &str) -> serde_json::Result<Self> {
        match kind {
            Kind::JobSet => jobset::read(text),
            Kind::Training | Kind::Interactive => runai::read(kind, text),
            _ => Ok(Self::new(kind, serde_json::from_str(text)?)),
        }
    }

    pub fn name(&self) -> &str {
        name(&self.job.metadata)
    }

    fn is_runai(&self) -> bool {
        matches!(self.kind, Kind::Training | Kind::Interactive)
    }

    /// Without one, its pods cannot be tried beforehand, and mount no cancel list.
    pub fn has_pod_template(&self) -> bool {
        !self.is_runai()
    }

    /// Whether a pod that is cancelled whole may be followed by another before `end` stops that.
    pub fn has_successive_pods(&self) -> bool {
        kinds::makes_jobs(self.kind) || objects::is_indexed(&self.job)
    }

    /// Whether `end` would take this pod, and its log, away too early.
    pub fn is_still_using(&self, pod: &Pod) -> bool {
        if self.is_runai() { !objects::is_over(pod) } else { !objects::has_final_phase(pod) }
    }

    /// What the user should know of it beyond the states of its runs.
    pub fn note(&self, pods: &[&Pod]) -> Option<Diagnostic> {
        runai::lingering(self, pods)
    }

    /// What `objects::owner` gives for its pods.
    pub fn key(&self) -> &str {
        if self.kind == Kind::Job { self.job.metadata.uid.as_deref().unwrap_or_default() } else { self.name() }
    }

    /// A name can come again after a `delete`, while the earlier object's pods are still going.
    pub fn may_own(&self, pod: &Pod) -> bool {
        self.kind == Kind::Job || pod.metadata.creation_timestamp >= self.job.metadata.creation_timestamp
    }

    pub fn runs(&self, header: &Header, members: &[Vec<Member>], pods: &[&Pod], evidence: &Evidence) -> Vec<RunStatus> {
        let as_a_job = || states::runs_of(header, &self.job, members, pods, evidence);
        match self.kind {
            Kind::JobSet => {
                let gang = self.gang.as_ref().zip(members.iter().flatten().next());
                let of_gang = gang.map(|(gang, member)| gang.run(header, &self.job, *member, pods, evidence));
                jobset::explain(self, of_gang.map_or_else(as_a_job, |run| vec![run]))
            }
            Kind::Training | Kind::Interactive => runai::explain(self, as_a_job()),
            _ => as_a_job(),
        }
    }

    /// Whether it may yet change the state of one of its `runs`.
    pub fn is_active(&self, pods: &[&Pod], runs: &[RunStatus]) -> bool {
        !(self.is_runai() && self.is_bare) && states::is_active(&self.job, pods, runs)
    }

    /// Keeps it from making further pods. `pods` are its own.
    pub async fn end(&self, client: &Client, pods: &[&Pod]) -> Result<(), Failure> {
        let jobs = match self.kind {
            Kind::JobSet => jobset::job_names(client, self).await?,
            Kind::Training | Kind::Interactive => return runai::end(client, self, pods).await,
            _ => vec![self.name().to_owned()],
        };
        let deadline = json!({ "spec": { "activeDeadlineSeconds": 0 } });
        try_join_all(jobs.iter().map(|job| client.patch(Resource::Jobs, job, &deadline))).await?;
        kueue::withdraw(client, self).await;
        Ok(())
    }
}

/// Brings their cancel lists to the runners that mount none.
pub async fn tell_directly(
    client: &Client,
    selector: &str,
    orders: &[Order<'_>],
    diagnostics: &mut Diagnostics,
) -> error::Result<()> {
    let orders: Vec<_> = orders.iter().filter(|order| order.job.workload.is_runai()).collect();
    if orders.is_empty() { Ok(()) } else { runai::tell_all(client, selector, &orders, diagnostics).await }
}

/// `Complete` or `Failed`, as a Job would have it.
pub fn ending(has_succeeded: bool) -> JobCondition {
    let type_ = if has_succeeded { "Complete" } else { "Failed" }.to_owned();
    JobCondition { type_, status: "True".to_owned(), ..JobCondition::default() }
}

/// The kinds to list or watch. A JobSet's own Jobs know more than it does.
pub async fn kinds_to_read(client: &Client) -> Result<Vec<Kind>, Failure> {
    let served = kinds::served(client).await?;
    let has_own_jobs = served.iter().copied().any(kinds::makes_jobs);
    Ok(served.iter().copied().chain(has_own_jobs.then_some(Kind::Job)).collect())
}

/// `selector` is already within the target.
pub async fn list(client: &Client, kinds: &[Kind], selector: &str) -> Result<Vec<Rc<Workload>>, Failure> {
    let list = async |kind: &Kind| -> Result<Vec<Workload>, Failure> {
        let request = Request::select(Method::GET, kinds::resource_of(*kind), selector);
        if *kind == Kind::Job {
            return Ok(client.list(request).await?.0.into_iter().map(|job| Workload::new(*kind, job)).collect());
        }
        let (objects, _) = client.list::<Box<RawValue>>(request).await?;
        let workloads = objects.iter().map(|object| Workload::parse(*kind, object.get()));
        workloads.collect::<Result<_, _>>().map_err(|error| Failure::Unexpected(error.to_string()))
    };
    Ok(try_join_all(kinds.iter().map(list)).await?.into_iter().flatten().map(Rc::new).collect())
}

pub async fn list_pods(client: &Client, selector: &str) -> Result<Vec<Pod>, Failure> {
    Ok(client.list(Request::select(Method::GET, Resource::Pods, selector)).await?.0)
}

pub fn by_owner<'a>(pods: impl Iterator<Item = &'a Pod>) -> HashMap<&'a str, Vec<&'a Pod>> {
    let mut owned: HashMap<&str, Vec<&Pod>> = HashMap::new();
    pods.for_each(|pod| owned.entry(objects::owner(pod).unwrap_or_default()).or_default().push(pod));
    owned
}

/// Adds to each JobSet what its Jobs say, and drops those; adds to each workload what its pods say.
pub fn complete<'a>(listed: Vec<Rc<Workload>>, pods: impl Iterator<Item = &'a Pod>) -> Vec<Rc<Workload>> {
    let owner = |workload: &Workload| label(&workload.job.metadata, names::OWNER_LABEL).map(str::to_owned);
    let (children, workloads): (Vec<_>, Vec<_>) = listed.into_iter().partition(|workload| owner(workload).is_some());
    let children: HashMap<_, _> = children.iter().filter_map(|child| Some((owner(child)?, &child.job))).collect();
    let pods = if workloads.iter().any(|workload| workload.is_runai()) { by_owner(pods) } else { HashMap::new() };
    let complete = |workload: Rc<Workload>| {
        let age = objects::age_seconds(&workload.job.metadata, now_millis());
        match workload.kind {
            Kind::JobSet => jobset::with_job(&workload, children.get(workload.name()).copied(), age).into(),
            Kind::Training | Kind::Interactive => {
                let own = pods.get(workload.name()).into_iter().flatten().copied().filter(|pod| workload.may_own(pod));
                runai::with_pods(&workload, &own.collect::<Vec<_>>(), age).into()
            }
            _ => workload,
        }
    };
    workloads.into_iter().map(complete).collect()
}
