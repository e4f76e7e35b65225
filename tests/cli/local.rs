//! The `local` target: how a launch starts, shares the machine and ends.

use rustix::process::Signal;
use serde_json::json;

use crate::scripted::{ID, scripted};
use crate::support::{Sandbox, assert_contains, eventually, signal};
use crate::terminal::on_terminal;

/// Fails if a run finds more than `$LIMIT` others at work, or one on its device.
const TAKES_A_PLACE: &str = r#"mkdir -p busy; mkdir "busy/${CUDA_VISIBLE_DEVICES-$SWEEP_RUN_ID}" || exit 8
set -- busy/*; [ $# -le $LIMIT ] || exit 9
await go; sleep 0.2; rmdir "busy/${CUDA_VISIBLE_DEVICES-$SWEEP_RUN_ID}""#;

fn apply_as(sandbox: &Sandbox, id: &str, sets: &[&str]) {
    let sets = sets.iter().flat_map(|set| ["--set", set]);
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", id].into_iter().chain(sets).collect::<Vec<_>>()).success();
}

#[test]
fn stdout_is_the_launch_id_alone() {
    let sandbox = scripted("echo hello", "");
    let output = sandbox.sweep(&["apply", "sweep.toml", "--follow"]).success().says("[t-000] hello\n");
    let listed = sandbox.sweep(&["list", "-o", "json"]).success().json();
    assert_eq!(output.stdout, format!("{}\n", listed[0]["launch_id"].as_str().unwrap()));
}

#[test]
fn a_timeout_stops_the_waiting_and_not_the_runs() {
    let sandbox = scripted("await go", "");
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", ID, "--timeout", "1s"]).exits(124);
    sandbox.sweep(&["wait", ID, "--for", "started"]).success();
    sandbox.sweep(&["wait", ID, "--timeout", "1s"]).exits(124).says("1 running");
    sandbox.write("go", "").sweep(&["wait", ID]).success();
}

#[test]
fn ctrl_c_under_wait_leaves_no_process() {
    let script = "await never & note child $!; note run $$; await never";
    let sandbox = scripted(script, "grid.x = [0, 1]\nsetup = ['echo $$ >runner', 'echo $PPID >supervisor']");
    let waiting = sandbox.spawn(&["apply", "sweep.toml", "--launch-id", ID, "--wait"]);
    sandbox.await_note("run");
    signal(&waiting, Signal::INT);
    sandbox.finish(waiting).exits(130).says("2 cancelled");
    ["run", "child", "runner", "supervisor"].into_iter().for_each(|process| sandbox.await_end_of(process));
}

#[test]
fn a_launch_outlives_its_terminal() {
    let sandbox = scripted("await go", "grid.x = [0, 1]");
    on_terminal(&sandbox, &["apply", "sweep.toml", "--launch-id", ID, "--yes"], "").success();
    sandbox.write("go", "").sweep(&["wait", ID]).success().says("2 succeeded");
}

#[test]
fn runs_start_at_the_project_root() {
    let sandbox = scripted("note here", "");
    sandbox.write(".git/HEAD", "").write("sweeps/a.toml", sandbox.read("sweep.toml"));
    sandbox.sweep(&["apply", "sweeps/a.toml", "--wait"]).success();
    assert!(sandbox.has("here"));
}

#[test]
fn one_container_runs_at_a_time_by_default() {
    let sandbox = scripted(TAKES_A_PLACE, "env.LIMIT = 1\ngrid.x = [0, 1]");
    sandbox.start().await_states(ID, json!(["running", "queued"]));
    sandbox.write("go", "").sweep(&["wait", ID]).success();
}

#[test]
fn max_parallel_holds_across_a_sweeps_launches() {
    let sandbox = scripted(TAKES_A_PLACE, "max_parallel = 2\nenv.LIMIT = 2\ngrid.x = [0]");
    sandbox.start().await_states(ID, json!(["running"]));
    apply_as(&sandbox, "more", &["grid.x=[0, 1, 2, 3]"]);
    sandbox.await_states("more", json!(["running", "queued", "queued"]));
    sandbox.write("go", "").sweep(&["wait", "more"]).success();
    sandbox.sweep(&["wait", ID]).success();
}

#[test]
fn no_two_containers_share_a_device_whatever_their_sweep() {
    let rest = "max_parallel = 4\nresources.gpu = 1\nenv.LIMIT = 2\ngrid.x = [0, 1, 2]";
    let sandbox = scripted(TAKES_A_PLACE, rest).env("CUDA_VISIBLE_DEVICES", "5,GPU-ab");
    sandbox.start().await_states(ID, json!(["running", "running", "queued"]));
    apply_as(&sandbox, "other", &["name=u"]);
    eventually("both devices are in use", || sandbox.has("busy/5") && sandbox.has("busy/GPU-ab"));
    assert_eq!(sandbox.of_runs("other", "state"), json!(["queued", "queued", "queued"]));
    sandbox.write("go", "").sweep(&["wait", "other"]).success();
    sandbox.sweep(&["wait", ID]).success();
}

#[test]
fn a_device_that_is_listed_twice_counts_once() {
    let sandbox = scripted("", "resources.gpu = 2").env("CUDA_VISIBLE_DEVICES", "4,4");
    sandbox.sweep(&["apply", "sweep.toml"]).exits(1).says("a container needs 2 GPUs, and this machine shows 1");
}

#[test]
fn the_sweep_can_choose_its_devices_but_not_ask_for_more() {
    let sandbox = scripted("echo $CUDA_VISIBLE_DEVICES", "resources.gpu = 2").env("CUDA_VISIBLE_DEVICES", "0");
    sandbox.apply_and_wait().exits(1).says("a container needs 2 GPUs, and this machine shows 1");
    sandbox.define("resources.gpu = 2\nenv.CUDA_VISIBLE_DEVICES = '2,3'").apply_and_wait().success();
    assert_eq!(sandbox.logs_of(&["0"]), "2,3\n");
}

#[test]
fn three_failures_under_follow_are_each_shown_as_they_happen() {
    let sandbox = scripted("await go$i; exit $((i + 1))", "node_fraction = '1/3'\ngrid.x = [0, 1, 2]");
    let mut follow = sandbox.program(env!("CARGO_BIN_EXE_sweep"));
    follow.args(["apply", "sweep.toml", "--follow"]).stderr(std::fs::File::create(sandbox.path("said")).unwrap());
    let following = follow.spawn().unwrap();
    for run in [2, 0, 1] {
        sandbox.write(&format!("go{run}"), "");
        let line = format!("t-00{run} failed (exit code {})", run + 1);
        eventually(&line, || sandbox.read("said").contains(&line));
    }
    sandbox.finish(following).exits(3);
    assert_eq!(sandbox.read("said").matches("failed (exit code").count(), 3);
}

#[test]
fn a_killed_runner_gives_unknown_and_takes_its_runs_with_it() {
    let rest = "max_parallel = 2\ngrid.x = [0, 1]\nsetup = 'export RUNNER=$$'";
    let sandbox = scripted("note runner$i $RUNNER; note run$i $$; await go", rest);
    sandbox.start().await_note("run0");
    sandbox.signal_noted("runner0", Signal::KILL);
    sandbox.await_states(ID, json!(["unknown", "running"]));
    sandbox.await_end_of("run0");
    sandbox.write("go", "").sweep(&["wait", ID]).exits(3).says("1 succeeded, 1 unknown");
}

#[test]
fn a_killed_supervisor_starts_no_more_and_hides_nothing() {
    let sandbox = scripted("note ready; await go", "grid.x = [0, 1]\nrefill = false\nsetup = 'echo $PPID >supervisor'");
    sandbox.start().await_note("ready");
    sandbox.signal_noted("supervisor", Signal::KILL);
    sandbox.write("go", "").sweep(&["wait", ID]).exits(3);
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "cancelled"]));
}

#[test]
fn a_runner_that_cannot_start_fails_its_runs() {
    let sandbox = scripted("", "");
    let sandbox = sandbox.env("PATH", "/nowhere");
    let said = sandbox.apply_and_wait().exits(3).stderr;
    assert_contains(&said, "cannot start `sh`");
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["failed"]));
}

#[test]
fn a_runner_leaves_the_runs_of_a_namesake_alone() {
    let sandbox = scripted("note ready; await go", "");
    sandbox.start().await_note("ready");
    // Another state directory may have a launch of the same id, made in the same millisecond.
    let plan = sandbox.read(&format!("../state/local/{ID}/round-0/0/plan")).replace("/bin/sh run.sh", "true");
    let on_a_cluster = ["apply", "sweep.toml", "--target=kubernetes", "--set=image=i", "--dry-run", "-o", "json"];
    let job = &sandbox.sweep(&on_a_cluster).success().json()["items"][0];
    let runner = job["spec"]["template"]["spec"]["containers"][0]["command"][2].as_str().unwrap().replace("$$", "$");
    let namesake =
        sandbox.program("sh").args(["-c", &runner, "sweep", "sweep_work=namesake; ", &plan]).spawn().unwrap();
    sandbox.finish(namesake).success();
    sandbox.write("go", "").sweep(&["wait", ID]).success();
}
