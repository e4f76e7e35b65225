//! What the JobSet controller does, in its order: clean up, apply the failure and success policies, make Jobs.
//! The cluster has no DNS, so there is no Service.

use serde_json::{Value, json};

use super::{install_outside, is_owned_by, owned_by};
use crate::api::{Api, JOBS, JOBSETS, items};
use crate::cluster::{Cluster, has_condition};
use crate::gates::name_of;

pub fn install_crd(cluster: &Cluster) {
    install_outside(cluster, JOBSETS, "jobset.x-k8s.io_jobsets.yaml");
}

pub(super) fn reconcile(api: &Api) {
    let (sets, jobs) = (api.list(JOBSETS), api.list(JOBS));
    for set in &sets {
        reconcile_one(api, set, jobs.iter().filter(|job| is_owned_by(job, set)).collect());
    }
}

fn mark<'a>(job: &'a Value, key: &str) -> &'a Value {
    &job["metadata"]["labels"][format!("jobset.sigs.k8s.io/{key}")]
}

fn reconcile_one(api: &Api, set: &Value, jobs: Vec<&Value>) {
    let (spec, restarts) = (&set["spec"], set["status"]["restarts"].as_u64().unwrap_or(0));
    let (current, previous): (Vec<&Value>, Vec<&Value>) =
        jobs.iter().partition(|job| mark(job, "restart-attempt").as_str() == Some(&restarts.to_string()));
    let active = current.iter().filter(|job| !has_condition(job, "Complete") && !has_condition(job, "Failed"));
    if has_condition(set, "Completed") || has_condition(set, "Failed") {
        return active.for_each(|job| api.delete(JOBS, &name_of(job)));
    }
    previous.iter().for_each(|job| api.delete(JOBS, &name_of(job)));

    let update = |status: Value| api.patch(JOBSETS, &format!("{}/status", name_of(set)), &json!({ "status": status }));
    if let Some(failed) = current.iter().find(|job| has_condition(job, "Failed")) {
        return update(after_failure(set, failed, restarts));
    }
    let targets = items(&spec["successPolicy"]["targetReplicatedJobs"]);
    let counts = |name: &Value| targets.is_empty() || targets.contains(name);
    let wanted = items(&spec["replicatedJobs"]).iter().filter(|job| counts(&job["name"]));
    let complete =
        current.iter().filter(|job| has_condition(job, "Complete") && counts(mark(job, "replicatedjob-name")));
    if complete.count() as u64 == wanted.map(|job| job["replicas"].as_u64().unwrap()).sum::<u64>() {
        return update(ending("Completed", "AllJobsCompleted", "jobset completed successfully"));
    }

    for replicated in items(&spec["replicatedJobs"]) {
        let wanted = (0..replicated["replicas"].as_u64().unwrap()).map(|index| child(set, replicated, index, restarts));
        for job in wanted.filter(|job| jobs.iter().all(|there| name_of(there) != name_of(job))) {
            api.create(JOBS, &job);
        }
    }
    let is_suspended = spec["suspend"] == true;
    for job in active.filter(|job| job["spec"]["suspend"] != is_suspended) {
        api.patch(JOBS, &name_of(job), &json!({ "spec": { "suspend": is_suspended } }));
    }
}

fn ending(kind: &str, reason: &str, message: &str) -> Value {
    let condition = json!({
        "type": kind, "status": "True", "reason": reason, "message": message, "lastTransitionTime": "2030-01-01T00:00:00Z",
    });
    json!({ "terminalState": kind, "conditions": [condition] })
}

fn after_failure(set: &Value, job: &Value, restarts: u64) -> Value {
    let policy = &set["spec"]["failurePolicy"];
    let failure = items(&job["status"]["conditions"]).iter().find(|condition| condition["type"] == "Failed").unwrap();
    let rule =
        items(&policy["rules"]).iter().find(|rule| items(&rule["onJobFailureReasons"]).contains(&failure["reason"]));
    let counted = set["status"]["restartsCountTowardsMax"].as_u64().unwrap_or(0);
    let fail = |reason| ending("Failed", reason, &format!("jobset failed (first failed job: {})", name_of(job)));
    match rule.map_or("RestartJobSet", |rule| rule["action"].as_str().unwrap()) {
        _ if policy.is_null() => fail("FailedJobs"),
        "FailJobSet" => fail("FailJobSetFailurePolicyAction"),
        "RestartJobSetAndIgnoreMaxRestarts" => json!({ "restarts": restarts + 1 }),
        _ if counted >= policy["maxRestarts"].as_u64().unwrap_or(0) => fail("ReachedMaxRestarts"),
        _ => json!({ "restarts": restarts + 1, "restartsCountTowardsMax": counted + 1 }),
    }
}

fn child(set: &Value, replicated: &Value, index: u64, restarts: u64) -> Value {
    let (mut job, own) = (replicated["template"].clone(), replicated["name"].as_str().unwrap());
    let name = format!("{}-{own}-{index}", name_of(set));
    // The webhook's rule: a pod's name, with its index and five random letters, must be a DNS label.
    let longest = format!("{name}-{}-abcde", job["spec"]["completions"].as_u64().unwrap() - 1);
    assert!(longest.len() <= 63 && longest.starts_with(|c: char| c.is_ascii_lowercase()), "{longest}");
    for (key, value) in [
        ("jobset-name", name_of(set)),
        ("jobset-uid", set["metadata"]["uid"].as_str().unwrap().to_owned()),
        ("replicatedjob-name", own.to_owned()),
        ("job-index", index.to_string()),
        ("restart-attempt", restarts.to_string()),
    ] {
        for field in ["labels", "annotations"] {
            let key = format!("jobset.sigs.k8s.io/{key}");
            job["metadata"][field][&key] = value.as_str().into();
            job["spec"]["template"]["metadata"][field][&key] = value.as_str().into();
        }
    }
    job["metadata"]["name"] = name.into();
    job["metadata"]["ownerReferences"] = owned_by(set);
    job["spec"]["template"]["spec"]["subdomain"] = name_of(set).into();
    job["spec"]["suspend"] = (set["spec"]["suspend"] == true).into();
    job
}
