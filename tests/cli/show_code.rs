//! `show --code` and the code's part of `show --diff`, for launches on this machine.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::show::{apply, diff, show};
use crate::support::{Sandbox, assert_contains, column, files_beneath};

const SWEEP: &str = "target = 'local'\ncommand = ['true']\n";

fn ledger(sandbox: &Sandbox) -> rusqlite::Connection {
    rusqlite::Connection::open(sandbox.path("../state/ledger.sqlite")).unwrap()
}

#[test]
fn a_snapshot_outlives_its_launch_and_never_lands_on_other_files() {
    let sandbox = Sandbox::with(&format!("{SWEEP}code.from = 'snapshot'"));
    sandbox.write("lib/é x.py", "one\ntwo\n").write("gone.txt", "old\n").write("weights", [0, 1]).write("run", "");
    sandbox.shell("chmod +x run");
    apply(&sandbox, "a", &[]);
    sandbox.write("lib/é x.py", "one\n2\n").write("new.txt", "new\n").write("weights", [0, 2]).shell("rm gone.txt");
    apply(&sandbox, "b", &["--rerun", "stale"]);
    sandbox.sweep(&["delete", "a", "b"]).success();

    sandbox.sweep(&["show", "a", "--code", "../then/deep"]).success().says("from the ledger");
    assert_eq!(files_beneath(&sandbox.path("../then")).len(), 6);
    assert_eq!(sandbox.read("../then/deep/lib/é x.py"), "one\ntwo\n");
    assert_ne!(sandbox.path("../then/deep/run").metadata().unwrap().permissions().mode() & 0o100, 0);
    sandbox.sweep(&["show", "b", "--code", "../then/deep"]).exits(1).says("is not empty");
    sandbox.sweep(&["show", "b", "--code", "new.txt"]).exits(1).says("cannot put the code in new.txt");
    assert_eq!(sandbox.read("../then/deep/lib/é x.py"), "one\ntwo\n");

    // The old code is no part of the project that it is put in, and is the same code when it is a project itself.
    sandbox.sweep(&["show", "a", "--code", "inside"]).success();
    assert_eq!(sandbox.plan(&[])["runs"][0]["standing"], "done");
    assert_eq!(diff(&sandbox, "a", &["inside/sweep.toml"])["code"]["same"], true);

    for other in [&["b"][..], &[]] {
        let files = &diff(&sandbox, "a", other)["code"]["files"];
        assert_eq!(column(files, "path"), json!(["gone.txt", "lib/é x.py", "new.txt", "weights"]));
        assert_eq!(column(files, "status"), json!(["removed", "changed", "added", "changed"]));
        assert_eq!(
            [&files[1]["patch"], &files[3]["patch"]],
            [&json!("@@ -1,2 +1,2 @@\n one\n-two\n+2\n"), &json!(null)]
        );
    }
    assert_contains(&show(&sandbox, &["a", "--diff", "b"]), "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+new\n");
}

#[test]
fn a_damaged_snapshot_or_one_with_more_than_plain_files_leaves_nothing() {
    let sandbox = Sandbox::with(&format!("{SWEEP}code = {{ from = 'snapshot', private = true }}"));
    apply(&sandbox, "a", &[]);
    ledger(&sandbox).execute("UPDATE snapshots SET archive = x'00'", []).unwrap();
    sandbox.sweep(&["show", "a", "--code", "../whole"]).success().says("from local");
    sandbox.sweep(&["delete", "a"]).success();
    sandbox.sweep(&["show", "a", "--code", "../out"]).exits(1).says("does not match its checksum");

    let outside = sandbox.path("../outside");
    let (file, link) = (tar::EntryType::Regular, tar::EntryType::Symlink);
    for (name, kind) in [("../outside", file), (outside.to_str().unwrap(), file), (".git/config", file), ("link", link)]
    {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_mode(0o644);
        header.set_cksum();
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        archive.append(&header, &[][..]).unwrap();
        let bytes = archive.into_inner().unwrap().finish().unwrap();
        let sha256: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        ledger(&sandbox).execute("UPDATE snapshots SET sha256 = ?, archive = ?", (&sha256, &bytes)).unwrap();
        ledger(&sandbox).execute("UPDATE launches SET header = json_set(header, '$.snapshot', ?)", [&sha256]).unwrap();
        sandbox.sweep(&["show", "a", "--code", "../out"]).exits(1).says("is not a plain file of a project");
    }
    assert!(!outside.exists() && !sandbox.path("../out").exists());
}

#[test]
fn a_commit_is_restored_only_if_it_is_what_ran() {
    let sandbox = Sandbox::with(&format!("{SWEEP}code.from = 'git'"));
    let first =
        sandbox.write("train.py", "one\n").shell("git init -q; git add .; git commit -qm a; git rev-parse HEAD");
    apply(&sandbox, "a", &[]);
    sandbox.write("train.py", "two\n");
    apply(&sandbox, "dirty", &["--rerun", "all"]);
    sandbox.shell("git commit -qam b");
    apply(&sandbox, "b", &["--rerun", "all"]);

    assert_eq!(sandbox.sweep(&["show", "a", "--code", "../then", "-o", "json"]).success().json()["commit"], first);
    assert_eq!(
        sandbox.shell("cd ../then; git status --porcelain; git rev-parse HEAD; cat train.py"),
        format!("{first}\none")
    );
    assert_eq!(diff(&sandbox, "a", &["b"])["code"]["files"][0]["patch"], "@@ -1 +1 @@\n-one\n+two\n");
    sandbox
        .sweep(&["show", "dirty", "--code", "../out"])
        .exits(1)
        .says("cannot be restored")
        .says("with uncommitted changes");
    assert_eq!(diff(&sandbox, "a", &["dirty"])["code"]["same"], json!(null));

    sandbox.shell("rm -rf .git");
    sandbox.sweep(&["show", "a", "--code", "../out"]).exits(1).says("no repository here has the commit");
    assert!(!sandbox.path("../out").exists());
}
