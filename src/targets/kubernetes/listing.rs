//! Lists workloads of every kind, and has the code for each kind say what they mean.

use std::collections::HashMap;
use std::rc::Rc;

use futures::future::try_join_all;
use http::Method;
use k8s_openapi::api::core::v1::Pod;
use serde_json::value::RawValue;

use super::client::{Client, Request, Resource};
use super::failure::Failure;
use super::objects::{self, label};
use super::render::{Kind, names};
use super::states::{self, Evidence};
use super::workload::{self, Workload};
use super::{jobset, kinds, runai, shelves};
use crate::model::error::Diagnostic;
use crate::model::run::{Header, Member, RunStatus};

impl Workload {
    pub fn parse(kind: Kind, text: &str) -> serde_json::Result<Self> {
        match kind {
            Kind::JobSet => jobset::read(text),
            Kind::Training | Kind::Interactive => runai::read(kind, text),
            _ => Ok(Self::new(kind, serde_json::from_str(text)?)),
        }
    }

    /// Returns what the user should know of the workload beyond the states of its runs.
    pub fn note(&self, pods: &[&Pod]) -> Option<Diagnostic> {
        runai::lingering(self, pods)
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

    /// Returns whether it may yet change the state of one of its `runs`.
    pub fn is_active(&self, pods: &[&Pod], runs: &[RunStatus]) -> bool {
        !(self.is_runai() && self.lacks_children) && states::is_active(&self.job, pods, runs)
    }
}

/// Returns the kinds to list or watch. A JobSet's own Jobs know more than it does.
pub async fn kinds_to_read(client: &Client) -> Result<Vec<Kind>, Failure> {
    let served = kinds::served(client).await?;
    let has_own_jobs = served.iter().copied().any(kinds::makes_jobs);
    Ok(served.iter().copied().chain(has_own_jobs.then_some(Kind::Job)).collect())
}

/// Lists the workloads of these kinds. `selector` must already be narrowed to the target.
pub async fn list(client: &Client, kinds: &[Kind], selector: &str) -> Result<Vec<Rc<Workload>>, Failure> {
    let list = async |kind: &Kind| -> Result<Vec<Workload>, Failure> {
        if *kind == Kind::Job {
            return Ok(shelves::list(client, selector)
                .await?
                .into_iter()
                .map(|job| Workload::new(*kind, job))
                .collect());
        }
        let request = Request::select(Method::GET, kinds::resource_of(*kind), selector);
        let (objects, _) = client.list::<Box<RawValue>>(request).await?;
        let workloads = objects.iter().map(|object| Workload::parse(*kind, object.get()));
        workloads.collect::<Result<_, _>>().map_err(|error| Failure::Unexpected(error.to_string()))
    };
    Ok(try_join_all(kinds.iter().map(list)).await?.into_iter().flatten().map(Rc::new).collect())
}

pub async fn list_pods(client: &Client, selector: &str) -> Result<Vec<Pod>, Failure> {
    Ok(client.list(Request::select(Method::GET, Resource::Pods, selector)).await?.0)
}

/// Adds to each JobSet what its Jobs say, and drops those Jobs. Adds to each Run:ai workload what its pods say.
pub fn complete<'a>(
    listed: Vec<Rc<Workload>>,
    pods: impl Iterator<Item = &'a Pod>,
    now_millis: i64,
) -> Vec<Rc<Workload>> {
    let owner = |workload: &Workload| label(&workload.job.metadata, names::OWNER_LABEL).map(str::to_owned);
    let (children, workloads): (Vec<_>, Vec<_>) = listed.into_iter().partition(|workload| owner(workload).is_some());
    let children: HashMap<_, _> = children.iter().filter_map(|child| Some((owner(child)?, &child.job))).collect();
    let pods =
        if workloads.iter().any(|workload| workload.is_runai()) { workload::by_owner(pods) } else { HashMap::new() };
    let complete = |workload: Rc<Workload>| {
        let age = objects::age_seconds(&workload.job.metadata, now_millis);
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
