//! What version 1's rows mean in later versions. `tests/cli/releases.rs` opens a whole ledger that 0.1 wrote.

use itertools::Itertools;
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use super::{Ledger, schema};
use crate::analysis::history::Submitted;
use crate::model::run::{BatchKind, ReasonCode};

/// This machine made the launch and its first retry, and has seen a colleague's second retry.
const ROWS_OF_VERSION_1: &str = r#"
    INSERT INTO launches (key, target, server, namespace, id, created, sweep, header, recipe, recipe_round,
        seen_recipe, submitted)
    VALUES (1, 'local', '', '', 'a', 5, 's', '{"version":1,"id":"a","created":5,"sweep":"s","user":"u","git":null,
        "round":2,"retried":9000,"runs":2,"digest":"d","code":null,"snapshot":null,"output":false,"eventful":false}',
        'ours', 1, 'theirs', TRUE);
    INSERT INTO runs (launch, run_index, id, stamp, earlier_attempts, afresh, round, state, reason, attempts, recorded,
        restarted, metrics, ended)
    VALUES (1, 0, '000000000000', 0, 0, 0, 1, 'failed', 'it failed, and its pod is gone', 1, 0, 0, 'loss=1', 7),
        (1, 1, '000000000001', 0, 2, 0, 2, 'failed', 'evicted', 3, 0, 0, '', 10);
    PRAGMA user_version = 1;"#;

fn state_dir_of_version_1() -> TempDir {
    let folder = TempDir::new().unwrap();
    let connection = Connection::open(Ledger::path(folder.path())).unwrap();
    connection.execute_batch(&[include_str!("version_1.sql"), ROWS_OF_VERSION_1].concat()).unwrap();
    folder
}

#[test]
fn retries_become_batches_and_reasons_get_codes() {
    let folder = state_dir_of_version_1();
    let ledger = Ledger::open(folder.path()).unwrap();
    let entry = ledger.entries().unwrap().remove(0);
    let status = ledger.status(&entry).unwrap();
    assert_eq!(entry.submitted, Submitted::Finished);

    let batches = status.batches.iter().map(|batch| (batch.kind, batch.sequence)).collect_vec();
    assert_eq!(batches, [(BatchKind::First, 5), (BatchKind::Retry, 7000), (BatchKind::Retry, 9000)]);
    let recipe = |batch| ledger.recipe_up_to(&entry.destination, &entry.header, batch).unwrap().unwrap();
    let recipes = [0, 2].map(recipe).map(|recipe| (recipe.batch, recipe.text, recipe.is_own));
    assert_eq!(recipes, [(0, "theirs".to_owned(), false), (1, "ours".to_owned(), true)]);

    let reasons = status.runs.iter().map(|run| run.reason.clone().unwrap()).collect_vec();
    let by_exit_code = ReasonCode::FailedByExitCode.because("it failed, and its pod is gone");
    assert_eq!(reasons, [by_exit_code, ReasonCode::Other.because("evicted")]);
    assert_eq!((status.runs[0].metrics.0.as_str(), status.runs[1].attempts), ("loss=1", 3));
}

#[test]
fn an_old_ledger_that_cannot_be_written_can_still_be_read() {
    let folder = state_dir_of_version_1();
    let original = Connection::open_with_flags(Ledger::path(folder.path()), OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let copy = schema::read_only_copy(&original).unwrap();
    assert_eq!(super::batches::select(&copy, 1).unwrap().len(), 3);
    // A write to the copy would be lost without a word.
    assert!(copy.execute("DELETE FROM runs", []).is_err());
}

#[test]
fn a_migrated_ledger_keeps_each_small_snapshot_once_and_drops_the_one_launched_longest_ago() {
    let folder = state_dir_of_version_1();
    let ledger = Ledger::open(folder.path()).unwrap();
    let entry = ledger.entries().unwrap().remove(0);
    let (at, header) = (&entry.destination, &entry.header);
    assert_eq!(ledger.snapshot_of(at, header).unwrap(), None);
    let keep = |name: &str, size: usize| ledger.keep_snapshot(at, header, name, &vec![7; size]).unwrap();
    let size_of = |name: &str| ledger.snapshot(name).unwrap().map(|archive| archive.len());

    let largest = Ledger::MAX_SNAPSHOT_BYTES;
    keep("too large", largest + 1);
    assert_eq!((ledger.snapshot_of(at, header).unwrap().as_deref(), size_of("too large")), (Some("too large"), None));
    for number in 0..Ledger::MAX_BYTES_OF_ALL_SNAPSHOTS / largest {
        keep(&number.to_string(), largest);
    }
    keep("0", largest);
    assert_eq!(["0", "1", "2"].map(size_of), [Some(largest); 3]);
    keep("new", 1);
    assert_eq!(["0", "1", "2", "new"].map(size_of), [Some(largest), None, Some(largest), Some(1)]);
}
