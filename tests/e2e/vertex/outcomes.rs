//! What becomes of runs, and what is said of them, whatever the service and its logs do.

use serde_json::json;

use super::fake::{Fault, Order};
use super::{on_vertex, stranger};
use crate::scripted::ID;
use crate::support::{assert_contains, eventually};

const PACKED: &str = "node_fraction = 0.5\ngrid.x = [0, 1]";
const SECOND_FAILS: &str = "echo start >>starts$i; echo hello $i; [ $i = 0 ] || [ -e mended ] || exit 139";

#[test]
#[ignore = "needs tests/end-to-end"]
fn a_second_start_repeats_nothing_and_a_stranger_can_retry_and_delete() {
    let (fake, sandbox) = on_vertex(SECOND_FAILS, PACKED);
    sandbox.apply_and_wait().exits(3);
    assert_eq!(fake.state().jobs[0].starts, 2);
    assert_eq!([sandbox.read("starts0"), sandbox.read("starts1")], ["start\n", "start\n"]);

    let other = stranger(&fake);
    assert_eq!(other.of_runs(ID, "exit_code"), json!([0, 139]));
    assert_eq!(other.logs_of(&["1"]), "hello 1\n");
    assert_eq!(other.sweep(&["list", "-o", "json"]).success().json()[0]["user"], "ada");
    sandbox.write("mended", "");
    other.sweep(&["retry", ID, "--wait"]).success();
    assert_eq!(sandbox.of_runs(ID, "attempts"), json!([1, 2]));
    sandbox.sweep(&["apply", "sweep.toml"]).success().says("nothing to launch");
    other.sweep(&["delete", ID]).success().says("2 jobs");
    assert!(fake.jobs().is_empty());
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn output_guards_against_a_second_start_where_no_file_of_the_machine_does() {
    let (fake, sandbox) = on_vertex(SECOND_FAILS, &format!("output = '/gcs/bucket/t'\n{PACKED}"));
    fake.state().keeps_shared_memory = false;
    sandbox.apply_and_wait().exits(3);
    assert_eq!((fake.state().jobs[0].starts, &*sandbox.read("starts1")), (2, "start\n"));
    assert!(fake.gcs("bucket/t").join(sandbox.of_runs(ID, "id")[0].as_str().unwrap()).is_dir());
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn values_arrive_unchanged_whether_or_not_the_service_expands_arguments() {
    for expands_arguments in [true, false] {
        let many: String = (0..110).map(|number| format!("env.V{number} = 'v'\n")).collect();
        let rest = format!("env.A = '$(SWEEP_NAME) $$ $'\nenv.EMPTY = ''\n{many}base.x = \"$(PATH) $$(a) `b` é\\n\"");
        let (fake, sandbox) =
            on_vertex(r#"printf '%s|' "$A" "${EMPTY-unset}" "$V0$V109" "$SWEEP_JOB_LAUNCH_0" "$@" >seen"#, &rest);
        fake.state().expands_arguments = expands_arguments;
        sandbox.apply_and_wait().success();
        assert_eq!(sandbox.read("seen"), "$(SWEEP_NAME) $$ $||vv||--x=$(PATH) $$(a) `b` é\n|");
    }
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn a_retry_gets_the_snapshot_from_the_first_round() {
    let rest = "code = { from = 'snapshot', include = ['run.sh', 'noise'] }";
    let (fake, sandbox) = on_vertex("wc -c <noise; [ $SWEEP_ATTEMPT = 2 ]", rest);
    sandbox.write("noise", std::iter::repeat_with(|| fastrand::u8(..)).take(70_000).collect::<Vec<_>>());
    sandbox.apply_and_wait().exits(3);
    sandbox.write("noise", "changed");
    stranger(&fake).sweep(&["retry", ID, "--follow"]).success().says("[t-000] 70000");

    sandbox
        .write("run.sh", "false")
        .sweep(&["apply", "sweep.toml", "--rerun", "all", "--launch-id", "gone", "--wait"])
        .exits(3);
    fake.state().jobs.iter_mut().for_each(|job| job.is_deleted = true);
    sandbox.sweep(&["retry", "gone"]).exits(1).says("has gone with its jobs");
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn a_late_log_is_waited_for_and_read_once_through_empty_pages_and_pieces() {
    let (fake, sandbox) = on_vertex("echo early; printf '%03000d\\n' 7; seq 250; exit 5", "");
    fake.state().late_lines = Some("e");
    sandbox.start();
    fake.await_ends();
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["running"]));
    let before = fake.calls("logs");
    fake.inject(
        "logs",
        &[Fault::EmptyPage, Fault::Refused(429, "Quota exceeded for Read requests per minute"), Fault::ReplyLost],
    );
    let follower = sandbox.spawn(&["logs", ID, "0", "-f"]);
    eventually("the log has been asked for again and again", || fake.calls("logs") > before + 9);
    fake.deliver_logs();
    let followed = sandbox.finish(follower).success().stdout;
    let expected: String = ["early".to_owned(), format!("{:03000}", 7)]
        .into_iter()
        .chain((1..=250).map(|n| n.to_string()))
        .map(|line| line + "\n")
        .collect();
    assert_eq!(sandbox.logs_of(&["0"]), expected);
    assert_eq!(followed.len(), expected.len());
    assert_contains(&followed, "early\n");
    assert_eq!(sandbox.of_runs(ID, "exit_code"), json!([5]));
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn without_logs_the_exit_code_tells_of_up_to_five_runs() {
    let rest = "[[overrides]]\nnode_fraction = 0.5\nsetup = 'true'\ngrid.x = [0, 1]\n[[overrides]]\nnode_fraction = '1/6'\ngrid.y = 'range(6)'";
    let (fake, sandbox) = on_vertex("[ $((i % 2)) = 0 ]", rest);
    sandbox.start();
    fake.expire_logs();
    let states = json!([&["succeeded", "failed"][..], &["unknown"; 6]].concat());
    assert_eq!(sandbox.of_runs(ID, "state"), states);
    sandbox.sweep(&["logs", ID, "0"]).exits(1).says("is gone");
    fake.inject("logs", &[Fault::Refused(403, "Permission denied")]);
    sandbox.sweep(&["status", ID]).success().says("roles/logging.viewer");
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn after_a_preemption_only_the_unfinished_run_starts_again() {
    let rest = "output = '/gcs/bucket'\nnode_fraction = '1/3'\ngrid.x = [0, 1, 2]\nvertex.spot = true";
    let (fake, sandbox) = on_vertex("echo start >>starts$i; [ $i != 2 ] || await go; [ $i != 1 ]", rest);
    sandbox.start().await_states(ID, json!(["succeeded", "failed", "running"]));
    sandbox.await_note("starts2");
    fake.state().jobs[0].order = Some(Order::Preempt);
    eventually("the run has started again", || sandbox.read("starts2").lines().count() == 2);
    sandbox.write("go", "").sweep(&["wait", ID]).exits(3);
    assert_eq!(stranger(&fake).of_runs(ID, "state"), json!(["succeeded", "failed", "succeeded"]));
    assert_eq!([sandbox.read("starts0"), sandbox.read("starts1")], ["start\n", "start\n"]);
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn lack_of_memory_fails_only_the_unfinished_runs() {
    let (fake, sandbox) = on_vertex("echo start >>starts$i; [ $i = 0 ] || await never", PACKED);
    sandbox.start().await_states(ID, json!(["succeeded", "running"]));
    fake.state().jobs[0].order = Some(Order::Kill);
    fake.age();
    assert_eq!(stranger(&fake).of_runs(ID, "reason"), json!([null, "its container ran out of memory"]));
    assert_eq!((fake.state().jobs[0].starts, &*sandbox.read("starts0")), (2, "start\n"));
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn an_entrypoint_that_ignores_the_runner_is_no_success() {
    let (fake, sandbox) = on_vertex("true", "container.keep_entrypoint = true");
    sandbox.apply_and_wait().success();
    fake.state().entrypoint = vec!["true"];
    sandbox.sweep(&["apply", "sweep.toml", "--rerun", "all", "--launch-id", "again"]).success();
    fake.age();
    assert_eq!(sandbox.of_runs("again", "state"), json!(["unknown"]));
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn only_whole_jobs_are_cancelled() {
    let rest = "node_fraction = 0.5\ngrid.x = 'range(4)'\nvertex.web_access = true";
    let (fake, sandbox) = on_vertex("trap 'exit 0' TERM; note up$i ''; await never", rest);
    sandbox.start();
    (0..4).for_each(|index| _ = sandbox.await_note(&format!("up{index}")));
    sandbox.sweep(&["status", ID]).success().says(".example.com");
    sandbox.sweep(&["cancel", ID, "0"]).exits(1).says("would stop t-001 too").says("sweep cancel brave-otter 0 1");
    assert_eq!(fake.calls("cancel"), 0);
    sandbox.sweep(&["cancel", ID, "0", "1"]).success();
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["cancelled", "cancelled", "running", "running"]));
    sandbox.sweep(&["delete", ID]).success();
    assert!(fake.jobs().is_empty());
}
