//! `sweep doctor` finds each thing that a real cluster lacks.

use serde_json::Value;

use crate::cluster::Cluster;
use crate::controllers::install_kueue_crd;
use crate::relay::{Fault, Relay};
use crate::support::{Output, assert_contains, eventually};

/// Each finding that is not `ok`, as `check: result`.
fn misses(output: &Output) -> Vec<String> {
    let findings: Vec<Value> = serde_json::from_value(output.json()).unwrap();
    let misses = findings.iter().filter(|finding| finding["result"] != "ok");
    let line = |finding: &Value| {
        assert!(finding["result"] == "unknown" || finding["remedies"][0].is_string(), "no remedy in {finding}");
        format!("{}: {}", finding["check"].as_str().unwrap(), finding["result"].as_str().unwrap())
    };
    misses.map(line).collect()
}

fn doctor(cluster: &Cluster, sets: &[&str]) -> Output {
    let sets = sets.iter().flat_map(|set| ["--set", set]);
    cluster.sweep(&["doctor", "sweep.toml", "-o", "json"].into_iter().chain(sets).collect::<Vec<_>>())
}

#[test]
#[ignore = "needs a cluster"]
fn each_miss_is_found_with_a_remedy_and_nothing_is_made() {
    let cluster = Cluster::with("command = 'true'\ngrid.n = [1, 2]");
    assert_eq!(misses(&doctor(&cluster, &[]).success()), [""; 0]);
    cluster.kubectl(&["create", "secret", "generic", "team", "--from-literal=k=theirs"]).success();
    for (set, miss) in [
        ("secrets.A={secret='team',key='kk'}", "secret"),
        ("kubernetes.namespace=nope", "namespace"),
        ("kubernetes.service_account=nope", "account"),
        ("kubernetes.priority=nope", "priority"),
        ("kubernetes.image_pull_secrets=['nope']", "secret"),
        ("secrets.A.secret=nope", "secret"),
        ("secrets.A.env=NOPE", "secret"),
        ("mounts=[{pvc='nope',path='/data'}]", "volume"),
        ("resources.gpu=512", "nodes"),
        ("resources.accelerator=h100", "nodes"),
        ("kubernetes.patch.spec.sspend=true", "launch"),
        ("kubernetes.context=nope", "destination"),
    ] {
        assert_eq!(misses(&doctor(&cluster, &[set]).exits(1)), [format!("{miss}: problem")], "{set}");
    }
    assert_contains(&doctor(&cluster, &["resources.memory=900T"]).stdout, "1 with only ");
    cluster.assert_nothing_is_left();
}

/// Other tests install Kueue's CRDs for the whole cluster, so the relay hides them.
#[test]
#[ignore = "needs a cluster"]
fn a_queue_on_a_cluster_that_lacks_kueue_is_a_missing_crd() {
    let cluster = Cluster::with("command = 'true'\nkubernetes.queue = 'nope'");
    let _relay = Relay::start(&cluster, |request| match request.path.contains("/apis/kueue.x-k8s.io") {
        true => Fault::Refuse(404, "NotFound"),
        false => Fault::None,
    });
    assert_eq!(misses(&doctor(&cluster, &[]).exits(1)), ["CRD: problem"]);
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_queue_that_kueue_lacks_is_a_missing_queue_with_outside_data() {
    let cluster = Cluster::with("command = 'true'\nkubernetes.queue = 'nope'");
    install_kueue_crd(&cluster, "localqueues");
    assert_eq!(misses(&doctor(&cluster, &[]).exits(1)), ["queue: problem"]);
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_quota_is_held_against_one_container_and_against_all_jobs() {
    let cluster = Cluster::with("command = 'true'\ngrid.n = [1, 2]\nresources.cpu = 0.1");
    cluster.kubectl(&["create", "quota", "q", "--hard", "requests.cpu=200m,count/jobs.batch=2"]).success();
    eventually("the quota is counted", || doctor(&cluster, &[]).code == 0);
    assert_eq!(misses(&doctor(&cluster, &["resources.cpu=0.3"]).exits(1)), ["quota: problem"]);
    assert_eq!(misses(&doctor(&cluster, &["grid.n=[1,2,3]"]).exits(1)), ["quota: warning", "quota: problem"]);
}

#[test]
#[ignore = "needs a cluster"]
fn with_few_rights_what_cannot_be_seen_is_unknown() {
    let cluster = Cluster::with("command = 'true'");
    cluster.use_member(&[]);
    assert_contains(&doctor(&cluster, &[]).exits(1).stdout, "you may not create, get, list, watch, patch, delete jobs");
    cluster.use_member(&["sweep"]);
    let expected = ["rights: warning", "rights: warning", "namespace: unknown", "quota: unknown", "nodes: unknown"];
    assert_eq!(misses(&doctor(&cluster, &[]).success()), expected);
    assert_contains(&doctor(&cluster, &["code.from=snapshot"]).exits(1).stdout, "delete configmaps\"");
}
