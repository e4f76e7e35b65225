//! What runs print, and how it comes back.

use serde_json::json;

use crate::scripted::ID;
use crate::shell::Shell;
use crate::support::{Sandbox, assert_contains, eventually};

fn raw_log(sandbox: &Sandbox, run: usize) -> Vec<u8> {
    sandbox.spawn(&["logs", ID, &run.to_string()]).wait_with_output().unwrap().stdout
}

pub fn lines_are_live(shell: Shell) {
    let sandbox = shell.sweep(r"echo out; echo err >&2; printf '10%%\r20%%\r'; await go; printf 'no newline'", "");
    sandbox.start();
    eventually("the lines show", || sandbox.logs_of(&["0"]) == "out\nerr\n10%\n20%\n");
    sandbox.write("go", "").sweep(&["wait", ID]).success();
    assert_eq!(sandbox.logs_of(&["0"]), "out\nerr\n10%\n20%\nno newline\n");
}

pub fn long_lines_come_back_whole(shell: Shell) {
    let script = "note ready$i; for n in 0 1 2 3; do await ready$n; done; cat text$i";
    let sandbox = shell.sweep(script, "node_fraction = 0.25\ngrid.x = 'range(4)'");
    // Around the length at which the runner cuts a line, and with characters that straddle the cuts.
    let texts = ["a", "é", "€ ", "\\\t"].map(|unit| {
        let lengths = [3699, 3700, 3701, 0, 7400, 1500, 10_000, 10_000, 10_000, 3700];
        lengths.map(|length| unit.repeat(length / unit.len()) + "\n").concat()
    });
    texts.iter().enumerate().for_each(|(run, text)| _ = sandbox.write(&format!("text{run}"), text));
    sandbox.apply_and_wait().success();
    for (run, text) in texts.iter().enumerate() {
        assert!(raw_log(&sandbox, run) == text.as_bytes(), "run {run} came back changed");
    }
}

pub fn odd_bytes_come_back_unchanged(shell: Shell) {
    let every_byte: Vec<u8> = (1..=255).filter(|byte| !b"\r\n".contains(byte)).collect();
    let text = [&every_byte[..], b"\n  -n \\c %s\t \n\xe2\x82\nends with \\\n", &every_byte.repeat(20), b"\n"].concat();
    let sandbox = shell.sweep("cat text", "").env("LC_ALL", "C.UTF-8");
    sandbox.write("text", &text).apply_and_wait().success();
    assert_eq!(raw_log(&sandbox, 0), text);
}

pub fn nothing_printed_passes_for_a_record(shell: Shell) {
    let record = "#sweep/1 run=0 succeeded exit=0 try=9 at=1+1";
    let script = format!(r"printf '%s\n\r%s\n%03700d%s\n' '{record}' '{record}' 0 '{record}'; exit 1");
    let setup = format!(r#"setup = ["echo '{record}'", "trap \"echo '{record}'\" EXIT"]"#);
    let sandbox = shell.sweep(&script, &setup);
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", ID, "--follow"]).exits(3);
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["failed"]));
    let log = sandbox.read(&format!("../state/local/{ID}/round-0/0/log"));
    assert_contains(&log, &format!("[setup] {record}\n"));
    assert_contains(&log, &format!("[t-000]+ {record}\n"));
    assert!(!log.lines().any(|line| line == record), "{log}");
}
