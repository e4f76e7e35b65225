//! Fetches the reasons for waiting that Jobs and pods do not carry themselves. All of it is best effort:
//! minimal rights do not reach Workloads or events.

use std::collections::{HashMap, HashSet};

use http::Method;
use itertools::Itertools;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod};
use serde_json::Value;

use super::admission::try_pod;
use super::client::{Client, Request, Resource};
use super::described::DescribedWorkload;
use super::kueue;
use super::objects::{self, age_seconds, name};
use super::render::names;
use super::waiting::Clue;
use crate::model::run::State;

/// Before this age, having no pod or no container is just the cluster at work.
const SETTLING_SECONDS: i64 = 3;
/// From this age, a container that is still being made is worth a remark even if no cause is known.
const SLOW_SECONDS: i64 = 15;
/// Up to this age, a pod that lacks its launch's Secret may only have been quicker than that.
const SECRET_SECONDS: i64 = 30;

const QUOTA_REMEDY: &str = "Kubernetes tries again ever more slowly, so set `max_parallel` to the containers that the \
    quota holds, which then take run after run; or free some of the quota";

pub async fn fetch(client: &Client, jobs: &[DescribedWorkload<'_>]) -> HashMap<String, Clue> {
    let open: Vec<&DescribedWorkload<'_>> = jobs.iter().filter(|job| objects::may_make_pods(job.job)).collect();
    let (queue, admission, mounts) =
        tokio::join!(from_workloads(client, &open), from_admission(client, &open), from_events(client, &open));
    queue
        .into_iter()
        .chain(admission)
        .chain(mounts)
        .chain(open.into_iter().flat_map(|job| before_their_secret(client, job)))
        .collect()
}

fn before_their_secret(client: &Client, job: &DescribedWorkload<'_>) -> Vec<(String, Clue)> {
    let is_early = |pod: &&&Pod| {
        let message = objects::runner_state(pod).and_then(|state| state.waiting.as_ref()?.message.as_deref());
        message.is_some_and(|message| message.contains(&names::secret(&job.header)))
            && age_seconds(&pod.metadata, client.now_millis()) < SECRET_SECONDS
    };
    job.pods.iter().filter(is_early).map(|pod| (name(&pod.metadata).to_owned(), Clue::awaits_secret())).collect()
}

async fn from_workloads(client: &Client, jobs: &[&DescribedWorkload<'_>]) -> Vec<(String, Clue)> {
    let suspended = jobs.iter().filter(|job| objects::is_suspended(job.job));
    let mut by_uid: HashMap<&str, &Job> =
        suspended.filter_map(|job| Some((job.job.metadata.uid.as_deref()?, job.job))).collect();
    if by_uid.is_empty() {
        return Vec::new();
    }
    let label = "kueue.x-k8s.io/job-uid";
    let list = async |workloads| client.list::<Value>(Request::select(Method::GET, workloads, label).once()).await;
    let Ok((workloads, _)) = kueue::ask("workloads", list).await else { return Vec::new() };
    let clue = |workload: &Value| {
        let job = by_uid.remove(workload["metadata"]["labels"][label].as_str()?)?;
        Some((name(&job.metadata).to_owned(), queue_clue(workload)))
    };
    let mut clues: Vec<_> = workloads.iter().filter_map(clue).collect();
    clues.extend(without_workloads(client, by_uid.into_values()).await);
    clues
}

/// Kueue makes no Workload for a Job whose priority class is missing, but it may also only be busy.
async fn without_workloads(client: &Client, jobs: impl Iterator<Item = &Job>) -> Vec<(String, Clue)> {
    let settled = jobs.filter(|job| age_seconds(&job.metadata, client.now_millis()) >= SETTLING_SECONDS);
    let by_class = settled
        .filter_map(|job| Some((objects::label(&job.metadata, names::QUEUE_PRIORITY_LABEL)?, name(&job.metadata))))
        .into_group_map();
    let mut clues = Vec::new();
    for (class, jobs) in by_class {
        let Err(failure) = kueue::priority(client, class).await else { continue };
        let clue = match failure.code() {
            Some(404) => {
                let why = format!("there is no WorkloadPriorityClass `{class}`");
                Clue::stuck(State::Queued, why, kueue::CHECK_PRIORITY)
            }
            _ => Clue::queued(
                format!("Kueue has not queued it yet, and will not if there is no WorkloadPriorityClass `{class}`"),
                Some("if this lasts, check `kubernetes.queue_priority`"),
            ),
        };
        clues.extend(jobs.into_iter().map(|job| (job.to_owned(), clue.clone())));
    }
    clues
}

fn queue_clue(workload: &Value) -> Clue {
    let message = |item: &Value| item["message"].as_str().unwrap_or_default().to_owned();
    let evicted = kueue::condition(workload, "Evicted", "True");
    if workload["spec"]["active"] == false {
        let why = evicted.map_or_else(|| "its Workload is deactivated".to_owned(), message);
        let remedy = "have its Workload reactivated, or `sweep cancel` the run and `sweep apply` again";
        return Clue::stuck(State::Queued, format!("Kueue will not admit it: {why}"), remedy);
    }
    let pending_check =
        || workload["status"]["admissionChecks"].as_array()?.iter().find(|check| check["state"] != "Ready");
    let waits = kueue::condition(workload, "QuotaReserved", "False").or_else(pending_check);
    let why = waits.map_or_else(|| "not yet considered".to_owned(), message);
    let after = evicted.map(|evicted| format!(" after eviction ({})", evicted["reason"].as_str().unwrap_or_default()));
    let reason = format!("queued in Kueue{}: {why}", after.unwrap_or_default());
    // A queue that is missing and one that is stopped have the same `reason`.
    let remedy = match waits.and_then(|waits| waits["reason"].as_str()) {
        _ if why.ends_with("doesn't exist") => return Clue::stuck(State::Queued, reason, kueue::CHECK_QUEUE),
        _ if why.ends_with("is inactive") => kueue::IF_INACTIVE,
        Some("Inadmissible" | "Misconfigured") => kueue::CHECK_QUEUE,
        _ => "it starts when the queue has room; if it never will, ask for less under [resources]",
    };
    Clue::queued(reason, Some(remedy))
}

/// A Job whose pods are refused says so only in events, but a dry run of its pod gives the same text.
async fn from_admission(client: &Client, jobs: &[&DescribedWorkload<'_>]) -> Vec<(String, Clue)> {
    let lacks_pods = |job: &&&DescribedWorkload<'_>| {
        let is_due = job.workload.has_pod_template()
            && !objects::is_suspended(job.job)
            && live_pods(job) < objects::pods_wanted(job.job);
        is_due && age_seconds(&job.job.metadata, client.now_millis()) >= SETTLING_SECONDS
    };
    let mut answers: HashMap<String, Option<Clue>> = HashMap::new();
    let mut clues = Vec::new();
    for job in jobs.iter().filter(lacks_pods) {
        let Some(template) = job.job.spec.as_ref().map(|spec| &spec.template) else { continue };
        let resources = template.spec.iter().flat_map(|spec| &spec.containers).map(|container| &container.resources);
        let shape = format!("{} {} {:?}", job.header.id, job.header.batch.number, resources.collect::<Vec<_>>());
        if !answers.contains_key(&shape) {
            let refusal = try_pod(client, name(&job.job.metadata), &serde_json::json!(template)).await.err();
            let clue =
                refusal.filter(|failure| failure.code() == Some(403) && !failure.lacks_rights()).map(|failure| {
                    let (why, remedy) = (failure.cause(), failure.remedy());
                    match failure.exceeds_quota() {
                        true => Clue::queued(why, Some(QUOTA_REMEDY)),
                        false => Clue::stuck(State::Queued, format!("the cluster refuses its pod: {why}"), remedy),
                    }
                });
            answers.insert(shape.clone(), clue);
        }
        // If a Job has pods, then whatever refuses our trial pod does not refuse the Job's own.
        let clue = answers[&shape].clone().filter(|clue| !clue.is_stuck() || live_pods(job) == 0);
        clues.extend(clue.map(|clue| (name(&job.job.metadata).to_owned(), clue)));
    }
    clues
}

fn live_pods(job: &DescribedWorkload<'_>) -> usize {
    job.pods.iter().filter(|pod| !objects::is_over(pod)).count()
}

/// A volume that cannot be mounted, or a network that cannot be set up, leaves a pod in `ContainerCreating`, with no message.
async fn from_events(client: &Client, jobs: &[&DescribedWorkload<'_>]) -> Vec<(String, Clue)> {
    let creating_for = |seconds: i64| {
        jobs.iter().flat_map(|job| &job.pods).filter(move |pod| {
            objects::runner_state(pod).is_some_and(|state| state.waiting.is_some())
                && objects::pod_condition(pod, "PodReadyToStartContainers", "True").is_none()
                && age_seconds(&pod.metadata, client.now_millis()) >= seconds
        })
    };
    if creating_for(SETTLING_SECONDS).next().is_none() {
        return Vec::new();
    }
    let list = async |selector: &str| {
        let request = Request::get(Resource::Events, "").with("fieldSelector", selector).once();
        client.list::<Event>(request).await.map(|(events, _)| events)
    };
    let events =
        tokio::try_join!(list("reason=FailedCreatePodSandBox"), list("reason=FailedMount"), list("reason=Pulling"));
    let Ok((sandboxes, mounts, pulls)) = events else {
        let clue = Clue::starting(
            "still pulling its image or mounting its volumes; only events tell which, and they cannot be read",
            Some("check that its volumes exist, or ask for the Role `sweep-extras`"),
        );
        return creating_for(SLOW_SECONDS).map(|pod| (name(&pod.metadata).to_owned(), clue.clone())).collect();
    };
    // What was missing may since have arrived, as a launch's own ConfigMaps do. A pull comes after all mounts.
    let pulling: HashSet<_> = pulls.into_iter().filter_map(|event| event.involved_object.name).collect();
    let creating: HashSet<_> = creating_for(SETTLING_SECONDS).map(|pod| name(&pod.metadata)).collect();
    let clue = |event: Event| {
        let pod = event.involved_object.name.filter(|pod| creating.contains(&**pod) && !pulling.contains(pod))?;
        let message = event.message.filter(|_| event.count.unwrap_or(1) >= 4)?;
        let clue = match message.contains("not found") {
            _ if event.reason.as_deref() != Some("FailedMount") => {
                Clue::starting(message, Some("its node keeps trying; if this lasts, tell whoever runs the cluster"))
            }
            true => Clue::stuck(
                State::Starting,
                format!("missing volume: {message}"),
                "create what is missing, or `sweep delete` the launch and correct it",
            ),
            false => Clue::starting(message, Some("it starts when the volume is ready; check [[mounts]]")),
        };
        Some((pod, clue))
    };
    mounts.into_iter().chain(sandboxes).filter_map(clue).collect()
}
