//! How runs end, and how the runner ends them.

use rustix::process::Signal;
use serde_json::json;

use crate::scripted::ID;
use crate::shell::{Shell, find};
use crate::support::{Sandbox, assert_contains};

const PAIR: &str = "node_fraction = 0.5\ngrid.x = [0, 1]";
/// In `setup`, `$$` is the runner.
const NOTES_RUNNER: &str = "setup = 'echo $$ >runner'";

fn stop_when_ready(sandbox: &Sandbox) {
    sandbox.start().await_note("ready0");
    sandbox.await_note("ready1");
    sandbox.signal_noted("runner", Signal::TERM);
}

pub fn a_failure_leaves_its_neighbour_to_finish(shell: Shell) {
    let sandbox = shell.sweep("[ $i = 1 ] || exit 7; await go", PAIR);
    sandbox.start().await_states(ID, json!(["failed", "running"]));
    sandbox.write("go", "").sweep(&["wait", ID]).exits(3);
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["failed", "succeeded"]));
    assert_eq!(sandbox.of_runs(ID, "exit_code"), json!([7, 0]));
    assert_eq!(sandbox.read("runner-exits"), "65\n");
}

pub fn term_reaches_each_run_once_and_is_no_success(shell: Shell) {
    // The pause gives a second TERM time to come.
    let script = "trap 'echo TERM >>got$i' TERM; note ready$i; await got$i; sleep 0.5; await go; note saved$i";
    let sandbox = shell.sweep(script, &format!("{PAIR}\n{NOTES_RUNNER}\nretries = 2\ngrace = '10m'"));
    stop_when_ready(&sandbox);
    sandbox.await_note("got0");
    sandbox.await_note("got1");
    sandbox.signal_noted("runner", Signal::TERM);
    sandbox.write("go", "").sweep(&["wait", ID]).exits(3);
    assert_eq!([sandbox.read("got0"), sandbox.read("got1")], ["TERM\n"; 2]);
    assert!(sandbox.has("saved0") && sandbox.has("saved1"));
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["failed", "failed"]));
    assert_eq!(sandbox.of_runs(ID, "exit_code"), json!([0, 0]));
    assert_eq!(sandbox.of_runs(ID, "attempts"), json!([1, 1]));
    assert_eq!(sandbox.read("runner-exits"), "143\n");
}

pub fn a_wrapped_program_gets_the_grace_time(shell: Shell) {
    let script = "(trap 'echo TERM >>got$i' TERM; note ready$i; await got$i; sleep 0.5; echo saved); echo unreached";
    let sandbox = shell.sweep(script, &format!("{PAIR}\n{NOTES_RUNNER}\ngrace = '20s'"));
    stop_when_ready(&sandbox);
    sandbox.sweep(&["wait", ID]).exits(3);
    assert_eq!(sandbox.read("got0"), "TERM\n");
    assert_eq!(sandbox.logs_of(&["0", "--tail", "1"]), "saved\n");
}

pub fn kill_follows_the_grace_time(shell: Shell) {
    let script = "trap '' TERM; note ready$i $$; await never";
    let sandbox = shell.sweep(script, &format!("{PAIR}\n{NOTES_RUNNER}\ngrace = '1s'"));
    stop_when_ready(&sandbox);
    sandbox.sweep(&["wait", ID]).exits(3);
    assert_eq!(sandbox.of_runs(ID, "exit_code"), json!([137, 137]));
    assert_eq!(sandbox.read("runner-exits"), "143\n");
}

pub fn each_attempt_has_its_own_timeout(shell: Shell) {
    let sandbox = shell.sweep("trap 'exit 0' TERM; [ -e quick ] || await never", "timeout = '1s'\nretries = 1");
    sandbox.apply_and_wait().exits(3);
    assert_eq!(sandbox.of_runs(ID, "reason"), json!(["timeout"]));
    assert_eq!(sandbox.of_runs(ID, "attempts"), json!([2]));
    sandbox.write("quick", "").sweep(&["retry", ID, "--wait", "--set", "timeout=1h"]).success();
    assert_eq!(sandbox.read("runner-exits"), "65\n0\n");
}

pub fn retries_repeat_only_the_failed_run(shell: Shell) {
    let script = "echo $SWEEP_ATTEMPT >>attempts$i; [ $SWEEP_ATTEMPT -gt $((i * i)) ]";
    let sandbox = shell.sweep(script, "node_fraction = '1/3'\nretries = 2\ngrid.x = [0, 1, 2]");
    sandbox.apply_and_wait().exits(3);
    assert_eq!([0, 1, 2].map(|run| sandbox.read(&format!("attempts{run}"))), ["1\n", "1\n2\n", "1\n2\n3\n"]);
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "succeeded", "failed"]));
    assert_eq!(sandbox.of_runs(ID, "attempts"), json!([1, 2, 3]));
}

pub fn children_neither_hang_the_runner_nor_survive(shell: Shell) {
    let python = find("python3").unwrap();
    let stray = "import os, signal, time; os.setsid(); signal.signal(signal.SIGTERM, signal.SIG_IGN); \
                 open('left', 'w')\nwhile os.path.exists('run.sh'): time.sleep(0.1)";
    let script = format!(
        "await never & note holder $!
         (trap '' TERM; note deaf-now; await never) & note deaf $!
         PATH=$OWN_PATH '{}' -c \"{stray}\" & note stray $!
         await left; await deaf-now; echo last",
        python.display()
    );
    let rest = "grace = '1s'\nsetup = '(while [ -e run.sh ]; do sleep 0.1; done) & echo $! >server'";
    let sandbox = shell.sweep(&script, rest).env("OWN_PATH", std::env::var_os("PATH").unwrap());
    sandbox.apply_and_wait().success();
    assert_eq!(sandbox.logs_of(&["0", "--tail", "1"]), "last\n");
    ["holder", "deaf", "server"].into_iter().for_each(|child| sandbox.await_end_of(child));
    if shell.finds_strays() {
        sandbox.await_end_of("stray");
    }
}

pub fn a_failed_setup_fails_its_runs(shell: Shell) {
    let setup = "setup = ['echo no such package >&2', '(exit 5)', 'echo unreached']";
    let sandbox = shell.sweep("note ran", &format!("{PAIR}\n{setup}"));
    sandbox.apply_and_wait().exits(3).says("no such package");
    assert_eq!(sandbox.logs_of(&[]), "[setup] no such package\n");
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["failed", "failed"]));
    assert_eq!(sandbox.of_runs(ID, "exit_code"), json!([5, 5]));
    assert_eq!(sandbox.read("runner-exits"), "67\n");
    assert!(!sandbox.has("ran"));

    let sandbox = shell.sweep("note ran", "setup = 'exit 0'");
    sandbox.apply_and_wait().exits(3).says("it never started");
}

pub fn a_setup_that_ignores_term_can_be_cancelled(shell: Shell) {
    let sandbox = shell.sweep("note child $$; await never", r#"setup = ["trap '' TERM", "/bin/sh run.sh"]"#);
    sandbox.start().await_note("child");
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["starting"]));
    sandbox.sweep(&["cancel", ID]).success();
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["cancelled"]));
    sandbox.await_end_of("child");
}

pub fn a_missing_command_is_named(shell: Shell) {
    let sandbox = shell.sweep("", "[[overrides]]\ncommand = ['no-such-program']");
    sandbox.apply_and_wait().exits(3).says("command not found, or a library");
    assert_contains(&sandbox.logs_of(&["0"]), "no-such-program");
    assert_eq!(sandbox.of_runs(ID, "exit_code"), json!([127]));
}

pub fn every_signal_has_its_default(shell: Shell) {
    let script = r#"ulimit -c 0; for name in HUP INT QUIT PIPE ALRM TERM USR1; do
        /bin/sh -c "kill -$name \$\$; echo $name >>survived"; done; true"#;
    let sandbox = shell.sweep(script, PAIR);
    let ignoring = format!("trap '' HUP INT QUIT PIPE ALRM USR1; \"$0\" apply sweep.toml --launch-id {ID} --wait");
    let apply = sandbox.program("/bin/sh").args(["-c", &ignoring, env!("CARGO_BIN_EXE_sweep")]).spawn().unwrap();
    sandbox.finish(apply).success();
    assert!(!sandbox.has("survived"), "{}", sandbox.read("survived"));
}

pub fn a_run_that_has_stopped_itself_hears_its_cancel(shell: Shell) {
    let sandbox = shell.sweep("trap 'note saved; exit 0' TERM; note run $$; await never", "grace = '10m'");
    sandbox.start().signal_noted("run", Signal::STOP);
    sandbox.sweep(&["cancel", ID]).success();
    assert_eq!((sandbox.has("saved"), sandbox.of_runs(ID, "state")), (true, json!(["cancelled"])));
}
