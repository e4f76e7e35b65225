//! `status`, `list`, `logs`, `retry`, `cancel` and `delete` on a local launch, and how ids are given.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::scripted::{ID, scripted};
use crate::support::{assert_contains, column, eventually};

const PAIR: &str = "node_fraction = 0.5\ngrid.x = [0, 1]";

#[test]
fn status_list_and_logs_tell_each_runs_story() {
    let sandbox = scripted("for n in 1 2 3; do echo $i.$n; done; exit $((i * 7))", "grid.x = [0, 1]");
    sandbox.apply_and_wait().exits(3).says("the last lines of t-001:\n[t-001] 1.1\n");
    let status = sandbox.sweep(&["status", ID]).success().stdout;
    assert_contains(&status, "brave-otter (t): 1 succeeded, 1 failed\n");
    assert!(status.lines().any(|line| line.split_whitespace().take(4).eq(["t-001", "failed", "7", "1"])), "{status}");
    let list = sandbox.sweep(&["list"]).success();
    let row: Vec<&str> = list.stdout.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!([&row[..3], &row[4..]].concat(), [ID, "t", "ada", "failed", "1/2", "local"]);
    assert_eq!(list.stderr, "");

    assert_eq!(sandbox.logs_of(&["--tail", "1"]), "[t-000] 0.3\n[t-001] 1.3\n");
    assert_eq!(sandbox.logs_of(&["--failed", "--tail", "2"]), "[t-001] 1.2\n[t-001] 1.3\n");
    let id = sandbox.of_runs(ID, "id")[1].as_str().unwrap().to_owned();
    for run in ["1", "001", "t-001", &id, &id[..6]] {
        assert_eq!(sandbox.logs_of(&[run]), "1.1\n1.2\n1.3\n");
    }
    sandbox.sweep(&["logs", ID, "2"]).exits(1).says("has no run `2`");
}

#[test]
fn following_one_run_ends_with_that_run() {
    let sandbox = scripted("echo old; echo recent; await go$i; echo new", PAIR);
    sandbox.start();
    eventually("it has printed", || sandbox.logs_of(&["0"]) == "old\nrecent\n");
    let mut following = sandbox.spawn(&["logs", ID, "0", "--follow", "--tail", "1"]);
    let mut lines = BufReader::new(following.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "recent");
    sandbox.write("go0", "");
    assert_eq!(lines.collect::<Vec<_>>(), ["new"]);
    sandbox.finish(following).success();
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "running"]));
    sandbox.sweep(&["delete", ID]).success();
}

#[test]
fn retry_repeats_only_what_failed_and_keeps_earlier_changes() {
    let script = r#"echo "$SWEEP_ATTEMPT $SWEEP_NODE_FRACTION $MODE" >>tries$i; [ $i = 0 ] || [ $MODE = good ]"#;
    let own = "[[overrides]]\nset.x = 1\nnode_fraction = 0.25\nenv.MODE = 'own'";
    let sandbox = scripted(script, &format!("env.MODE = 'top'\n[[overrides]]\nset.x = 0\n{own}"));
    sandbox.apply_and_wait().exits(3);
    let ids = sandbox.of_runs(ID, "id");
    // A retry plans from the launch, whatever has become of the file.
    sandbox.write("sweep.toml", "broken");
    let first = sandbox.sweep(&["retry", ID, "--wait", "--set", "node_fraction=0.5"]).exits(3);
    assert_eq!(first.stdout, format!("{ID}\n"));
    sandbox.sweep(&["retry", "last", "--wait", "--set", "env.MODE=good"]).success();
    assert_eq!(sandbox.read("tries0"), "1 1 top\n");
    assert_eq!(sandbox.read("tries1"), "1 1/4 own\n2 1/2 own\n3 1/2 good\n");
    assert_eq!(sandbox.of_runs(ID, "attempts"), json!([1, 3]));
    assert_eq!(sandbox.of_runs(ID, "id"), ids);
    sandbox.sweep(&["retry", ID]).success().says("there is no failed run to retry");
    sandbox.sweep(&["retry", ID, "0"]).exits(1).says("its state is succeeded");
}

#[test]
fn retry_refuses_what_would_make_other_runs() {
    let sandbox = scripted("exit 1", "base.lr = 1");
    sandbox.apply_and_wait().exits(3);
    for set in ["base.lr=2", "grid.x=[1]", "name=u", "command=true", "ignore=['lr']", "target=kubernetes"] {
        sandbox.sweep(&["retry", ID, "--set", set]).exits(1).says("it cannot change");
    }
    assert_eq!(sandbox.of_runs(ID, "attempts"), json!([1]));
    // What a `retry` that was killed leaves behind.
    sandbox.write(&format!("../state/local/{ID}/round-1/containers"), "");
    sandbox.sweep(&["retry", ID, "--wait"]).exits(3);
    sandbox.sweep(&["delete", ID]).success();
    sandbox.sweep(&["retry", ID]).exits(1).says("it has been deleted");
}

#[test]
fn retry_leaves_a_run_to_the_launch_that_took_it_over() {
    let sandbox = scripted("echo ran >>tries; [ -e fixed ]", "");
    sandbox.apply_and_wait().exits(3);
    sandbox.write("fixed", "").sweep(&["apply", "sweep.toml", "--launch-id", "later", "--wait"]).success();
    sandbox.sweep(&["retry", ID]).success().says("another launch has taken over");
    assert_eq!(sandbox.read("tries"), "ran\nran\n");
}

#[test]
fn cancel_stops_one_run_or_all_and_keeps_their_logs() {
    let script = "trap 'echo saved; exit 0' TERM; note ready$i; await go";
    let sandbox = scripted(script, "node_fraction = 0.5\nretries = 1\ngrid.x = 'range(4)'");
    sandbox.start().await_note("ready0");
    sandbox.await_note("ready1");
    sandbox.sweep(&["cancel", ID, "t-000", "3"]).success();
    sandbox.await_states(ID, json!(["cancelled", "running", "running", "cancelled"]));
    sandbox.sweep(&["cancel", ID]).success().says("4 cancelled");
    assert_contains(&sandbox.logs_of(&["1"]), "saved\n");
    assert_eq!(sandbox.of_runs(ID, "attempts"), json!([1, 1, 1, 0]));
    sandbox.sweep(&["wait", ID]).exits(3);
    sandbox.sweep(&["cancel", ID]).success().says("there is nothing to cancel");

    sandbox.write("go", "").sweep(&["retry", ID, "3", "--wait"]).exits(3);
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["cancelled", "cancelled", "cancelled", "succeeded"]));
}

#[test]
fn a_run_cancelled_in_the_queue_never_starts() {
    let sandbox = scripted("note ran$i; await go", "grid.x = [0, 1, 2]");
    sandbox.start().sweep(&["cancel", ID, "1"]).success();
    sandbox.write("go", "").sweep(&["wait", ID]).exits(3);
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "cancelled", "succeeded"]));
    assert!(!sandbox.has("ran1"));
}

#[test]
fn delete_stops_the_runs_and_keeps_outcomes_and_output() {
    let script = "echo kept >$SWEEP_RUN_DIR/result; echo said; note run$i $$; [ $i = 0 ] || await never";
    let sandbox = scripted(script, &format!("{PAIR}\noutput = 'out'"));
    sandbox.start().await_states(ID, json!(["succeeded", "running"]));
    sandbox.await_note("run1");
    sandbox.sweep(&["delete", "last"]).success().says("deleted `brave-otter`");
    sandbox.await_end_of("run1");
    assert!(!sandbox.has(&format!("../state/local/{ID}")));
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "cancelled"]));
    assert_eq!(sandbox.read(&format!("out/{}/result", sandbox.of_runs(ID, "id")[0].as_str().unwrap())), "kept\n");
    assert_eq!(column(&sandbox.plan(&[])["runs"], "standing"), json!(["done", "cancelled"]));
    assert_eq!(sandbox.sweep(&["list", "-o", "json"]).success().json(), json!([]));
    assert_eq!(column(&sandbox.sweep(&["list", "--all", "-o", "json"]).success().json(), "deleted"), json!([true]));
    sandbox.sweep(&["status", "last"]).success().says("`brave-otter` was deleted");
    assert_eq!(sandbox.logs_of(&[]), "[t-000] said\n[t-001] said\n");
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    sandbox.sweep(&["logs", ID]).exits(1).says("is gone");
    sandbox.sweep(&["delete", ID]).success().says("nothing of `brave-otter` was left");
}

#[test]
fn a_launch_that_cannot_be_read_can_be_deleted() {
    let sandbox = scripted("", "");
    sandbox.apply_and_wait().success();
    sandbox.write(&format!("../state/local/{ID}/round-0/launch.json"), "{");
    sandbox.sweep(&["status", ID]).exits(1).says("`sweep delete` still works");
    sandbox.sweep(&["delete", ID]).success().says("its outcomes are kept only as they were last seen");
    assert_eq!(sandbox.sweep(&["list", "-o", "json"]).success().json(), json!([]));
}

#[test]
fn a_prefix_or_last_serves_and_a_typo_gets_a_suggestion() {
    let sandbox = scripted("", "");
    for id in [ID, "brave-owl"] {
        sandbox.sweep(&["apply", "sweep.toml", "--launch-id", id, "--rerun", "all", "--wait"]).success();
    }
    let meant = |typed| sandbox.sweep(&["status", typed, "-o", "json"]).success().json()["launch_id"].clone();
    assert_eq!([meant("brave-ot"), meant("last")], [ID, "brave-owl"]);
    sandbox.sweep(&["status", "brave-"]).exits(2).says("choose from: brave-o");
    for command in ["status", "logs", "wait", "retry", "cancel", "delete"] {
        let said = sandbox.sweep(&[command, "brave-oter"]).exits(1).says("did you mean `brave-otter`?").stderr;
        assert!(said.starts_with("error: there is no launch `brave-oter`"), "{said}");
    }
    sandbox.sweep(&["delete", "brave-ot"]).exits(1);
    sandbox.sweep(&["delete", ID, "no-such"]).exits(1);
    for unsound in ["", "a,b", "../local", "."] {
        sandbox.sweep(&["delete", ID, unsound]).exits(2);
    }
    assert_eq!(sandbox.logs_of(&[]), "");
    // A deleted launch no longer competes for a prefix.
    sandbox.sweep(&["delete", "brave-owl"]).success();
    assert_eq!(meant("brave-"), ID);
}

#[test]
fn a_sweeps_name_means_its_newest_launch_and_never_another_sweeps_id() {
    let sandbox = scripted("await go", "");
    sandbox.write("lr.toml", sandbox.read("sweep.toml").replace("name = 't'", "name = 'lr'"));
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", "lr-warmup-final"]).success();
    for command in ["cancel", "retry", "shell"] {
        sandbox.sweep(&[command, "lr"]).exits(2).says("it may also mean the sweep `lr`");
    }
    sandbox.sweep(&["apply", "lr.toml", "--launch-id", ID]).success();
    sandbox.sweep(&["cancel", "lr"]).success();
    sandbox.write("go", "").sweep(&["wait", "lr-warmup-final"]).success();
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["cancelled"]));
}

#[test]
fn last_is_never_another_users_launch() {
    let sandbox = scripted("", "");
    sandbox.apply_and_wait().success();
    let sandbox = sandbox.env("USER", "bob");
    for command in ["status", "cancel", "retry", "delete", "results"] {
        sandbox.sweep(&[command, "last"]).exits(1).says("you have made no launch");
    }
    assert!(sandbox.has(&format!("../state/local/{ID}")));
    // With no ledger, the launch itself says whose it is.
    std::fs::remove_file(sandbox.path("../state/ledger.sqlite")).unwrap();
    sandbox.sweep(&["delete", "last", "--target", "local"]).exits(1).says("you have made no launch");
    assert_eq!(sandbox.env("USER", "ada").of_runs("last", "state"), json!(["succeeded"]));
}

#[test]
fn a_wait_promises_last_lines_only_if_there_are_any_and_clips_them() {
    let sandbox = scripted("[ -e loud ] && printf '%09000d\\n' 7; exit 1", "");
    let said = sandbox.apply_and_wait().exits(3).says("the log of t-000 is empty\n").stderr;
    assert!(!said.contains("last lines"), "{said}");
    let clipped = format!("the last lines of t-000:\n[t-000] {}…\n", "0".repeat(4000));
    sandbox.write("loud", "").sweep(&["retry", ID, "--wait"]).exits(3).says(&clipped);
    assert_eq!(sandbox.logs_of(&["0", "--tail", "1"]), format!("{:09000}\n", 7));
}

#[test]
fn commands_that_launch_always_print_json_if_asked() {
    let sandbox = scripted("[ -e fixed ]", "");
    let as_json = |args: &[&str], code| sandbox.sweep(&[args, &["--wait", "-o", "json"]].concat()).exits(code).json();
    assert_eq!(as_json(&["apply", "--launch-id", ID], 3), json!({ "launch_id": ID }));
    sandbox.write("fixed", "");
    assert_eq!(as_json(&["retry", ID], 0), json!({ "launch_id": ID }));
    assert_eq!(as_json(&["retry", ID], 0), json!({ "launch_id": null }));
    assert_eq!(as_json(&["apply"], 0), json!({ "launch_id": null }));
}

#[test]
fn a_flag_that_would_do_nothing_is_refused_or_remarked_on() {
    let sandbox = scripted("echo loss=$i", "grid.x = [0, 1]\nmetrics.loss = 'min'");
    sandbox.apply_and_wait().success();
    for line in [
        "status last -o yaml",
        "plan -o yaml",
        "apply -o yaml",
        "logs last --failed --follow",
        "results last --best --sort x",
        "shell last -o json",
        "shell --target local -o json -- true",
    ] {
        sandbox.sweep(&line.split(' ').collect::<Vec<_>>()).exits(2);
    }
    sandbox.sweep(&["apply", "--dry-run", "-o", "yaml"]).success();
    sandbox.sweep(&["apply", "-n", "vision"]).success().says("`-n` does nothing");
}
