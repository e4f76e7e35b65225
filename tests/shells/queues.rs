//! A container that takes run after run, and is handed more.

use serde_json::json;

use crate::scripted::ID;
use crate::shell::Shell;
use crate::support::{Sandbox, eventually};

const WAITS: &str = "note devices$i $CUDA_VISIBLE_DEVICES; await go$i";

/// `states` has the first letter of each run's state.
#[track_caller]
fn await_letters(sandbox: &Sandbox, states: &str) {
    let word = |letter| {
        ["running", "queued", "succeeded", "failed", "cancelled"].into_iter().find(|word| word.starts_with(letter))
    };
    sandbox.await_states(ID, states.chars().map(|letter| json!(word(letter))).collect());
}

pub fn a_run_starts_on_the_device_that_has_come_free(shell: Shell) {
    let rest = "node_fraction = 0.5\nresources.gpu = 2\ngrid.x = 'range(4)'";
    let sandbox = shell.sweep(WAITS, rest).env("CUDA_VISIBLE_DEVICES", "4,5");
    await_letters(sandbox.start(), "rrqq");
    await_letters(sandbox.write("go1", ""), "rsrq");
    await_letters(sandbox.write("go2", ""), "rssr");
    assert_eq!([0, 1, 2, 3].map(|run| sandbox.await_note(&format!("devices{run}"))), ["4", "5", "5", "5"]);
    sandbox.write("go0", "").write("go3", "").sweep(&["wait", ID]).success();
    assert_eq!(sandbox.read("runner-exits"), "0\n");
}

pub fn mixed_shares_never_overfill_a_container(shell: Shell) {
    let runs = [(0.75, 4), (0.5, 3), (0.25, 2), (0.25, 1)].map(|(share, hours)| {
        format!("[[overrides]]\nset.x = {hours}\nnode_fraction = {share}\nduration = '{hours}h'\n")
    });
    let sandbox = shell.sweep(WAITS, &runs.concat());
    await_letters(sandbox.start(), "rqrq");
    await_letters(sandbox.write("go2", ""), "rqsr");
    await_letters(sandbox.write("go0", ""), "srsr");
    sandbox.write("go1", "").write("go3", "").sweep(&["wait", ID]).success();
}

pub fn timeout_retries_and_cancel_are_each_runs_own(shell: Shell) {
    let script = "note began$i; case $i in 0) await go0 ;; 1) await never ;; 3) [ $SWEEP_ATTEMPT = 2 ] ;; esac";
    let sandbox = shell.sweep(script, "retries = 1\ntimeout = '1h'\ngrid.x = 'range(5)'");
    await_letters(sandbox.start(), "rqqqq");
    sandbox.sweep(&["cancel", ID, "2"]).success();
    await_letters(sandbox.write("go0", ""), "srcqq");
    sandbox.sweep(&["cancel", ID, "1"]).success();
    await_letters(&sandbox, "sccss");
    assert_eq!((sandbox.of_runs(ID, "attempts"), sandbox.has("began2")), (json!([1, 1, 0, 2, 1]), false));

    // The second run waits for longer than its own timeout.
    let sandbox = shell.sweep("[ $i = 1 ] || await never", "timeout = '3s'\ngrid.x = [0, 1]");
    sandbox.apply_and_wait().exits(3);
    assert_eq!(sandbox.of_runs(ID, "reason"), json!(["timeout", null]));
}

fn add(sandbox: &Sandbox, configs: &str) -> std::process::Child {
    sandbox.write("order", format!("{{\"add\": [{configs}]}}\n"));
    let order = std::fs::File::open(sandbox.path("order")).unwrap();
    sandbox.program(env!("CARGO_BIN_EXE_sweep")).args(["pipe", ID]).stdin(order).spawn().unwrap()
}

pub fn a_live_container_takes_added_runs(shell: Shell) {
    let script = "echo $i >>starts; echo loss=$i; await go$i";
    let sandbox =
        shell.sweep(script, "node_fraction = 0.5\ngrid.x = [0]\nmetrics.loss = 'min'\nsetup = 'echo >>setups'");
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", ID, "--for-pipe"]).success();
    let pipe = add(&sandbox, r#"{"x": 1}, {"x": 2}, {"x": 3}"#);
    await_letters(&sandbox, "rrqq");
    sandbox.sweep(&["cancel", ID, "1", "2"]).success();
    await_letters(&sandbox, "rccr");
    sandbox.write("go0", "").write("go3", "");
    let told = sandbox.finish(pipe).success().stdout;
    assert!(told.contains(r#""run":3,"attempt":1,"metric":"loss","step":null,"value":3.0"#), "{told}");
    await_letters(&sandbox, "sccs");
    assert_eq!((sandbox.read("starts").lines().count(), sandbox.read("setups")), (3, "\n".to_owned()));
    assert_eq!(sandbox.logs_of(&["3"]), "loss=3\n");
}

pub fn runs_that_come_as_a_container_ends_start_once(shell: Shell) {
    let sandbox = shell.sweep("echo $i >>starts", "grid.x = [0]\nsetup = 'echo >>setups'");
    // The runner removes its reserve after its last look in the inbox, and this keeps it alive there.
    let rm = format!(
        "case $2 in */round-0/*/reserve) : >closing; until [ -e go ] || [ ! -e run.sh ]; do sleep 0.1; done ;; esac; exec {} \"$@\"",
        crate::shell::require("rm").display()
    );
    Shell::add_tool(&sandbox, "rm", &rm);
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", ID, "--for-pipe"]).success();
    if shell == Shell::Busybox {
        // Its `rm` is built in, so the offer comes at any moment.
        sandbox.write("closing", "");
    }
    sandbox.await_note("closing");
    let pipe = add(&sandbox, r#"{"x": 1}"#);
    let inbox = sandbox.path(&format!("../state/local/{ID}/round-0/input"));
    eventually("the offer is there", || inbox.join("bell").exists());
    sandbox.write("go", "").finish(pipe).success();
    await_letters(&sandbox, "ss");
    assert_eq!(sandbox.read("starts"), "0\n1\n");
    assert!(shell == Shell::Busybox || sandbox.read("setups") == "\n\n");
}

pub fn ten_thousand_cancels_are_read_once(shell: Shell) {
    let sandbox = shell.sweep(WAITS, "node_fraction = '1/3'\ngrid.x = [0, 1, 2]");
    await_letters(sandbox.start(), "rrr");
    let message = |number: usize| format!("../state/local/{ID}/round-0/input/cancel-{number}");
    (0..10_000).for_each(|number| _ = sandbox.write(&message(number), format!("{}\n", number + 10)));
    sandbox.sweep(&["cancel", ID, "0"]).success();
    await_letters(&sandbox, "crr");
    sandbox.write(&message(5), "2\n").sweep(&["cancel", ID, "1"]).success();
    await_letters(&sandbox, "ccr");
    sandbox.write("go2", "");
    await_letters(&sandbox, "ccs");
}
