//! What the runner leaves in a run's folder, and whose that folder is.

use serde_json::{Value, json};

use crate::scripted::ID;
use crate::shell::Shell;
use crate::support::{Sandbox, assert_contains};

fn folder(sandbox: &Sandbox, run: usize) -> String {
    format!("out/{}", sandbox.plan(&[])["runs"][run]["id"].as_str().unwrap())
}

fn description(sandbox: &Sandbox, folder: &str) -> Value {
    serde_json::from_str(&sandbox.read(&format!("{folder}/sweep-run.json"))).unwrap()
}

pub fn a_folder_describes_its_run_and_keeps_its_log(shell: Shell) {
    let odd = "it's \"so\" \\n\\ %s $(id)\n\t\u{1}\u{1f} é 🎲\n";
    let script = r#"cp "$SWEEP_RUN_DIR/sweep-run.json" early$i; echo "try $SWEEP_ATTEMPT $KEY"; printf %04000d 0; echo
        echo loss=2.; echo loss=-.5E1; echo loss=nan; [ $i.$SWEEP_ATTEMPT = 0.2 ] || exit 7"#;
    let rest = format!(
        "output = 'out'\nretries = 1\nnode_fraction = 0.5\nsecrets.KEY.env = 'KEY'\nmetrics = {{ loss = 'min', none = 'max' }}\n\
         base = {{ clip = inf, model = {{ width = 1, name = '' }} }}\ngrid = {{ 'model.name' = [{}, 'b'], seed = [3] }}",
        json!(odd)
    );
    let sandbox = shell.sweep(script, &rest).env("KEY", "hf_SECRET0123456789");
    sandbox.apply_and_wait().exits(3);

    let first = folder(&sandbox, 0);
    let found = description(&sandbox, &first);
    let argv = ["/bin/sh", "run.sh", "--clip=inf", "--model.width=1", &format!("--model.name={odd}"), "--seed=3"];
    assert_eq!(found["config"], json!({ "clip": "inf", "model": { "width": 1, "name": odd }, "seed": 3 }));
    assert_eq!(found["argv"], json!(argv));
    assert_eq!(json!([found["version"], found["name"], found["launch"]["id"]]), json!([1, "t-000", ID]));
    let loss = json!({ "loss": { "last": "nan", "min": -5.0, "max": 2 } });
    assert_eq!(found["outcome"]["metrics"], if shell.has_awk() { loss } else { json!({}) });
    assert!(found["outcome"]["usage"]["cpu_seconds"].is_number());
    let ending = |found: Value| json!(["state", "exit_code", "attempt"].map(|field| &found["outcome"][field]));
    assert_eq!(ending(found), json!(["succeeded", 0, 2]));
    assert_eq!(ending(description(&sandbox, &folder(&sandbox, 1))), json!(["failed", 7, 2]));
    assert_eq!(ending(serde_json::from_str(&sandbox.read("early0")).unwrap()), json!(["running", null, 2]));

    let log = sandbox.read(&format!("{first}/sweep-run.log"));
    let lines: String = log.split_inclusive('\n').filter_map(|line| line.strip_prefix("[t-000]")).collect();
    assert_eq!(lines.replace("\n+ ", "").replace("\n ", "\n").trim_start(), sandbox.logs_of(&["0"]));
    assert!(log.contains("try 1 [secret]") && log.contains("try 2 [secret]"), "{log}");
    assert_eq!(sandbox.path("out").read_dir().unwrap().count(), 2);
}

pub fn the_runners_files_give_no_metric_and_their_failure_no_false_outcome(shell: Shell) {
    let script = r#"echo '{"other": 1}' >"$SWEEP_RUN_DIR/own.json"; seq 3000; echo loss=0.5; mkdir "$SWEEP_RUN_DIR/.sweep-run.""#;
    let in_files = if shell.has_awk() { ", index = { goal = 'min', from = '*.json' }" } else { "" };
    let sandbox = shell.sweep(script, &format!("output = 'out'\nmetrics = {{ loss = 'min'{in_files} }}"));
    let folder = folder(&sandbox, 0);
    std::fs::create_dir_all(sandbox.path(&folder)).unwrap();
    std::os::unix::fs::symlink("/dev/full", sandbox.path(&format!("{folder}/sweep-run.log"))).unwrap();
    sandbox.apply_and_wait().success();

    let log = sandbox.logs_of(&["0"]);
    for part in ["\n3000\n", "is not kept in the run's folder", "could not be written to its sweep-run.json"] {
        assert_contains(&log, part);
    }
    let row = &sandbox.sweep(&["results", ID, "-o", "json"]).success().json()[0];
    assert_eq!(json!([row["metrics"]["loss"], row["metrics"]["index"], row["reason"]]), json!([0.5, null, null]));
    assert_eq!(description(&sandbox, &folder)["outcome"]["state"], "running");
    assert!(sandbox.has(&format!("{folder}/.sweep-succeeded")));
}

pub fn no_launch_writes_in_a_folder_that_another_has_or_has_finished(shell: Shell) {
    // No permission keeps root from renaming, and busybox looks for no tool on the `PATH`.
    let mv = r#"mv() { case $2 in *.before-stuck-*) echo no right >&2; false ;; *) command mv "$@" ;; esac; }"#;
    let sandbox = shell.sweep(
        r#"echo $SWEEP_LAUNCH_ID >>"$SWEEP_RUN_DIR/who"; note began; await go"#,
        &format!("output = 'out'\nsetup = '{mv}'"),
    );
    let folder = folder(&sandbox, 0);
    let as_colleague = |args: &[&str]| {
        let mut command = sandbox.program(env!("CARGO_BIN_EXE_sweep"));
        sandbox.finish(command.env("SWEEP_STATE_DIR", sandbox.path("../colleague")).args(args).spawn().unwrap())
    };
    let apply = |id: &str| as_colleague(&["apply", "sweep.toml", "--wait", "--launch-id", id]);

    // A launch that was killed long ago has left its lease.
    sandbox.write(&format!("{}.lease", folder.replace('/', "/.")), "dead.1 1000000000 going\n");
    sandbox.start().await_note("began");
    apply("rival").exits(3).says("another launch has the same run under way");
    assert_contains(&as_colleague(&["logs", "rival"]).stdout, &format!("the launch {ID} has this run"));
    sandbox.write("go", "").sweep(&["wait", ID]).success();

    apply("stuck").exits(3).says("could not be moved aside");
    assert_contains(&as_colleague(&["logs", "stuck", "0"]).stdout, "no right\n");
    let owner = |folder: &str| {
        let found = description(&sandbox, folder);
        json!([sandbox.read(&format!("{folder}/who")).trim(), found["launch"]["id"], found["outcome"]["state"]])
    };
    assert_eq!(owner(&folder), json!([ID, ID, "succeeded"]));

    apply("later").success();
    let mut folders: Vec<_> = sandbox.path("out").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    let owners: Value = folders.iter().map(|folder| owner(folder.to_str().unwrap())).collect();
    assert_eq!(owners, json!([["later", "later", "succeeded"], [ID, ID, "succeeded"]]));
}

pub fn an_attempt_that_cannot_be_prepared_says_why(shell: Shell) {
    let setup = "setup = 'cp() { echo cp: out of inodes >&2; false; }'";
    let sandbox = shell.sweep("true", &format!("{setup}\ncode = {{ from = 'snapshot', private = true }}"));
    sandbox.apply_and_wait().exits(3).says("it never started");
    assert_contains(&sandbox.logs_of(&["0"]), "cp: out of inodes\nsweep: the run could not be started\n");
}
