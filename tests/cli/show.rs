//! `show` and `--note`: a launch's sweep file, and what sets launches apart.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, column};

const LOCAL: &str = "target = 'local'\ncommand = ['true']\n";

pub fn apply(sandbox: &Sandbox, id: &str, args: &[&str]) {
    sandbox.sweep(&[&["apply", "sweep.toml", "--wait", "--launch-id", id], args].concat()).success();
}

pub fn show(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.sweep(&[&["show"], args].concat()).success().stdout
}

pub fn diff(sandbox: &Sandbox, id: &str, args: &[&str]) -> Value {
    sandbox.sweep(&[&["show", id, "-o", "json", "--diff"], args].concat()).success().json()
}

fn runs(sandbox: &Sandbox, args: &[&str]) -> Value {
    let plan = sandbox.plan(args);
    json!(["id", "name", "config", "argv"].map(|field| column(&plan["runs"], field)))
}

/// Returns the shown file, which must give the same runs and command lines in a project that has no other file.
#[track_caller]
fn shown_and_planned_again(sandbox: &Sandbox, flags: &[&str]) -> String {
    let planned = runs(sandbox, flags);
    apply(sandbox, "a", flags);
    sandbox.sweep(&["delete", "a"]).success();
    let shown = sandbox.sweep(&["show", "a"]).success();
    assert_eq!(shown.stderr, "");
    assert_eq!(runs(&Sandbox::with(&shown.stdout), &[]), planned, "{}", shown.stdout);
    shown.stdout
}

#[test]
fn all_layers_become_one_plain_file() {
    let sandbox = Sandbox::with(
        "extends = 'team.toml'\nsetup = \"true\\ntrue 'it'\"\nargs = { list = 'json', null = 'lower' }\nsamples = 2\nwhere = 'seed < 9'\n\
         base = ['base.json', { 'where' = 'here', odd = [inf, 1e-7, -0.0, 2024-01-15, { 'a.b' = {} }], text = \"\\u001b\\t'\\\"\\\\ {{ a }}\\r\\n\" }]\n\
         labels.'example.com/team' = 1.10\nrandom.lr = 'loguniform(1e-4, 1)'\n\
         [grid]\nseed = [0, 1]\noptim = [{ name = 'sgd' }]\n'optim.decay' = [0.5]\n\
         [[overrides]]\n[[overrides]]\nset.model.width = 8\nzip = [{ a.b = [1], c = [2] }]\n\
         [profiles.small]\nbase.model.depth = 1\n[profiles.unused]\nretries = 3",
    );
    sandbox.write("team.toml", format!("{LOCAL}derived.twice = 'seed * 2'"));
    sandbox.write("base.json", r#"{"model": {"width": 4, "depth": 2}, "empty": {}}"#);
    let shown = shown_and_planned_again(&sandbox, &["--profile", "small", "--set", "derived.nothing=none"]);
    for part in ["# launch:  a (deleted)\n", "# by:      ada, 20", "# file:    sweep.toml\n", "\nmodel.depth = 1\n"] {
        assert_contains(&shown, part);
    }
    assert!(!shown.contains("inline_files") && !shown.contains("retries"), "{shown}");
}

#[test]
fn what_one_toml_table_cannot_say_is_carried_in_inline_files() {
    let with_base = |base: &str, rest: &str| {
        let sandbox = Sandbox::with(&format!("{LOCAL}{rest}"));
        sandbox.write("base.yaml", base);
        sandbox
    };
    let base = "dropout: null\nno: [1, null, {a: ~}]\n'a.b': 1\n'': 2\nmodel: {'x.y': .nan, text: \"\u{27}''\\n\", empty: {}}\n";
    let sandbox = with_base(base, "base = 'base.yaml'\ngrid.dropout = '[none, 0.1]'\nargs = 'json'");
    let planned = |sandbox: &Sandbox| ["id", "config"].map(|field| column(&sandbox.plan(&[])["runs"], field));
    apply(&sandbox, "a", &[]);
    assert_eq!(planned(&Sandbox::with(&show(&sandbox, &["a"]))), planned(&sandbox));

    // The ids would be the same if these keys were not passed, and the program would then run with its own values.
    let only_overrides =
        "base = ['base.yaml', { lr = 2 }]\nargs = { only_overrides = true, list = 'json' }\ngrid.seed = [0]";
    let sandbox = with_base("lr: 1\nsteps: 1\nkept: 1\nlayers: [{width: 1}]", only_overrides);
    let flags = ["--set", "base.steps=5", "--set", "base.new.key=1", "--set", "base.layers.0.width=2"];
    assert_contains(&shown_and_planned_again(&sandbox, &flags), "steps: 1");

    // In one table, `first` would be computed before the `second` that it reads.
    let sandbox = with_base("second: 1", "base = 'base.yaml'\nderived.first = 'second + 1'");
    assert_contains(&shown_and_planned_again(&sandbox, &["--set", "derived.second=5"]), "extends = ");

    let sandbox = with_base("", "kubernetes.template = 'jobs/mine.j2'\nimage = 'x'");
    sandbox.write(
        "jobs/mine.j2",
        "{% extends 'job.yaml.j2' %}{% block pod_spec %}\n{{ super() }}\n      hostname: mine\n{% endblock %}",
    );
    let elsewhere = Sandbox::with(&shown_and_planned_again(&sandbox, &[]));
    assert_contains(
        &elsewhere.sweep(&["apply", "sweep.toml", "--dry-run", "--target", "kubernetes"]).success().stdout,
        "hostname: mine",
    );
    assert_contains(
        &Sandbox::with("command = 'true'\ninline_files.base.yaml = 'a: 1'").refusal(&[]),
        "a file's name in quotes",
    );
}

#[test]
fn the_head_names_the_runs_that_were_chosen_and_what_a_retry_changed() {
    let sandbox = Sandbox::with("target = 'local'\ncommand = ['sh', '-c', '[ -n \"$OK\" ]']\ngrid.seed = [0, 1, 2]");
    sandbox.sweep(&["apply", "sweep.toml", "--wait", "--launch-id", "a", "--only", "seed > 0"]).exits(3);
    sandbox.sweep(&["retry", "a", "--wait", "--set", "env.OK=yes"]).success();
    let shown = show(&sandbox, &["a"]);
    for part in ["2 of the 3 that this file makes\n", "chosen with --only 'seed > 0'\n", "env.OK: not set → \"yes\"\n"]
    {
        assert_contains(&shown, part);
    }
    assert!(!shown.contains("[env]"), "{shown}");
    let fields = sandbox.sweep(&["show", "a", "-o", "json"]).success().json();
    assert_eq!(fields["later_batches"][0]["changes"], json!([{ "key": "env.OK", "new": "yes" }]));
    assert_eq!([&fields["only"], &fields["settings"]["grid"]], [&json!(["seed > 0"]), &json!({ "seed": [0, 1, 2] })]);
    assert_eq!(fields["text"], shown);
}

#[test]
fn a_note_stays_text_everywhere_and_changes_no_run() {
    const NOTE: &str = "</script><b>warm</b> \u{1b}[2J\nretries = 9\r\u{202e}é";
    let sandbox = Sandbox::with(LOCAL);
    sandbox.sweep(&["apply", "sweep.toml", "--note", &"é".repeat(501)]).exits(2).says("may have 500");
    apply(&sandbox, "a", &["--note", NOTE]);
    for command in [&["list"][..], &["status", "a"], &["show", "a"]] {
        let text = sandbox.sweep(command).success().stdout;
        assert_contains(&text, "</script><b>warm</b> \\u{1b}[2J");
        assert!(!text.contains(['\u{1b}', '\r', '\u{202e}']) && !text.contains("\nretries"), "{text}");
        let fields = sandbox.sweep(&[command, &["-o", "json"]].concat()).success().json();
        assert_eq!(fields.get(0).unwrap_or(&fields)["note"], NOTE);
    }
    let page = sandbox.sweep(&["report", "a", "--out", "-"]).success().stdout;
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    assert!(serde_json::from_str::<Value>(data).unwrap()["facts"].as_array().unwrap().contains(&json!(["note", NOTE])));

    assert_eq!(sandbox.plan(&[])["runs"][0]["standing"], "done");
    sandbox.sweep(&["apply", "sweep.toml", "--note", "another"]).success().says("the note is not kept");
}

#[test]
fn list_and_diff_tell_launches_of_one_sweep_apart() {
    let sandbox = Sandbox::with(&format!("{LOCAL}base.steps = 1\ngrid.seed = [0, 1]"));
    sandbox.write("train.py", "one\n");
    apply(&sandbox, "a", &[]);
    assert!(!sandbox.sweep(&["list"]).success().stdout.contains("NOTE"));
    assert_contains(&show(&sandbox, &["a", "--diff"]), "settings: the same\n\nruns: the same 2\n\ncode: the same\n");
    apply(&sandbox, "b", &["--rerun", "all"]);
    apply(&sandbox, "c", &["--set", "base.steps=20"]);
    sandbox.write("train.py", "two\n").write("sweep.toml", format!("{LOCAL}base.steps = 20\ngrid.seed = [1, 2]"));
    apply(&sandbox, "d", &["--rerun", "stale"]);
    apply(&sandbox, "e", &["--rerun", "all", "--note", "once more"]);
    sandbox.sweep(&["delete", "b"]).success();
    let list = sandbox.sweep(&["list", "--all"]).success().stdout;
    let notes: Vec<_> = list.lines().map(|line| line.get(list.find("NOTE").unwrap()..).unwrap_or_default()).collect();
    assert_eq!(notes, ["NOTE", "once more", "(changed: code, grid.seed)", "(changed: base.steps=20)", "(as a)", ""]);
    let since = &sandbox.sweep(&["list", "-o", "json"]).success().json()[2]["changed_since"];
    assert_eq!(since, &json!({ "launch_id": "b", "code": false, "settings": ["base.steps"] }));

    let expected = "--- c\n+++ d\n\nsettings:\n  grid.seed: [0,1] → [1,2]\n\n\
        runs: 1 in both, 1 only in c, 1 only in d\n  - sweep-000  seed=0\n  + sweep-001  seed=2\n\ncode:\n  changed train.py\n";
    assert_eq!(show(&sandbox, &["c", "--diff", "d"]), expected);
    assert_eq!(
        show(&sandbox, &["c", "--diff"]),
        expected.replace("+++ d", "+++ sweep.toml").replace("in d", "in sweep.toml")
    );
    let changed = diff(&sandbox, "d", &["sweep.toml", "--set", "retries=2", "--only", "seed == 1"]);
    assert_eq!(changed["settings"], json!([{ "key": "retries", "new": 2 }, { "key": "--only", "new": ["seed == 1"] }]));
    assert_eq!(changed["runs"]["only_in_old"][0]["config"], json!({ "steps": 20, "seed": 2 }));
    sandbox.sweep(&["show", "c", "--diff", "d", "--set", "retries=2"]).exits(2);
    std::fs::remove_file(sandbox.path("sweep.toml")).unwrap();
    sandbox.sweep(&["show", "c", "--diff"]).exits(1).says("cannot tell which file");
}
