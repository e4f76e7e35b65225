//! Containers that have not started: why, what helps, and whether `wait` gives up.

use serde_json::json;

use crate::cluster::{Cluster, SUSPENDED};
use crate::gates::{begin_wait, on_both_layouts, poll, sweep_of};
use crate::support::assert_contains;

on_both_layouts!(a_pod_quota_is_named_and_waited_out, an_image_without_a_shell_fails_its_runs);

const POD: &str = "kubernetes.patch.spec.template.spec";

/// Applies the file as a sweep of its own, named like the launch.
fn launch(cluster: &Cluster, id: &str, sets: &[&str]) {
    let name = format!("name={id}");
    let sets = sets.iter().copied().chain([name.as_str()]).flat_map(|set| ["--set", set]);
    cluster.apply(&["--launch-id", id].into_iter().chain(sets).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs a cluster"]
fn wait_gives_up_only_on_what_cannot_start() {
    let cluster = sweep_of("jobs", 1, "true", "");
    let secret = format!("{POD}.containers=[{{ name = 'runs', envFrom = [{{ secretRef.name = 'absent' }}] }}]");
    let volume = format!("{POD}.volumes=[{{ name = 'extra', configMap.name = 'absent' }}]");
    let mount =
        format!("{POD}.containers=[{{ name = 'runs', volumeMounts = [{{ name = 'extra', mountPath = '/x' }}] }}]");
    let image = "image=registry.invalid/x";
    let hopeless: [(&str, &[&str], _, _, _); 5] = [
        ("image", &[image], "starting", "registry.invalid/x", "check `image`"),
        ("indexed", &[image, "kubernetes.layout=indexed"], "starting", "registry.invalid/x", "check `image`"),
        ("secret", &[&secret], "starting", "secret \"absent\" not found", "create what is missing"),
        ("map", &[&volume, &mount], "starting", "configmap \"absent\" not found", "create what is missing"),
        ("claim", &["mounts=[{ pvc = 'absent', path = '/x' }]"], "queued", "\"absent\" not found", "create the claim"),
    ];
    let patient: [(&str, &[&str], _); 2] = [
        ("large", &["resources.gpu=1000"], "Insufficient nvidia.com/gpu"),
        ("held", &["kubernetes.patch.spec.suspend=true"], "its Job is suspended"),
    ];
    let wait_for = |id, sets| {
        launch(&cluster, id, sets);
        cluster.spawn(&["wait", id, "--timeout", "3m"])
    };
    // These start first, and so have had longer than it takes to give up on the others.
    let going_on = patient.map(|(id, sets, _)| wait_for(id, sets));
    let giving_up = hopeless.map(|(id, sets, ..)| wait_for(id, sets));

    for ((id, _, state, reason, remedy), wait) in hopeless.into_iter().zip(giving_up) {
        cluster.finish(wait).exits(1).says("cannot start").says(reason).says(remedy);
        let run = cluster.await_reason(id, 0, reason);
        assert_eq!(run["state"], state);
        assert_contains(run["remedy"].as_str().unwrap(), remedy);
    }
    for ((id, _, reason), mut wait) in patient.into_iter().zip(going_on) {
        assert_eq!(cluster.await_reason(id, 0, reason)["state"], "queued");
        assert_eq!(wait.try_wait().unwrap(), None);
        cluster.sweep(&["cancel", id]).success();
        cluster.finish(wait).exits(3).says("1 cancelled");
    }
    cluster.use_member(&["sweep"]);
    cluster.await_reason("map", 0, "mounting its volumes");
}

fn a_pod_quota_is_named_and_waited_out(layout: &str) {
    let cluster = sweep_of(layout, 2, "gate", "");
    cluster.kubectl(&["create", "quota", "few", "--hard=pods=1"]).success();
    let counted = ["get", "quota", "few", "-o", "jsonpath={.status.used.pods}"];
    poll("the quota holds", || cluster.kubectl(&counted).stdout == "0");
    let id = cluster.apply(&["--set=max_parallel=2"]);
    let wait = begin_wait(&cluster, &id);
    cluster.running_pods();
    let late = usize::from(cluster.field(&id, "state")[0] == "running");
    let run = cluster.await_reason(&id, late, "exceeded quota: few");
    assert_eq!(run["state"], "queued");
    assert_contains(run["remedy"].as_str().unwrap(), "quota");
    cluster.kubectl(&["delete", "quota", "few"]).success();
    // A change makes the Job controller try again without its backoff.
    cluster.patch_jobs(&json!({ "spec": { "activeDeadlineSeconds": 1000 } }));
    cluster.sweep(&["wait", &id, "--for", "started"]).success();
    (0..2).for_each(|run| cluster.open(run, 0));
    cluster.finish(wait).success();
}

fn an_image_without_a_shell_fails_its_runs(layout: &str) {
    let hide = format!(
        "node_fraction = 0.5\n{POD}.volumes = [{{ name = 'empty', emptyDir = {{}} }}]\n\
         {POD}.containers = [{{ name = 'runs', volumeMounts = [{{ name = 'empty', mountPath = '/bin' }}] }}]"
    );
    let cluster = sweep_of(layout, 2, "true", &hide);
    cluster.sweep(&["apply", "sweep.toml", "--wait"]).exits(3).says("could not start").says("needs a POSIX shell");
    assert_eq!(cluster.field("last", "state"), json!(["failed", "failed"]));
}

/// There is no Kueue controller, so this writes the Workload that it would, against the real CRD.
#[test]
#[ignore = "needs a cluster"]
fn kueue_says_why_a_job_is_queued_by_stand_in_with_outside_data() {
    let cluster = sweep_of("jobs", 1, "true", &format!("kubernetes.queue = 'team'\n{SUSPENDED}"));
    crate::controllers::install_kueue_crd(&cluster, "workloads");
    let id = cluster.apply(&[]);
    cluster.await_reason(&id, 0, "its Job is suspended");

    let pod_set = json!({ "name": "main", "count": 1, "template": { "spec": { "containers": [{ "name": "runs" }] } } });
    let workload = json!({
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": { "name": "w", "labels": { "kueue.x-k8s.io/job-uid": cluster.get("jobs")[0]["metadata"]["uid"] } },
        "spec": { "queueName": "team", "podSets": [pod_set] },
    });
    poll("Workloads are served", || cluster.feed(&["create", "-f", "-"], &workload.to_string()).code == 0);
    cluster.await_reason(&id, 0, "queued in Kueue: not yet considered");
    for (reason, message, remedy) in [
        ("Pending", "insufficient quota for nvidia.com/gpu", "when the queue has room"),
        ("Inadmissible", "LocalQueue team doesn't exist", "check `kubernetes.queue`"),
    ] {
        let condition = json!({
            "type": "QuotaReserved", "status": "False", "reason": reason, "message": message,
            "lastTransitionTime": "2030-01-01T00:00:00Z",
        });
        let status = json!({ "status": { "conditions": [condition] } }).to_string();
        cluster.kubectl(&["patch", "workload", "w", "--subresource=status", "--type=merge", "-p", &status]).success();
        let run = cluster.await_reason(&id, 0, &format!("queued in Kueue: {message}"));
        assert_eq!(run["state"], "queued");
        assert_contains(run["remedy"].as_str().unwrap(), remedy);
    }
    cluster.sweep(&["wait", &id, "--timeout", "1s"]).exits(124).says("queued in Kueue");
    cluster.use_member(&["sweep"]);
    cluster.await_reason(&id, 0, "its Job is suspended");
}
