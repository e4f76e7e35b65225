//! Whether what admits pods before the scheduler sees them would ever let these through: Kueue, and a scheduling gate.

use std::collections::BTreeMap;

use http::Method;
use itertools::Itertools;
use serde_json::Value;

use super::room::{amounts, items, quantity, text};
use super::unknown::unknown;
use crate::planner::plan::Batch;
use crate::targets::finding::{Finding, Severity};
use crate::targets::kubernetes::client::{Client, Request, Resource};
use crate::targets::kubernetes::kueue;
use crate::targets::kubernetes::render::jobset::{IF_GATED, TOPOLOGY_GATE};

/// `samples` are Jobs or JobSets, and `pods` are the specs of their pods.
pub async fn diagnose(client: &Client, batch: &Batch, samples: &[Value], pods: &[&Value]) -> Vec<Finding> {
    let (quota, gate) = tokio::join!(of_cluster_queue(client, batch, samples), of_gate(client, pods));
    quota.into_iter().flatten().chain(gate).collect()
}

/// Returns `None` without a LocalQueue, of which another check tells.
async fn of_cluster_queue(client: &Client, batch: &Batch, samples: &[Value]) -> Option<Vec<Finding>> {
    let local = kueue::queue(client, &batch.plan.spec.kubernetes.queue.as_ref()?.0).await.ok()?;
    let name = local["spec"]["clusterQueue"].as_str()?;
    Some(match kueue::cluster_queue(client, name).await {
        Ok(queue) => {
            samples.iter().map(|sample| in_queue(sample, &queue)).unique_by(|found| found.detail.clone()).collect()
        }
        Err(failure) => vec![unknown("quota", &format!("the ClusterQueue `{name}`"), &failure)],
    })
}

/// Returns what Kueue must admit at once: one pod of a Job, or all the pods of a JobSet.
fn demand(sample: &Value) -> BTreeMap<&str, f64> {
    let mut sums = amounts(&sample["spec"]["template"]["spec"], "requests");
    for replicated in items(&sample["spec"]["replicatedJobs"]) {
        let job = &replicated["template"]["spec"];
        let pods = quantity(&replicated["replicas"]) * quantity(&job["parallelism"]);
        for (resource, amount) in amounts(&job["template"]["spec"], "requests") {
            *sums.entry(resource).or_default() += pods * amount;
        }
    }
    sums
}

/// Returns the most of a resource that any one flavor gives, with all that it may borrow. `None` if none covers it.
fn most_of(resource: &str, queue: &Value) -> Option<f64> {
    // The field's name differs between Kueue's versions.
    let has_cohort = ["cohortName", "cohort"].iter().any(|field| !text(&queue["spec"][field]).is_empty());
    let flavors = items(&queue["spec"]["resourceGroups"]).flat_map(|group| items(&group["flavors"]));
    let quotas = flavors.flat_map(|flavor| items(&flavor["resources"])).filter(|quota| quota["name"] == resource);
    let most = |quota: &Value| match &quota["borrowingLimit"] {
        Value::Null if has_cohort => f64::INFINITY,
        limit => quantity(&quota["nominalQuota"]) + quantity(limit),
    };
    quotas.map(most).reduce(f64::max)
}

fn in_queue(sample: &Value, queue: &Value) -> Finding {
    let (name, demand) = (text(&queue["metadata"]["name"]), demand(sample));
    let is_short =
        |(resource, wanted): &(&&str, &f64)| most_of(resource, queue).is_some_and(|most| **wanted > most + 1e-9);
    if let Some((resource, _)) = demand.iter().find(is_short) {
        return Severity::Problem
            .on("quota", format!("one container takes more {resource} than the ClusterQueue `{name}` can ever give"))
            .remedy("ask for less under [resources], or choose another `kubernetes.queue`");
    }
    match demand.keys().find(|resource| most_of(resource, queue).is_none()) {
        Some(resource) => Severity::Warning
            .on("quota", format!("the ClusterQueue `{name}` has no quota of {resource}"))
            .remedy("unless Kueue is set to ignore that resource, nothing is admitted; take it out of [resources]"),
        None => Severity::Fine.on("quota", format!("the ClusterQueue `{name}` can hold a container")),
    }
}

/// The add-on has no API of its own, so it is looked for by the usual name of its pod. It may go by another.
async fn of_gate(client: &Client, pods: &[&Value]) -> Option<Finding> {
    let mut gates = pods.iter().flat_map(|pod| items(&pod["schedulingGates"]));
    gates.find(|gate| text(&gate["name"]).starts_with(TOPOLOGY_GATE))?;
    let request = Request::new(Method::GET, Resource::Pods, "").in_namespace("kube-system").only_metadata();
    let is_add_on = |pod: &Value| text(&pod["metadata"]["name"]).contains("topology-scheduler");
    let why = match client.list::<Value>(request).await {
        Ok((pods, _)) if pods.iter().any(is_add_on) => {
            return Some(Severity::Fine.on("topology", "GKE's topology add-on is installed"));
        }
        Ok(_) => "kube-system has no `topology-scheduler`",
        Err(_) => "you cannot see whether kube-system has a `topology-scheduler`",
    };
    Some(Severity::Warning.on("topology", format!("the pods wait at a scheduling gate, and {why}")).remedy(IF_GATED))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cluster_queue_must_hold_all_of_a_set_in_one_flavor() {
        let pod = json!({ "spec": { "containers": [{ "resources": { "limits": { "gpu": "8" } } }] } });
        let job = json!({ "spec": { "parallelism": 2, "template": pod } });
        let set = json!({ "spec": { "replicatedJobs": [{ "replicas": 1, "template": job }] } });
        let judge = |sample: &Value, quota: Value, cohort: &str| {
            let flavors = json!([{ "resources": [quota] }, { "resources": [quota] }]);
            in_queue(sample, &json!({ "spec": { "cohortName": cohort, "resourceGroups": [{ "flavors": flavors }] } }))
        };
        let (eight, other) = (json!({ "name": "gpu", "nominalQuota": "8" }), json!({ "name": "cpu" }));
        let borrowing = json!({ "name": "gpu", "nominalQuota": 8, "borrowingLimit": "4" });
        assert!(judge(&job, eight.clone(), "").severity == Severity::Fine);
        assert!(judge(&set, eight.clone(), "").severity == Severity::Problem);
        assert!(judge(&set, eight, "lab").severity == Severity::Fine);
        assert!(judge(&set, borrowing, "lab").severity == Severity::Problem);
        assert!(judge(&job, other, "").severity == Severity::Warning);
    }
}
