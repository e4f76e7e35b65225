//! `sweep cp` on the local target. What every target must do is in the conformance suite.
//!
//! A fault in the middle of a copy comes from a `dd` of the test's own, which the reading shell finds first.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::scripted::{ID, scripted};
use crate::support::{Output, Sandbox, column, files_beneath};

const OUTPUT: &str = "output = 'out'\n";

fn finished(script: &str, rest: &str) -> Sandbox {
    let sandbox = scripted(&format!("cd \"$SWEEP_RUN_DIR\"\n{script}"), &format!("{OUTPUT}{rest}"));
    sandbox.apply_and_wait();
    sandbox
}

fn folder_of_first(sandbox: &Sandbox) -> PathBuf {
    sandbox.of_runs(ID, "dir")[0].as_str().unwrap().into()
}

fn cp(sandbox: &Sandbox, args: &[&str]) -> Output {
    sandbox.sweep(&[&["cp", "--to=got"], args].concat())
}

/// `after` runs whenever `dd` has read a file, whose path is `$file`.
fn cp_with_fault(sandbox: &Sandbox, after: &str, args: &[&str]) -> Output {
    let dd = format!("#!/bin/sh\nfile=${{1#if=}}\n/bin/dd \"$@\" || exit\n{after}\n");
    sandbox.write("tools/dd", dd);
    fs::set_permissions(sandbox.path("tools/dd"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", sandbox.path("tools").display(), std::env::var("PATH").unwrap());
    let mut command = sandbox.program(env!("CARGO_BIN_EXE_sweep"));
    sandbox.finish(command.env("PATH", path).args(["cp", ID, "--to=got"]).args(args).spawn().unwrap())
}

/// The names in a folder, but for those that sweep itself gives every run.
fn names(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned());
    let mut names: Vec<_> = names.filter(|name| name != ".sweep-copy" && !name.starts_with("sweep-run.")).collect();
    names.sort();
    names
}

#[test]
fn any_name_arrives_and_only_what_has_changed_comes_again() {
    let sandbox = finished("mkdir -p empty/too; : >nothing; printf one >last.ckpt; echo >tool; chmod +x tool", "");
    let (from, to, long) = (folder_of_first(&sandbox), sandbox.path("got/t-000"), "x".repeat(255));
    let mut odd: Vec<&[u8]> = vec![b"a b", b"new\nline\n", b"-rf", b"it's $(id) `id` * \\n |", b"..a", long.as_bytes()];
    odd.extend(cfg!(target_os = "linux").then_some(&b"\xff\xfe"[..]));
    let content = |name: &[u8]| name.repeat(2000);
    for name in &odd {
        let folder = from.join("sub").join(OsStr::from_bytes(name));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(OsStr::from_bytes(name)), content(name)).unwrap();
    }
    (0..210).for_each(|number| fs::write(from.join(format!("sub/{number}")), number.to_string()).unwrap());

    assert_eq!(cp(&sandbox, &[ID]).success().stdout, "got/t-000\n");
    assert_eq!(names(&to), ["empty", "last.ckpt", "nothing", "sub", "tool"]);
    for file in files_beneath(&from.join("sub")) {
        assert!(fs::read(to.join(file.strip_prefix(&from).unwrap())).unwrap() == fs::read(&file).unwrap(), "{file:?}");
    }
    assert!(to.join("empty/too").is_dir() && to.join("tool").metadata().unwrap().permissions().mode() & 0o100 != 0);

    cp(&sandbox, &[ID]).success().says("copied 0 files (0 B) of 1 run");
    // One is rewritten at the same size, and the copy of another is cut short.
    fs::write(from.join("last.ckpt"), "two").unwrap();
    sandbox.write("got/t-000/sub/100", "1").write("got/t-000/.sweep-part-left", "");
    let again = &cp(&sandbox, &[ID, "-o", "json"]).success().json()[0];
    assert_eq!([&again["copied"], &again["bytes"], &again["path"]], [&json!(2), &json!(6), &json!("got/t-000")]);
    assert_eq!([sandbox.read("got/t-000/last.ckpt"), sandbox.read("got/t-000/sub/100")], ["two", "100"]);
    assert!(!sandbox.has("got/t-000/.sweep-part-left"));
}

#[test]
fn links_stay_inside_and_none_in_the_destination_is_followed() {
    let script =
        "mkdir ckpt logs; printf nine >ckpt/9.pt; ln -s \"$PWD/ckpt/9.pt\" ckpt/last.ckpt; ln -s ../ckpt logs/latest
        ln ckpt/9.pt hard; echo a >logs/a; mkfifo pipe; ln -s ../../run.sh up; ln -s \"$HOME\" home; ln -s loop loop";
    let sandbox = finished(script, "");
    let to = sandbox.path("got/t-000");
    cp(&sandbox, &[ID, "--include=last.ckpt"]).success().says("copied 1 file");
    assert_eq!((names(&to), sandbox.read("got/t-000/ckpt/last.ckpt")), (vec!["ckpt".to_owned()], "nine".to_owned()));

    sandbox.write("mine/file", "mine");
    symlink(sandbox.path("mine/file"), to.join("hard")).unwrap();
    symlink(sandbox.path("mine"), to.join("logs")).unwrap();
    cp(&sandbox, &[ID]).exits(1).says("cannot copy t-000/logs/a: got/t-000/logs is a file or a link");
    assert_eq!((names(&sandbox.path("mine")), sandbox.read("mine/file")), (vec!["file".to_owned()], "mine".to_owned()));

    fs::remove_file(to.join("logs")).unwrap();
    cp(&sandbox, &[ID]).success().says("leaving out t-000/pipe, a pipe, a socket or a device, and 3 more");
    assert_eq!(names(&to), ["ckpt", "hard", "logs"]);
    assert_eq!(sandbox.read("got/t-000/hard"), "nine");
    let ends = ["ckpt/last.ckpt", "logs/latest"].map(|link| to.join(link).read_link().unwrap());
    assert_eq!(ends, ["9.pt", "../ckpt"].map(PathBuf::from));

    fs::remove_dir_all(&to).unwrap();
    symlink(sandbox.path("mine"), &to).unwrap();
    cp(&sandbox, &[ID]).exits(1).says("got/t-000 is a file or a link");
    assert_eq!(names(&sandbox.path("mine")), ["file"]);
}

#[test]
fn a_file_that_changes_while_it_is_read_never_passes_for_whole() {
    let sandbox =
        finished("printf 'old\\0' >busy.pt; printf 'old\\0' >once.pt; echo a >log; echo b >gone; echo c >bad", "");
    cp(&sandbox, &[ID, "--include=busy.pt"]).success();
    fs::write(folder_of_first(&sandbox).join("busy.pt"), "new\0").unwrap();
    let faults = r#"case $file in
        */busy.pt) printf 'more\0' >>"$file" ;;
        */once.pt) [ -e once ] || { : >once; printf 'new\0' >"$file"; } ;;
        */log) echo more >>"$file" ;;
        */gone) rm "$file" ;;
        */bad) echo "dd: error reading '$file': Input/output error" >&2; exit 1 ;;
        esac"#;
    cp_with_fault(&sandbox, faults, &[])
        .exits(1)
        .says("cannot copy t-000/busy.pt: it kept changing")
        .says("cannot copy t-000/bad: Input/output error")
        .says("cannot copy t-000/gone: it was there a moment ago")
        .says("t-000/log is still growing");
    assert_eq!(names(&sandbox.path("got/t-000")), ["busy.pt", "log", "once.pt"]);
    let copies = ["busy.pt", "once.pt", "log"].map(|name| sandbox.read(&format!("got/t-000/{name}")));
    assert_eq!(copies, ["old\0", "new\0", "a\nmore\nmore\n"]);
    cp(&sandbox, &[ID]).success().says("copied 3 files");
}

#[test]
fn a_lost_shell_is_replaced_and_an_interrupt_leaves_no_part() {
    let sandbox = finished("echo $i >model", "grid.x = [0, 1]");
    // The reading shell is the child of `sweep` among this process's ancestors.
    let find = "[ ${file##*/} = model ] || exit 0; shell=$$; while sweep=$(ps -o ppid= -p $shell) &&
        ! ps -o comm= -p $sweep | grep -q 'sweep$'; do shell=$sweep; [ $shell -gt 1 ] || exit; done";
    cp_with_fault(&sandbox, &format!("{find}; kill -INT $sweep; while kill -0 $shell; do sleep 0.1; done"), &[])
        .exits(130);
    assert_eq!(names(&sandbox.path("got/t-000")), [""; 0]);

    cp_with_fault(&sandbox, &format!("{find}; kill -KILL $shell"), &[]).exits(1).says("cannot go on reading");
    assert_eq!(names(&sandbox.path("got/t-000")), [""; 0]);
    let once = format!("{find}; [ -e once ] || {{ : >once; kill -KILL $shell; }}");
    cp_with_fault(&sandbox, &once, &[]).success().says("trying again");
    assert_eq!([sandbox.read("got/t-000/model"), sandbox.read("got/t-001/model")], ["0\n", "1\n"]);
}

#[test]
fn the_best_are_those_that_results_ranks_first() {
    // The lowest loss is that of a run that fails, and the best run is not of the best config.
    let script = "set -- 1 9 3 4 0 8; shift $i; echo loss=$1 acc=$i; echo $i >model; [ $i != 4 ]";
    let sandbox = finished(script, "metrics = { loss = 'min', acc = 'max' }\ngrid = { lr = [1, 2, 3], seed = [0, 1] }");
    let chosen = |args: &[&str]| column(&cp(&sandbox, &[args, &["-o", "json"]].concat()).success().json(), "name");
    assert_eq!(chosen(&[ID, "--best"]), json!(["t-000"]));
    assert_eq!(names(&sandbox.path("got")), ["t-000"]);
    let ranked = column(&sandbox.sweep(&["results", ID, "--top=3", "-o", "json"]).success().json(), "name");
    assert_eq!(
        (chosen(&[ID, "--top=3"]), ranked),
        (json!(["t-000", "t-002", "t-003"]), json!(["t-000", "t-002", "t-003"]))
    );
    // The copies lie in the project, and are no change of its code.
    assert_eq!(sandbox.plan(&[])["runs"][0]["standing"], "done");
    assert_eq!(chosen(&[ID, "--best", "--sort=acc"]), json!(["t-005"]));
    assert_eq!(chosen(&["sweep.toml", "--best", "--set=mean_over=['seed']"]), json!(["t-002", "t-003"]));
    assert_eq!(chosen(&["sweep.toml", "t-004", "1", "4"]), json!(["t-004", "t-001"]));
    assert_eq!(chosen(&[ID, "--only=seed == 1", "--best"]), json!(["t-003"]));
    cp(&sandbox, &[ID, "--top=6"]).success().says("only 5 runs succeeded");

    cp(&sandbox, &[ID, "0", "--best"]).exits(2);
    sandbox.sweep(&["cp", ID, "--to=sweep.toml"]).exits(2).says("is not a folder");
    cp(&sandbox, &[ID, "--best", "--sort=los"]).exits(2).says("`loss`");
    cp(&sandbox, &[ID, "--include=[a"]).exits(2).says("is not a glob");
    cp(&sandbox, &[ID, "--include=*.ckpt"]).exits(1).says("no file matches");
    cp(&sandbox, &[ID, "9"]).exits(1).says("has no run `9`");
    fs::remove_dir_all(folder_of_first(&sandbox)).unwrap();
    let problems = column(&cp(&sandbox, &[ID, "0", "1", "-o", "json"]).exits(1).json(), "problems");
    assert_eq!(problems, json!([["t-000 has no folder"], Value::Array(vec![])]));
}

#[test]
fn the_files_of_two_runs_or_two_launches_never_share_a_folder() {
    let sandbox = finished("echo $SWEEP_LAUNCH_ID >$SWEEP_LAUNCH_ID.txt", "grid.x = [0]");
    let apply = |args: &[&str]| sandbox.sweep(&[&["apply", "sweep.toml", "--wait"], args].concat()).success();
    cp(&sandbox, &["sweep.toml"]).success();
    apply(&["--launch-id=again", "--rerun=all"]);
    cp(&sandbox, &["sweep.toml"]).success().says("is now in got/t-000.brave-otter");
    assert_eq!(
        [names(&sandbox.path("got/t-000")), names(&sandbox.path("got/t-000.brave-otter"))],
        [["again.txt"], ["brave-otter.txt"]]
    );
    // The first launch's folder has been moved aside in `output` too.
    sandbox.sweep(&["cp", ID, "--to=first"]).success();
    assert_eq!(names(&sandbox.path("first/t-000")), ["brave-otter.txt"]);
    let moved = names(&sandbox.path("out")).into_iter().find(|name| name.contains(".before-")).unwrap();
    fs::remove_dir_all(sandbox.path("out").join(moved)).unwrap();
    sandbox.sweep(&["cp", ID, "--to=first"]).exits(1).says("has the files of the launch `again`");

    apply(&["--launch-id=other", "--set=grid.x=[1]"]);
    cp(&sandbox, &["other"]).exits(1).says("got/t-000 has the files of another run");
    assert_eq!(names(&sandbox.path("got/t-000")), ["again.txt"]);
    sandbox.write("mine/t-000/notes", "").sweep(&["cp", "other", "--to=mine"]).exits(1).says("has not put there");
    assert_eq!(files_beneath(&sandbox.path("mine")).len(), 1);
}
