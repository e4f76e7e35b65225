//! The runai target in both forms, with a stand-in for its controller and its scheduler.

use serde_json::{Value, json};

use crate::cluster::{Cluster, busybox_image};
use crate::controllers::Controller;
use crate::gates::{begin_wait, both_ways, poll, sweep_of};
use crate::pty::piped;
use crate::relay::{Fault, Relay};
use crate::support::{assert_contains, column};

both_ways!(
    jobs, workloads:
    packed_runs_get_their_code_identity_and_secrets,
    a_preempted_run_starts_again_and_a_cancel_keeps_its_log
);

fn sweep(runs: usize, script: &str, more: &str) -> (Controller, Cluster) {
    let cluster = sweep_of("jobs", runs, script, &format!("target = 'runai'\n{more}"));
    (Controller::runai(&cluster), cluster)
}

fn packed_runs_get_their_code_identity_and_secrets(form: &str) {
    let more = format!(
        r#"runai = {{ form = '{form}', project = 'lab' }}
node_fraction = 0.5
code.from = 'snapshot'
identity = {{ user = 'ada', uid = 1234, gid = 77 }}
secrets.TOKEN.file = '../home/token'
env.ODD = """SECRET:$(HOME) $$ 'a' "b" \\"""
"#
    );
    let script = r#"touch ~/x "$SWEEP_RUN_DIR/x" && echo "$(cat note) $(id -u):$(id -g) $USER $TOKEN $ODD"; exit $i"#;
    let (_controller, cluster) = sweep(2, script, &more);
    cluster.write("note", "sent").write("../home/token", "a-long-secret");
    let apply = ["apply", "sweep.toml", "-n", &cluster.namespace, "--launch-id", "a"];
    cluster.sweep(&apply).success().says("runai describe job s-a-0");
    cluster.sweep(&["wait", "a", "--timeout", "3m"]).exits(3);
    assert_eq!(cluster.get("pods")[0]["spec"]["schedulerName"], "runai-scheduler");

    let colleague = cluster.colleague();
    let status = colleague.sweep(&["status", "a", "-o", "json"]).success().json();
    assert_eq!(column(&status["runs"], "state"), json!(["succeeded", "failed"]));
    let log = colleague.sweep(&["logs", "a", "0"]).success().stdout;
    assert_eq!(log, "sent 1234:77 ada [secret] SECRET:$(HOME) $$ 'a' \"b\" \\\n");
    let kind = if form == "jobs" { "Job" } else { "TrainingWorkload" };
    assert_eq!(cluster.get("secrets")[0]["metadata"]["ownerReferences"][0]["kind"], kind);
    cluster
        .colleague()
        .sweep(&["delete", "a"])
        .success()
        .says(&format!(": 1 {kind}, {}", if kind == "Job" { "2 ConfigMaps" } else { "1 ConfigMap" }));
    assert_eq!(cluster.get("trainingworkloads"), Vec::<Value>::new());
    cluster.assert_nothing_is_left();
}

fn a_preempted_run_starts_again_and_a_cancel_keeps_its_log(form: &str) {
    let script = "trap 'echo saved; exit 0' TERM; echo begun; gate";
    let (_controller, cluster) = sweep(2, script, &format!("runai.form = '{form}'\nnode_fraction = 0.5"));
    let id = cluster.apply(&[]);
    let await_start = || poll("both runs have begun", || cluster.pod_logs().matches("] begun").count() == 2);
    await_start();
    let wait = begin_wait(&cluster, &id);
    cluster.kubectl(&["delete", "pod", &cluster.running_pods()[0]]).success();
    await_start();

    cluster.sweep(&["cancel", &id, "0"]).success();
    cluster.await_states(&id, &["cancelled", "running"]);
    cluster.sweep(&["cancel", &id]).success().says("2 cancelled");
    cluster.finish(wait).exits(3).says("2 cancelled");
    assert_eq!(cluster.logs(&[&id]).matches("] saved").count(), 2);
}

#[test]
#[ignore = "needs a cluster"]
fn workloads_are_chosen_where_they_are_served_and_can_honour_the_file() {
    let (_controller, cluster) = sweep(2, "true", "runai.node_type = 'none'\nnode_fraction = 0.5");
    let launch = |name: &str, more: &[&str]| cluster.apply(&[&["--set", &format!("name={name}")], more].concat());
    let counts = || ["trainingworkloads", "jobs"].map(|kind| cluster.get(kind).len());
    let id = launch("a", &[]);
    assert_eq!(counts(), [1, 0]);
    launch("b", &["--set", "kubernetes.ttl=1d"]);
    assert_eq!(counts(), [1, 1]);

    cluster.await_reason(&id, 0, "waiting for the scheduler");
    cluster.sweep(&["cancel", &id, "0"]).exits(1).says("only some of the runs");
    assert_eq!(cluster.field(&id, "state"), json!(["queued", "queued"]));
    cluster.sweep(&["cancel", &id]).success().says("2 cancelled");
    assert_eq!(cluster.get("trainingworkloads")[0]["spec"]["active"]["value"], false);

    let _relay = Relay::start(&cluster, |request| match request.path.contains("/run.ai/") {
        true => Fault::Refuse(404, "NotFound"),
        false => Fault::None,
    });
    launch("c", &[]);
    assert_eq!(counts(), [1, 2]);
    let forced = cluster.sweep(&["apply", "sweep.toml", "--set", "runai.form=workloads"]);
    forced.exits(1).says("it has no TrainingWorkloads").says("runai.form = \"jobs\"");
}

#[test]
#[ignore = "needs a cluster"]
fn an_interactive_workload_that_is_started_again_does_not_repeat_its_run() {
    let (_controller, cluster) =
        sweep(1, "echo x >>\"$SWEEP_RUN_DIR/x\"; exit $(wc -l <\"$SWEEP_RUN_DIR/x\")", "interactive = true");
    let id = cluster.apply(&[]);
    cluster.sweep(&["wait", &id, "--timeout", "3m"]).exits(3);
    poll("it has been started again", || {
        let container = &cluster.get("pods")[0]["status"]["containerStatuses"][0];
        container["restartCount"].as_u64() > Some(0) && container["state"]["running"].is_null()
    });
    let status = cluster.colleague().sweep(&["status", &id, "-o", "json"]).success().json();
    assert_eq!(column(&status["runs"], "exit_code"), json!([1]), "{status}");
    let shown = cluster.sweep(&["status", &id]).success();
    assert_contains(&(shown.stdout + &shown.stderr), "keeps its node");
    cluster.sweep(&["delete", &id]).success().says("1 InteractiveWorkload");
}

#[test]
#[ignore = "needs a cluster"]
fn the_server_takes_a_workload_with_every_setting() {
    let more = r#"runai = { node_type = 'G10', node_pools = ['a', 'b'], gpu_fraction = 0.5, service_type = 'NodePort', preemptible = true }
resources = { gpu = 1, cpu = 2, cpu_limit = 4, memory = '4G' }
container = { keep_entrypoint = true, pull = 'always', host_ipc = true, host_network = true, ports = [8888] }
identity = { user = 'ada', uid = 1, gid = 2, groups = [3, 4], folder = '/scratch/ada' }
mounts = [{ pvc = 'scratch', path = '/scratch' }]
kubernetes.image_pull_secrets = 'registry'
annotations.note = 'a'"#;
    let (_controller, cluster) = sweep(1, "true", more);
    for interactive in ["interactive=false", "interactive=true"] {
        cluster.sweep(&["apply", "sweep.toml", "--dry-run=server", "--set", interactive]).success();
    }
    let refusal = cluster.sweep(&["apply", "sweep.toml", "--set", "runai.patch.spec.tyy.value=true"]).exits(1);
    assert_contains(&refusal.stderr, "spec.tyy");
}

#[test]
#[ignore = "needs a cluster"]
fn a_shell_is_an_interactive_workload_also_where_jobs_are_forbidden() {
    let cluster = Cluster::with("");
    let _controller = Controller::runai(&cluster);
    cluster.write(
        "../home/.config/sweep/config.toml",
        format!("target = 'runai'\nimage = '{}'\nenv.A = '$a'", busybox_image()),
    );
    let role = ["create", "role", "workloads", "--verb=*", "--resource=pods,pods/log,pods/exec,configmaps"];
    cluster
        .kubectl(&[&role[..], &["--resource=trainingworkloads.run.ai,interactiveworkloads.run.ai"]].concat())
        .success();
    cluster.kubectl(&["create", "rolebinding", "workloads", "--role=workloads", "--user=member"]).success();
    cluster.use_member(&[]);
    poll("the rights hold", || cluster.kubectl(&["auth", "can-i", "list", "pods", "--as", "member"]).code == 0);

    let shell = piped(&cluster, &["shell", "--yes", "--launch-id", "mine"], "echo $A; exit 5").exits(5);
    assert_eq!((shell.stdout.as_str(), cluster.get("interactiveworkloads").len()), ("$a\n", 1));
    let listed = cluster.colleague().sweep(&["list", "-n", &cluster.namespace, "-o", "json"]).success().json();
    assert_eq!(column(&listed, "launch_id"), json!(["mine"]));
    cluster.colleague().sweep(&["delete", "mine"]).success().says("1 InteractiveWorkload");
    cluster.assert_nothing_is_left();
}
