//! Steering from a Job in the cluster, with the Role that the manual gives.

use std::sync::LazyLock;

use serde_json::json;

use crate::cluster::{Cluster, from_the_manual, has_condition, setting};
use crate::gates::poll;
use crate::scripted::ID;
use crate::steered::search;
use crate::support::{REPOSITORY, Sandbox, assert_contains, column};

static IMAGE: LazyLock<String> = LazyLock::new(|| {
    std::env::var("SWEEP_TEST_STEER_IMAGE").unwrap_or_else(|_| {
        let sandbox = Sandbox::new();
        let mut add = sandbox.program(&format!("{REPOSITORY}/tests/cluster"));
        add.args(["add-sweep", &setting("SWEEP_TEST_CLUSTER"), env!("CARGO_BIN_EXE_sweep")]);
        sandbox.finish(add.spawn().unwrap()).success();
        "localhost/sweep:test".to_owned()
    })
});

/// Only with the node's network does a pod of the test cluster reach its API server.
fn steered_in_cluster(script: &str, more: &str) -> Cluster {
    search(script, &format!("steer.image = '{}'\ncontainer.host_network = true\nmax_parallel = 1\n{more}", *IMAGE))
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_steers_a_search_to_its_end_with_the_client_gone() {
    let script = r#"trap 'exit 0' TERM; [ "$KEY" = ada ] || exit 7
        if [ $i -lt 3 ]; then seq 9 | sed "s/.*/step=& loss=-$i/"; else seq 3 | sed "s/.*/step=& loss=$i/"; sleep 170 & wait; fi"#;
    let more =
        "sampler = 'bayes'\nbudget = 5\nsamples = 5\nearly_stop = { steps = 9, after = 3 }\nsecrets.KEY.env = 'USER'";
    let cluster = steered_in_cluster(script, more);
    assert_contains(
        &cluster.sweep(&["apply", "sweep.toml", "--dry-run"]).success().stdout,
        "serviceAccountName: sweep-steer",
    );
    cluster.sweep(&["apply", "sweep.toml"]).exits(1).says("there is no service account `sweep-steer`");
    cluster.assert_nothing_is_left();

    cluster.feed(&["apply", "-f", "-"], &from_the_manual("kind: ServiceAccount")).success();
    cluster.use_member(&["sweep", "sweep-extras", "sweep-secrets"]);
    cluster.start();
    assert!(!cluster.has("../state/steering"), "a process on this machine has steered");
    let colleague = cluster.colleague();
    std::fs::remove_dir_all(cluster.path("../state")).unwrap();
    std::fs::remove_file(cluster.path("../home/kubeconfig")).unwrap();

    let steerer =
        || cluster.get("jobs").into_iter().find(|job| job["metadata"]["name"] == format!("s-{ID}-steerer")).unwrap();
    poll("the steering Job has ended", || {
        has_condition(&steerer(), "Complete") || steerer()["status"]["failed"].is_number()
    });
    assert!(steerer()["status"]["failed"].is_null(), "{}", cluster.pod_logs());
    poll("every pod has ended", || !cluster.has_live_pods());
    let status = colleague.sweep(&["status", ID, "-o", "json"]).success().json();
    assert_eq!(column(&status["runs"], "state"), json!(["succeeded", "succeeded", "succeeded", "pruned", "pruned"]));
    assert_eq!([&status["state"], &status["steering"]["state"]], ["succeeded", "finished"]);
    colleague.sweep(&["delete", ID]).success();
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn status_says_why_the_job_does_not_steer() {
    let cluster = steered_in_cluster("echo loss=1", &format!("budget = 2\n{}", crate::cluster::SUSPENDED));
    cluster.kubectl(&["create", "serviceaccount", "sweep-steer"]).success();
    let without_rights = cluster.apply(&[]);
    let without_image = cluster.apply(&["--set=name=other", "--set=steer.image=localhost/missing:test"]);
    for (id, words) in
        [(&without_rights, ["has failed", "lack rights"]), (&without_image, ["cannot start", "localhost/missing"])]
    {
        poll(&format!("status says {words:?}"), || {
            let said = cluster.sweep(&["status", id]).success();
            let said = said.stdout + &said.stderr;
            said.contains(&format!("the steering Job {}", words[0])) && said.contains(words[1])
        });
    }
    cluster.sweep(&["delete", &without_rights, &without_image]).success();
    cluster.assert_nothing_is_left();
}
