//! Metrics on a real cluster, where logs rotate, termination messages are short and pods go.

use serde_json::{Value, json};

use crate::cluster::{Cluster, has_condition};
use crate::support::{Sandbox, column, eventually};

fn sweep(script: &str, rest: &str) -> Cluster {
    Cluster::with(&format!(
        "name = 's'\ncommand = ['sh', '-c', '''i=$SWEEP_RUN_INDEX; {script}''']\nargs = 'none'\n{rest}"
    ))
}

#[track_caller]
fn rows(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.sweep(&[&["results", "-o", "json"], args].concat()).success().json()
}

fn losses(rows: &Value) -> Value {
    column(&column(rows, "metrics"), "loss")
}

fn await_completion(cluster: &Cluster) {
    eventually("the Job completes", || has_condition(&cluster.get("jobs")[0], "Complete"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_metric_outlives_twenty_megabytes_from_a_neighbour() {
    // The kubelet rotates only the log of a container that is running, so this one waits for it.
    let script = r#"cd "$SWEEP_RUN_DIR/.."
        if [ $i = 0 ]; then echo loss=0.25; echo loss=0.5; touch said; exit; fi
        until [ -e said ]; do sleep 0.1; done
        yes "$(printf %03000d 0)" | head -n 6700 ; touch /tmp/flooded
        until [ -e /tmp/rotated ]; do sleep 0.1; done"#;
    let cluster =
        sweep(script, "node_fraction = 0.5\ngrid.n = [0, 1]\nmetrics.loss = { goal = 'min', reduce = 'best' }");
    let id = cluster.apply(&[]);
    let in_pod = |script: &str| {
        let pod = cluster.get("pods").pop().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
        pod.is_some_and(|pod| cluster.kubectl(&["exec", &pod, "--", "sh", "-c", script]).code == 0)
    };
    eventually("the neighbour has printed", || in_pod("test -e /tmp/flooded"));
    eventually("the log has rotated", || !cluster.pod_logs().contains("[s-000]"));
    in_pod("touch /tmp/rotated");
    await_completion(&cluster);
    assert_eq!(losses(&rows(&cluster, &[&id])), json!([0.25, null]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_trial_on_this_machine_is_not_ranked_with_the_clusters_runs() {
    let cluster = sweep(
        "echo loss=${KUBERNETES_SERVICE_HOST:+1}$i",
        "node_fraction = 0.5\ngrid.n = [0, 1]\nmetrics.loss = 'min'",
    );
    let id = cluster.apply(&["--only", "n == 1", "--wait"]);
    cluster.apply(&["--target", "local", "--wait"]);
    let ranked = rows(&cluster, &["sweep.toml"]);
    assert_eq!((losses(&ranked), column(&ranked, "launch_id")), (json!([11.0, null]), json!([id, null])));
    assert_eq!(losses(&rows(&cluster, &["sweep.toml", "--target", "local"])), json!([0.0, 1.0]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_colleague_who_deletes_a_launch_keeps_its_results_without_the_cluster() {
    let cluster = sweep("echo loss=9; echo loss=$i", "node_fraction = 0.5\ngrid.lr = [0.1, 0.2]\nmetrics.loss = 'min'");
    let (id, colleague) = (cluster.apply(&[]), cluster.colleague());
    await_completion(&cluster);
    colleague.sweep(&["delete", &id]).success();
    std::fs::remove_file(colleague.path("../home/kubeconfig")).unwrap();
    let kept = rows(&colleague, &[&id, "--series"]);
    assert_eq!(column(&kept, "config"), json!([{ "lr": 0.1 }, { "lr": 0.2 }]));
    assert_eq!(losses(&kept), json!([0.0, 1.0]));
    assert_eq!(kept[1]["series"]["loss"]["values"], json!([9.0, 1.0]));
}

#[test]
#[ignore = "needs a cluster"]
fn in_a_full_termination_message_every_state_has_room_and_the_log_has_the_other_metrics() {
    let names = (0..8).map(|n| format!("a_metric_with_a_long_name_{n}")).collect::<Vec<_>>();
    let fields = names.iter().map(|name| format!(r#"\"{name}\": 0.123456789"#)).collect::<Vec<_>>().join(", ");
    let metrics: String = names.iter().map(|name| format!("{name} = 'max'\n")).collect();
    let script = format!(r#"echo "{{\"loss\": $i, {fields}}}" >"$SWEEP_METRICS_FILE""#);
    let cluster =
        sweep(&script, &format!("node_fraction = 0.05\ngrid.n = 'range(20)'\n[metrics]\nloss = 'min'\n{metrics}"));
    let id = cluster.apply(&[]);
    await_completion(&cluster);
    let pod = &cluster.get("pods")[0];
    let message = pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"].as_str().unwrap();
    assert_eq!((message.matches(" succeeded ").count(), message.matches(" loss=").count()), (20, 20), "{message}");
    assert!(!message.contains(&names[7]), "{message}");
    let metrics = column(&rows(&cluster, &[&id]), "metrics");
    assert_eq!(column(&metrics, &names[7]), json!(vec![0.123_456_789; 20]));
}
