//! Preemption, a node's failure and the time limit: runs may save, and only unfinished ones start again.

use serde_json::json;

use super::Slurm;
use crate::scripted::ID;
use crate::support::assert_contains;

/// Run 0 succeeds at once. Run 1 goes on until it is told to stop, and succeeds if it finds what it saved then.
/// Without cgroups Slurm signals each process itself, so the run may lose its `sleep` first, and gets TERM twice.
const RESUMES: &str = r#"mark started; echo start; [ $i = 1 ] && [ ! -e "$SWEEP_RUN_DIR/saved" ] || exit 0
    trap 'mark usr1' USR1; trap 'trap "" TERM; sleep 1; : >"$SWEEP_RUN_DIR/saved"; mark saved; exit 0' TERM
    mark ready; while :; do sleep 600 & wait; done"#;

fn start_resumable(slurm: &Slurm, settings: &str) {
    let output = slurm.file("home/runs");
    slurm.runs(RESUMES, &format!("output = {output:?}\nnode_fraction = 0.5\ngrid.x = [0, 1]\n{settings}")).start();
    slurm.await_marks("ready", &["1"]);
    slurm.await_states(ID, json!(["succeeded", "running"]));
}

#[track_caller]
fn assert_resumed(slurm: &Slurm) {
    slurm.sweep(&["wait", ID, "--timeout", "240s"]).success();
    assert_eq!((slurm.marks("started"), slurm.marks("usr1")), (["0", "1", "1"].map(String::from).into(), vec![]));
    assert_eq!([slurm.logs_of(&["0"]), slurm.logs_of(&["1"])].map(|log| log.matches("start\n").count()), [1, 2]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_preempted_container_waits_its_turn_and_is_not_retried_beside_itself() {
    let slurm = Slurm::new();
    start_resumable(&slurm, "resources.gpu = 4\nslurm = { partition = 'scavenge', options.nodelist = 'node1' }");
    let rival = slurm.user("sbatch --parsable -w node1 --gres gpu:4 --wrap 'sleep 600'");
    slurm.await_marks("saved", &["1"]);
    slurm.await_jobs("State", &["PENDING", "RUNNING"]);
    assert_eq!(slurm.of_runs(ID, "state"), json!(["succeeded", "queued"]));
    slurm.sweep(&["retry", ID]);
    assert_eq!(slurm.jobs("State"), ["PENDING", "RUNNING"]);
    slurm.user(&format!("scancel {rival}"));
    assert_resumed(&slurm);
}

#[test]
#[ignore = "needs Slurm"]
fn a_container_whose_node_fails_goes_on_elsewhere() {
    let slurm = Slurm::new();
    start_resumable(&slurm, "");
    slurm.admin(&format!("scontrol update NodeName={} State=DOWN Reason=test", slurm.jobs("NodeList")[0]));
    assert_resumed(&slurm);
}

#[test]
#[ignore = "needs Slurm"]
fn a_run_that_is_longer_than_the_time_limit_goes_on_in_the_next_job() {
    let slurm = Slurm::new();
    start_resumable(&slurm, "grace = '5s'\nslurm.time = '2'");
    assert_resumed(&slurm);
}

#[test]
#[ignore = "needs Slurm"]
fn without_output_the_time_limit_fails_a_run_and_a_short_limit_stops_none_early() {
    let slurm = Slurm::new();
    let script = "mark started; trap 'exit 0' TERM; sleep $((i ? 600 : 35)) & wait";
    slurm.runs(script, "slurm.time = '1'\ngrid.x = [0, 1]").apply_and_wait().exits(3);
    assert_eq!(slurm.of_runs(ID, "state"), json!(["succeeded", "failed"]));
    assert_contains(slurm.of_runs(ID, "reason")[1].as_str().unwrap_or_default(), "time limit");
    slurm.await_jobs("State", &[]);
    assert_eq!(slurm.marks("started"), ["0", "1"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_is_cancelled_by_hand_never_comes_back() {
    let slurm = Slurm::new();
    start_resumable(&slurm, "slurm.time = '10'");
    slurm.user("scancel --me");
    slurm.await_jobs("State", &[]);
    assert_eq!(slurm.of_runs(ID, "state"), json!(["succeeded", "cancelled"]));
    assert_eq!([slurm.marks("started").len(), slurm.marks("saved").len()], [2, 1]);
}
