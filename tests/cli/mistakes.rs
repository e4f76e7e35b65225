//! What a wrong sweep file is told.

use insta::assert_snapshot;

use crate::minimal::{configs, refuses, remarks, sweep};
use crate::support::{Sandbox, assert_contains};

#[test]
fn all_wrong_settings_are_reported_together() {
    let text = "nmae = 'x'\nnode_fraction = 2\ntimeout = 'soon'\nsamples = 2\nsampler = 'sobel'\nwhere = 'a >'
random.lr = 'loguniform(0, 1)'\ngrid.empty = []\ngrid.one = 3\nzip = { a = [1, 2], b = [1] }
resources = { memory = '16 gigs', cpu = 'four' }\nmetrics.loss = 'lowest'\n[[overrides]]\ndepth = 3";
    assert_snapshot!(sweep(text).refusal(&[]));
}

#[test]
fn wrong_expressions_are_reported_beside_wrong_settings_and_without_echoes() {
    let text = "retrys = 1\nwhere = 'dept > 1'\nduration = 'twice * 60'\nnode_fraction = 'len(depth)'
grid.depth = [1, 2]\n[derived]\nwidth = 'deph * 64'\ntwice = 'width * 2'";
    assert_snapshot!(sweep(text).refusal(&[]));
    assert_eq!(sweep("gird.a = [1]\nderived.b = 'a'").refusal(&[]).matches("error:").count(), 1);
}

#[test]
fn what_needs_a_wrong_setting_does_not_echo_its_error() {
    for text in [
        "image = 'a b'\n[build]",
        "imgae = 'a'\n[build]",
        "image = 'a'\nbuild.dockerfile = 1",
        "samples = 0\nrandom.a = [1, 2]",
        "presets.big = 1\nresources = { preset = 'big', shrink = true }",
        "resources = { accelerator = 1, slices = 2 }",
        "identity = { user = 'ada', folder = 'relative', links = '.a' }",
        "mounts = [{ pvc = 'Data', path = '/data' }]",
        "args = { style = 'hydar', add = 'a' }",
        "code = { from = 'snapshoot', include = 'a' }",
        "secrets.T.env = 1\ncode = { credential = 'T', from = 'image' }",
        "target = 'jobset'\njobset = { cluster = 'a', project = 1, location = 'b' }",
        "vertex.nfs = { server = 'a', path = 'relative', name = 'a' }",
    ] {
        let said = Sandbox::with(&format!("command = 'train'\n{text}")).refusal(&[]);
        let heads = said.lines().filter(|line| ["error", "warning", "note"].iter().any(|head| line.starts_with(head)));
        assert_eq!(heads.count(), 1, "{said}");
    }
    assert_eq!(Sandbox::with("comand = 'train'").refusal(&[]).matches("error:").count(), 1);
}

#[test]
fn a_key_that_has_no_effect_by_itself_is_pointed_out() {
    for (text, said) in [
        ("sample_seed = 1", "`sample_seed` does nothing without [random]"),
        ("sampler = 'sobol'", "`sampler` does nothing without [random]"),
        ("code.url = 'https://example.com/a.git'", "nothing is fetched from `code.url`"),
        ("identity.group = 'lab'", "only the image's entrypoint is told the group's name"),
    ] {
        assert_contains(&remarks(&sweep(text), &[]), said);
    }
}

#[test]
fn several_syntax_errors_are_reported_together() {
    assert_snapshot!(sweep("timeout = 2h\nname = “lr”\n[grid]\na = [1]\na = [2]").refusal(&[]));
}

#[test]
fn a_top_level_key_below_a_header_is_told_where_it_belongs() {
    assert_snapshot!(sweep("base.a = 2\n[derived]\nwhere = \"a > 1\"").refusal(&[]));
    for table in ["base", "grid", "zip", "random", "derived", "env"] {
        for key in ["node_fraction", "max_parallel", "where"] {
            refuses(&format!("[{table}]\n{key} = '1'"), &format!("`{key}` is a top-level key"));
        }
    }
    assert_eq!(configs("[base]\n\"where\" = 1"), serde_json::json!([{"where": 1}]));
    assert_contains(&Sandbox::with("[base]\ncommand = 't'").refusal(&[]), "this one is inside a table");
}

#[test]
fn two_overrides_that_differ_only_in_resources() {
    assert_snapshot!(sweep("[[overrides]]\nresources.gpu = 1\n[[overrides]]\nresources.gpu = 2").refusal(&[]));
}

#[test]
fn a_key_that_base_nearly_has_is_a_warning_and_under_strict_any_new_key_is_an_error() {
    let sandbox = sweep("base = { optim.lr = 1, dropout = 0 }\n[grid]\ndropuot = [1]\nlr = [2]\nseed = [3]");
    assert_snapshot!(remarks(&sandbox, &[]));
    assert_eq!(sandbox.refusal(&["--set", "strict=true"]).matches("is not in `base`").count(), 3);
}

#[test]
fn a_schema_blames_the_value_and_the_rule() {
    let sandbox = sweep("schema = 'schema.json'\nbase.clip = inf\ngrid.lr = [0.1, -1]");
    sandbox.write("schema.json", "{\"properties\": {\n\"clip\": {\"type\": \"number\"},\n\"lr\": {\"minimum\": 0}}}");
    assert_snapshot!(sandbox.refusal(&[]));
    assert_eq!(remarks(&sandbox, &["--set", "where=lr > 0"]), "");
    assert_contains(&sandbox.write("schema.json", r#"{"$ref": "other.json"}"#).refusal(&[]), "points inside the file");
}

#[test]
fn each_mistake_is_named() {
    for (text, message) in [
        ("grid.a = [1]\nwhere = 'a > 1'", "`where` drops every run"),
        ("grid.a = [1]\nwhere = 'a'", "must be true or false"),
        ("grid.a = [1]\nzip.a = [1]", "`a` gets its values in two places"),
        ("grid.a.b = [1]\ngrid.'a.b' = [2]", "`a.b` is given twice"),
        ("grid.optimizer = 'adam'", "an axis is a list: [\"adam\"]"),
        ("base.depth = 1\n[[overrides]]\nunset = ['dpeth']", "did you mean `depth`?"),
        ("derived.a = '[nope]'", "`nope` is not defined"),
        ("grid.a = [1, 0]\nderived.b = '1 / a'", "the run with a = 0"),
        ("derived.a = 'int(2.5)'", "it is a filter"),
        ("env.A = '{{ run.idd }}'", "`run.idd` is not defined"),
        ("base = 'nope.yaml'", "there is no such file"),
        ("duration = '2 hourz'", "not a length of time"),
        ("resources.memory = 16", "is the unit missing?"),
        ("metrics.a = { goal = 'max', pattern = 'a' }", "it has no group"),
    ] {
        refuses(text, message);
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let (raw, escaped) = ("\u{1b}[2J\u{9b}2J\u{7}\u{202e}\r.", r"\u001b[2J\u009b2J\u0007\u202e\r.");
    let files = [
        format!("# {raw}"),
        "typo = '\u{9b}2J\u{85}\u{202e}'".to_owned(),
        format!("\"{escaped}\" = 1\ntarget = \"{escaped}\"\nbase = \"{escaped}.yaml\""),
        format!("derived.a = \"config['{escaped}'].b\""),
        format!(
            "grid.\"{escaped}\" = [\"{escaped}\", 2]\n[[overrides]]\nname = \"{escaped}\"\n[[overrides]]\nset.a = 1"
        ),
        "name = 'a\u{202e}b'".to_owned(),
        "base = 'raw.yaml'".to_owned(),
        "base = 'raw.json'".to_owned(),
    ];
    let colours = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
    for text in files {
        let sandbox = sweep(&text).env("CLICOLOR_FORCE", "1");
        sandbox.write("raw.yaml", format!("a: [{raw}")).write("raw.json", format!("{{\"a\": {raw}"));
        let output = sandbox.sweep(&["plan", "sweep.toml"]);
        // With colours forced, nothing is stripped on the way out.
        let shown = output.stdout + &output.stderr;
        let shown = colours.replace_all(&shown, "");
        assert!(output.code <= 1 && !shown.is_empty(), "{text:?}: {shown:?}");
        assert!(!shown.contains(|c: char| c != '\n' && (c.is_control() || c == '\u{202e}')), "{text:?}: {shown:?}");
    }
}
