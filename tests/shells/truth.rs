//! Outcomes and final values under load, and when the machine misbehaves.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::scripted::ID;
use crate::shell::{Shell, require};
use crate::support::{Sandbox, column, eventually};

fn metrics(sandbox: &Sandbox) -> Value {
    column(&sandbox.sweep(&["results", ID, "-o", "json"]).success().json(), "metrics")
}

pub fn the_last_line_counts_however_long_the_filter_takes(shell: Shell) {
    let key: String = (0..200).map(|line| format!("{line:08}{}\n", "K".repeat(56))).collect();
    let script =
        "seq -s '\n' 3000 | while read -r n; do echo step=$n loss=6.9; done; echo \"$KEY\"; echo final loss=0.001";
    let sandbox = shell.sweep(script, "metrics.loss = 'min'\nsecrets.KEY = { file = 'key.pem' }");
    sandbox.write("key.pem", &key).apply_and_wait().success();
    assert_eq!(metrics(&sandbox), json!([{ "loss": 0.001 }]));
    let log = sandbox.logs_of(&["0"]);
    assert_eq!(log.lines().filter(|line| line.starts_with("step=")).count(), 3000);
    assert_eq!((log.matches("[secret]").count(), log.contains("KKK")), (200, false));
}

pub fn a_progress_bar_loses_no_update(shell: Shell) {
    let sandbox = shell.sweep("cat bar", "metrics.loss = { goal = 'max', reduce = 'best' }");
    let bar: String =
        (0..5000).map(|step| format!("\r{step}/5000 loss={}", if step == 1234 { 9 } else { 1 })).collect();
    sandbox.write("bar", bar).apply_and_wait().success();
    assert_eq!(metrics(&sandbox), json!([{ "loss": 9.0 }]));
    assert_eq!(sandbox.logs_of(&["0"]).matches("loss=").count(), 5000);
}

pub fn a_huge_line_comes_back_with_its_value(shell: Shell) {
    // A shell reads a line one byte at a time.
    let line = "x".repeat(if shell.has_awk() { 20_000_000 } else { 500_000 }) + " loss=0.5\n";
    let sandbox = shell.sweep("cat text", "metrics.loss = 'min'");
    sandbox.write("text", &line).apply_and_wait().success();
    assert_eq!(metrics(&sandbox), json!([{ "loss": 0.5 }]));
    assert!(sandbox.logs_of(&["0"]) == line);
}

pub fn a_full_disk_turns_no_timeout_into_a_success(shell: Shell) {
    let script = r#"trap 'exit 0' TERM; echo loss=3; cat /dev/zero >"$SWEEP_RUN_DIR/filler" 2>&-; await never"#;
    let sandbox = shell.sweep(script, "timeout = '2s'\nmetrics.loss = 'min'");
    let steps = format!(
        "{} -t tmpfs -o size=2m none ../state/local && \"$0\" apply sweep.toml --launch-id {ID} --wait >&2; \"$0\" results {ID} -o json",
        require("mount").display()
    );
    std::fs::create_dir_all(sandbox.path("../state/local")).unwrap();
    let mut command = sandbox.program(require("unshare").to_str().unwrap());
    let command = command.args(["-rm", "/bin/sh", "-c", &steps, env!("CARGO_BIN_EXE_sweep")]);
    let row = &sandbox.finish(command.spawn().unwrap()).success().json()[0];
    assert_eq!(
        (&row["state"], &row["reason"], &row["metrics"]["loss"]),
        (&json!("failed"), &json!("timeout"), &json!(3.0))
    );
}

pub fn a_clock_that_is_set_changes_no_timeout(shell: Shell) {
    let script = "note jump $JUMP; sleep 2.5; [ $JUMP -gt 0 ] || await never";
    for (jump, timeout, expected) in [(3600, "10m", Value::Null), (-3600, "4s", json!("timeout"))] {
        let sandbox = shell.sweep(script, &format!("timeout = '{timeout}'\nenv.JUMP = {jump}"));
        let date =
            format!("[ ! -e jump ] || read -r jump <jump; echo $(($({} +%s) + jump))", require("date").display());
        Shell::add_tool(&sandbox, "date", &date);
        sandbox.apply_and_wait().exits(if jump > 0 { 0 } else { 3 });
        assert_eq!(sandbox.of_runs(ID, "reason"), json!([expected]));
        let [started, ended] = ["started", "ended"].map(|field| sandbox.of_runs(ID, field)[0].as_i64().unwrap());
        assert!((1..600).contains(&(ended - started)), "{started} to {ended}");
    }
}

pub fn a_killed_filter_marks_the_value_as_doubtful(shell: Shell) {
    let sandbox = shell.sweep("echo loss=5; await killed; echo loss=4", "metrics.loss = 'min'");
    sandbox.start();
    eventually("the filter is at work", || sandbox.logs_of(&["0"]) == "loss=5\n");
    let mut has_killed = false;
    for process in std::fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path()) {
        let is_ours = std::fs::read_link(process.join("cwd")).is_ok_and(|folder| folder == sandbox.path(""));
        if is_ours && std::fs::read_to_string(process.join("comm")).is_ok_and(|name| name == "awk\n") {
            let id = process.file_name().unwrap().to_str().unwrap().parse().unwrap();
            has_killed |= kill_process(Pid::from_raw(id).unwrap(), Signal::KILL).is_ok();
        }
    }
    assert_eq!(has_killed, shell.has_awk() && cfg!(target_os = "linux"));
    sandbox.write("killed", "").sweep(&["wait", ID]).success();
    let row = &sandbox.sweep(&["results", ID, "-o", "json"]).success().json()[0];
    assert_eq!(row["reason"], json!(has_killed.then_some("`loss` is from a log that was cut")));
}

pub fn a_helper_that_holds_the_last_lines_may_pass_them_on(shell: Shell) {
    // The process in the background keeps the helper's pipe open until it is stopped.
    let script = "mkfifo pipe; { sleep $DELAY; cat; } <pipe & exec >pipe; [ ! -d /proc/self ] || await never &
        echo loss=5; echo loss=0.001";
    let sandbox = shell.sweep(script, "metrics.loss = 'min'\nenv.DELAY = 1");
    sandbox.apply_and_wait().success();
    assert_eq!(metrics(&sandbox), json!([{ "loss": 0.001 }]));

    let sandbox = shell.sweep(&format!("echo loss=9; {script}"), "metrics.loss = 'min'\nenv.DELAY = 60\ngrace = '1s'");
    sandbox.apply_and_wait().success();
    let row = &sandbox.sweep(&["results", ID, "-o", "json"]).success().json()[0];
    assert_eq!(row["reason"], json!(shell.finds_strays().then_some("`loss` is from a log that was cut")));
}
