//! Bases, the user's config, `extends`, profiles, presets and `--set`.

use serde_json::json;

use crate::minimal::{refuses, remarks, sweep};
use crate::support::{Sandbox, assert_contains, column};

const USER_CONFIG: &str = "../home/.config/sweep/config.toml";

#[test]
fn bases_merge_in_order() {
    let sandbox = sweep("base = ['a.toml', 'b.yaml', 'c.json', { m.inline = 4 }]");
    sandbox.write("a.toml", "l = [1, 2]\nm = { toml = 1, yaml = 1, json = 1, inline = 1 }");
    sandbox.write("b.yaml", "l: [3]\nm: {yaml: 2, json: 2}").write("c.json", r#"{"m": {"json": 3}, "n": null}"#);
    assert_eq!(
        sandbox.configs(&[]),
        json!([{"l": [3], "m": {"toml": 1, "yaml": 2, "json": 3, "inline": 4}, "n": null}])
    );
}

#[test]
fn each_layer_beats_the_one_before() {
    let sandbox = sweep("extends = 'parent.toml'\nbase = { c = 3, d = 3, e = 3 }\nprofiles.p.base = { d = 4, e = 4 }");
    sandbox.write(USER_CONFIG, "base = { a = 1, b = 1, c = 1, d = 1, e = 1 }");
    sandbox.write("parent.toml", "base = { b = 2, c = 2, d = 2, e = 2 }");
    assert_eq!(
        sandbox.configs(&["--set", "base.e=5", "--profile", "p"]),
        json!([{"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}])
    );
    assert_eq!(sandbox.configs(&[])[0]["d"], 3);
}

#[test]
fn a_list_replaces_and_a_key_merges_however_it_is_spelled() {
    let sandbox = sweep("extends = 'parent.toml'\ngrid.'m.a' = [3]");
    sandbox.write("parent.toml", "grid.m = { a = [1, 2], b = [7] }");
    assert_eq!(sandbox.configs(&[]), json!([{"m": {"a": 3, "b": 7}}]));
}

#[test]
fn a_file_is_relative_to_the_file_that_names_it() {
    let sandbox = sweep("extends = 'team/common.toml'");
    sandbox.write("team/common.toml", "extends = '../root.toml'\nbase = 'base.yaml'\nschema = 'schema.json'");
    sandbox.write("root.toml", "grid.g = [1]").write("team/base.yaml", "a: team").write("base.yaml", "a: wrong");
    sandbox.write("team/schema.json", r#"{"required": ["a"]}"#);
    assert_eq!(sandbox.configs(&[]), json!([{"a": "team", "g": 1}]));
}

#[test]
fn a_shared_parent_counts_once_and_a_cycle_is_an_error() {
    let sandbox = sweep("extends = ['a.toml', 'b.toml']");
    sandbox.write("a.toml", "extends = 'c.toml'\nbase.x = 2").write("b.toml", "extends = 'c.toml'");
    assert_eq!(sandbox.write("c.toml", "base.x = 1").configs(&[]), json!([{"x": 2}]));
    assert_contains(&sandbox.write("c.toml", "extends = 'a.toml'").refusal(&[]), "a.toml → c.toml → a.toml");
}

#[test]
fn an_error_names_the_layer_that_gave_the_value() {
    let sandbox = sweep("extends = 'parent.toml'\n[profiles.p]\nnode_fraction = 7");
    let blames = |args: &[&str], place: &str| assert_contains(&sandbox.refusal(args), place);
    sandbox.write(USER_CONFIG, "\nnode_fraction = 7").write("parent.toml", "");
    blames(&[], "config.toml:2:17");
    sandbox.write("parent.toml", "\n\nnode_fraction = 7");
    blames(&[], "--> parent.toml:3:17");
    blames(&["--profile", "p"], "--> sweep.toml:6:17");
    blames(&["--profile", "p", "--set", "node_fraction=7"], "--> --set:1:15");
    blames(&["--profile", "pp"], "there is no profile `pp`");
}

#[test]
fn an_error_names_the_base_file_that_gave_the_value() {
    for (name, text, place) in [
        ("b.toml", "\n[m]\nx = -1", "b.toml:3:5"),
        ("b.yaml", "é: é\nm:\n  x: -1", "b.yaml:3:6"),
        ("b.json", "{\"m\":\n\n {\"x\": -1}}", "b.json:3:8"),
    ] {
        let sandbox = sweep(&format!("base = [{{ m.x = 1 }}, '{name}']\nschema = 'schema.yaml'"));
        sandbox.write(name, text).write("schema.yaml", "properties: {m: {properties: {x: {minimum: 0}}}}");
        assert_contains(&sandbox.refusal(&[]), &format!("--> {place}"));
    }
}

#[test]
fn set_reads_toml_unless_the_key_holds_a_string() {
    let sandbox = sweep("base = { tag = 'x', steps = 1, l = [{ w = 1 }] }\ngrid.seed = 'range(3)'");
    let sets = ["base.tag=1.10", "base.steps=10", "base.new=a b", "base.l.0.w=2.0", "grid.seed=[0]", "image=me/x:2"];
    let args: Vec<&str> = sets.into_iter().flat_map(|set| ["--set", set]).collect();
    assert_eq!(
        sandbox.configs(&args),
        json!([{"tag": "1.10", "steps": 10, "l": [{"w": 2.0}], "new": "a b", "seed": 0}])
    );
    assert_eq!(remarks(&sandbox, &args), "");
    sandbox.sweep(&["plan", "sweep.toml", "--set", "steps"]).exits(2);
    assert_contains(&sandbox.refusal(&["--set", "steps=2"]), "--set base.steps=2");
}

#[test]
fn a_set_that_probably_misses_its_aim_is_warned_of() {
    let sandbox = sweep("base = { amp = true, lr = 1 }\ngrid.lr = [1, 2]");
    assert_contains(
        &remarks(&sandbox, &["--set", "base.amp=False"]),
        "`base.amp`, which is a boolean, becomes a string",
    );
    assert_eq!(remarks(&sandbox, &["--set", "base.amp=\"False\""]), "");
    assert_contains(&remarks(&sandbox, &["--set", "base.lr=3"]), "this has no effect, because `lr` is swept");
}

#[test]
fn a_preset_can_be_chosen_and_changed() {
    let gpus = |sandbox: &Sandbox, args: &[&str]| column(&sandbox.plan(args)["runs"], "gpus");
    let sandbox = sweep("resources = 'small'\noverrides = [{}, { set.a = 1, resources = 'big' }]");
    sandbox.write(USER_CONFIG, "presets = { small.gpu = 1, big.gpu = 3 }");
    assert_eq!(gpus(&sandbox, &[]), json!([[0], [0, 1, 2]]));
    assert_eq!(gpus(&sandbox, &["--set", "resources.gpu=2"]), json!([[0, 1], [0, 1, 2]]));
    refuses("resources = 'smal'\npresets.small.gpu = 1", "did you mean `small`?");
}
