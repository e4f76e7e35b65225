//! The ledger under several processes, `kill -9`, damage and a newer version.

use rusqlite::Connection;
use serde_json::json;

use crate::scripted::{ID, scripted};
use crate::support::{Sandbox, column, eventually};

const LEDGER: &str = "../state/ledger.sqlite";

fn integrity(sandbox: &Sandbox) -> String {
    Connection::open(sandbox.path(LEDGER)).unwrap().query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap()
}

#[test]
fn several_processes_make_and_share_one_ledger() {
    let sandbox = scripted("", "grid.x = [0, 1]");
    let names = ["a", "b", "c", "d"].map(|name| format!("--set=name={name}"));
    let applies = names.each_ref().map(|name| sandbox.spawn(&["apply", "sweep.toml", name, "--wait"]));
    for apply in applies {
        let said = sandbox.finish(apply).success().stderr;
        assert!(!said.contains("ledger"), "{said}");
    }
    for name in &names {
        assert_eq!(column(&sandbox.plan(&[name])["runs"], "standing"), json!(["done", "done"]));
    }
}

#[test]
fn applies_at_once_start_each_run_once() {
    let sandbox = scripted("echo $i >>ran", "grid.x = [0, 1]");
    let applies = [(); 4].map(|()| sandbox.spawn(&["apply", "sweep.toml"]));
    for output in applies.map(|apply| sandbox.finish(apply)) {
        assert!(!output.stderr.contains("unknown"), "{}", output.stderr);
        assert!(output.code == 0 || output.stderr.contains("again"), "{}", output.stderr);
    }
    sandbox.sweep(&["apply", "sweep.toml", "--wait"]).success();
    assert_eq!(sandbox.read("ran"), "0\n1\n");
}

#[test]
fn a_kill_in_the_middle_of_a_write_loses_nothing_earlier() {
    let sandbox = scripted("", "grid.x = [0]");
    sandbox.apply_and_wait().success();
    // A reader keeps the writer from committing, so the kill is sure to find it inside its transaction.
    let reader = Connection::open(sandbox.path(LEDGER)).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM runs").unwrap();
    let mut apply = sandbox.spawn(&["apply", "sweep.toml", "--set", "name=other"]);
    eventually("it is writing", || sandbox.has("../state/ledger.sqlite-journal"));
    apply.kill().unwrap();
    apply.wait().unwrap();
    drop(reader);

    assert_eq!(column(&sandbox.plan(&["--set", "grid.x=[0, 1]"])["runs"], "standing"), json!(["done", "new"]));
    sandbox.sweep(&["apply", "sweep.toml", "--set", "grid.x=[0, 1]", "--wait"]).success().says("1 done");
    assert_eq!(column(&sandbox.sweep(&["list", "--all", "-o", "json"]).success().json(), "name"), json!(["t", "t"]));
    assert_eq!(integrity(&sandbox), "ok");
}

#[test]
fn a_damaged_or_newer_ledger_is_named_kept_and_no_obstacle_to_delete() {
    type Spoil = fn(Vec<u8>) -> Vec<u8>;
    let cases: [(Spoil, &str); 4] = [
        (|_| b"not a database, though long enough to have a header".repeat(9), "is damaged"),
        (|sound| sound[..5000].to_vec(), "is damaged"),
        (|sound| [&sound[..4096], &vec![0xff; sound.len() - 4096]].concat(), "is damaged"),
        // SQLite keeps the schema's version at byte 60.
        (|sound| [&sound[..60], &99_u32.to_be_bytes(), &sound[64..]].concat(), "was written by a newer sweep"),
    ];
    for (spoil, message) in cases {
        let sandbox = scripted("note run $$; await never", "");
        sandbox.start().await_note("run");
        let spoiled = spoil(std::fs::read(sandbox.path(LEDGER)).unwrap());
        sandbox.write(LEDGER, &spoiled);
        sandbox.sweep(&["apply", "sweep.toml"]).exits(1).says(message).says("[sandbox]/state/ledger.sqlite");
        for args in [&["plan", "sweep.toml"][..], &["list"], &["status", "last"], &["delete", ID]] {
            let said = sandbox.sweep(args).success().stderr;
            assert_eq!(said.matches(message).count(), 1, "{args:?}: {said}");
        }
        sandbox.await_end_of("run");
        assert!(std::fs::read(sandbox.path(LEDGER)).unwrap() == spoiled);
    }
}

#[test]
fn a_launch_describes_itself_to_an_empty_ledger() {
    let sandbox = scripted("[ $i = 0 ] || [ $SWEEP_ATTEMPT = 2 ]", "grid.x = [0, 1]");
    sandbox.apply_and_wait().exits(3);
    std::fs::remove_file(sandbox.path(LEDGER)).unwrap();
    sandbox.sweep(&["retry", "last", "--wait"]).success();
    sandbox.sweep(&["apply", "sweep.toml"]).success().says("2 done");
}
