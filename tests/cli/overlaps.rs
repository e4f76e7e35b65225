//! Where keys, formulas and layers meet: which value wins, and what is refused.

use serde_json::json;

use crate::minimal::{configs, refuses, remarks, sweep, values};
use crate::support::{Sandbox, assert_contains, column};

#[test]
fn only_overrides_passes_what_later_layers_change_in_base() {
    let sandbox = Sandbox::with(
        "command = 't'\nimage = 'i'\nbase = ['c.yaml', { a = 2 }]\nargs = { style = 'hydra', only_overrides = true }
        profiles.p.base.b = 3",
    );
    sandbox.write("c.yaml", "a: 1\nb: 1\nc: true\noptim: {lr: 1, m: 1}");
    let plan = sandbox.plan(&["--profile", "p", "--set", "base.optim.lr=77", "--set", "base.new=5"]);
    let argv = plan["runs"][0]["argv"].as_array().unwrap();
    assert_eq!(json!(argv[1..5]), json!(["a=2", "b=3", "optim.lr=77", "new=5"]));
    assert_eq!(argv.len(), 6);
    assert_contains(
        &sandbox.refusal(&["--set", "args.style=flags", "--set", "args.bool=flag", "--set", "base.c=false"]),
        "cannot pass `c`",
    );
}

#[test]
fn a_retry_knows_the_layers() {
    let sandbox = Sandbox::with(
        r#"command = ["sh", "-c", "echo $@ >> seen; exit 1", "sh"]
        target = "local"
        args.only_overrides = true
        base = { a = 1, k = 1, other = 1 }
        derived.b = "k * 2""#,
    );
    sandbox.sweep(&["apply", "sweep.toml", "--wait", "--set", "base.a=7", "--set", "derived.k=100"]).exits(3);
    sandbox.sweep(&["retry", "last", "--wait"]).exits(3);
    assert_eq!(sandbox.read("seen"), "--a=7 --k=100 --b=200\n".repeat(2));
}

#[test]
fn a_subscript_reads_only_its_key() {
    let late = "grid.drop-out = [1]\nderived.out = 'run.dir'";
    let overrides =
        "[[overrides]]\nderived.y = \"config['drop-out'] * 2\"\n[[overrides]]\nderived.y = \"config['drop-out'] * 3\"";
    assert_eq!(values(&format!("{late}\n{overrides}"), "y"), json!([2, 3]));
    assert_eq!(values(&format!("{late}\nwhere = \"config['drop-out'] > 0\""), "drop-out"), json!([1]));
    let text =
        "base.data.name = 'n'\nderived.data.out_dir = 'run.dir'\nderived.y = \"data['name']\"\nwhere = \"y == 'n'\"";
    assert_eq!(values(text, "y"), json!(["n"]));
    assert_eq!(values("base.base-lr = 4\ngrid.lr = [1]\ngrid.x = \"[config['base-lr']]\"", "x"), json!([4]));
    assert_eq!(values("derived.a = 'run.name[:3]'", "a"), json!(["swe"]));
    refuses("base.n = 2\ngrid.n = [4, 8]\ngrid.y = 'range(min(n, 6))'", "an axis cannot depend on `n`");
}

#[test]
fn a_name_that_no_config_has_is_refused_wherever_it_stands() {
    let axis = "grid.o = ['sgd', 'adam']";
    for line in [
        "where = 'o not in [sgd]'",
        "where = 'sgd is not none'",
        "node_fraction = '0.5 if o in [sgd] else 1'",
        "derived.x = \"[o, sgd] | join('-')\"",
        "env.X = \"{{ [o, sgd] | join('-') }}\"",
    ] {
        refuses(&format!("{axis}\n{line}"), "`sgd` is not defined");
    }
    assert_contains(&sweep(axis).refusal(&["--only", "o not in [sgd]"]), "`sgd` is not defined");
    assert_eq!(values(&format!("{axis}\nwhere = 'x is not defined'"), "o"), json!(["sgd", "adam"]));
    assert_eq!(
        values("where = 'a == 1 or m > 0'\noverrides = [{ set.a = 1 }, { set = { a = 2, m = 1 } }]", "a"),
        json!([1, 2])
    );
}

#[test]
fn formulas_from_several_layers_wait_for_what_they_read() {
    let (top, stronger) = ("base = { a = 1, k = 1 }\nderived.b = 'a * 2'", "derived.k = '100'\nderived.b = 'k * 2'");
    assert_eq!(values(&format!("{top}\n[[overrides]]\n{stronger}"), "b"), json!([200]));
    let sandbox = sweep(&format!("extends = 'top.toml'\n{stronger}"));
    assert_eq!(column(&sandbox.write("top.toml", top).configs(&[]), "b"), json!([200]));
    assert_eq!(values(&format!("{top}\n[[overrides]]\nderived.a = '64'"), "b"), json!([128]));
    assert_eq!(values(&format!("{top}\nderived.a = '5'\n[[overrides]]\nderived.k = '3'"), "b"), json!([2]));
    refuses(&format!("{top}\n[[overrides]]\nderived.a = 'b'"), "wait for each other");
}

#[test]
fn the_top_level_does_not_overwrite_what_an_override_spells_out() {
    for (top, own) in [
        ("derived.o = \"{'lr': 1}\"", "set.o.lr = 2"),
        ("derived.o = \"{'m': 1}\"", "unset = ['o.m']"),
        ("derived.o.lr = '5'", "grid.o = [{ lr = 9 }]"),
        ("grid.o.lr = [1, 2]", "grid.o = [{ lr = 9 }]"),
    ] {
        refuses(&format!("base.o.m = 0\n{top}\n[[overrides]]\n{own}"), "the top level would overwrite");
    }
    assert_eq!(values("grid.o.lr = [1]\n[[overrides]]\ngrid.o = [{ m = 9 }]", "o"), json!([{"m": 9, "lr": 1}]));
    refuses(
        "[[overrides]]\nderived.o = \"run.dir ~ '/a'\"\n[[overrides]]\nderived.o = \"run.dir ~ '/b'\"",
        "differ in `derived`",
    );
}

#[test]
fn keys_inside_swept_tables_are_checked() {
    let text = "base.o = { lr = 1 }\ngrid.o = [{ lrr = 2 }]";
    refuses(&format!("strict = true\n{text}"), "`o.lrr` is not in `base`");
    assert_contains(&remarks(&sweep(text), &[]), "did you mean `o.lr`?");
    refuses("grid.o = [{ a = 1 }]\n[[overrides]]\nunset = ['o.b']", "there is no `o.b` to unset");
    assert_eq!(values("grid.o = [{ a = 1 }, { b = 1 }]\n[[overrides]]\nunset = ['o.b']", "o"), json!([{"a": 1}, {}]));
}

#[test]
fn sobol_draws_depend_neither_on_key_order_nor_on_overrides() {
    let (head, a, b) = ("sampler = 'sobol'\nsamples = 4", "random.a = 'uniform(0, 1)'", "random.b = 'uniform(0, 1)'");
    let text = format!("{head}\n{a}\n{b}");
    assert_eq!(configs(&text), configs(&format!("{head}\n{b}\n{a}")));
    assert_eq!(values(&text, "b"), values(&format!("{text}\n[[overrides]]\nset.a = 1\nrandom.aa = [1, 2]"), "b"));
}

#[test]
fn exact_powers_have_whole_logarithms_and_vast_slices_are_refused() {
    assert_eq!(
        values("derived.a = '[ceil(log(125, 5)), floor(log(243, 3)), ceil(log(126, 5))]'", "a"),
        json!([[3, 5, 4]])
    );
    refuses("grid.a = 'range(1000000000000)[-1:]'", "may hold 1,000,000 values");
    assert_eq!(values("grid.a = 'range(10)[-1:]'", "a"), json!([9]));
}
