//! From base to runs: axes, overrides, `derived` and `where`.

use serde_json::json;

use crate::minimal::{configs, refuses, remarks, sweep, values};
use crate::support::{Sandbox, assert_contains, column};

#[test]
fn two_models_four_rates_and_three_seeds_fill_nine_containers() {
    let plan = Sandbox::with(
        r#"name = "lr"
        command = ["python3", "train.py"]
        image = "python:3.13-slim"
        node_fraction = 0.25
        [base]
        steps = 2000
        model = { width = 256, depth = 4 }
        optim = { name = "adamw", lr = 1e-3 }
        [grid]
        optim.lr = "logspace(1e-5, 1e-2, 4)"
        seed = [0, 1, 2]
        [[overrides]]
        [[overrides]]
        set = { model.width = 1024, model.depth = 12 }
        node_fraction = 0.5
        [resources]
        gpu = 1
        cpu = 4
        memory = "20G""#,
    )
    .plan(&[]);
    assert_eq!((plan["runs"].as_array().unwrap().len(), plan["containers"].as_array().unwrap().len()), (24, 9));
    let run = &plan["runs"][16];
    assert_eq!((&run["name"], &run["node_fraction"]), (&json!("lr-016"), &json!("1/2")));
    let (model, optim) = (json!({"width": 1024, "depth": 12}), json!({"name": "adamw", "lr": 1e-4}));
    assert_eq!(run["config"], json!({"steps": 2000, "model": model, "optim": optim, "seed": 1}));
}

#[test]
fn floats_and_integers_stay_apart_in_argv_and_in_json() {
    let runs = Sandbox::with("command = 't'\nimage = 'i'\ngrid.x = [2.0, 1e-5, 3]").plan(&[])["runs"].take();
    assert_eq!(column(&column(&runs, "config"), "x"), json!([2.0, 1e-5, 3]));
    assert_eq!(column(&runs, "argv"), json!([["t", "--x=2.0"], ["t", "--x=1.0e-5"], ["t", "--x=3"]]));
}

#[test]
fn runs_go_by_override_then_zip_then_draw_then_grid() {
    let text = "samples = 2\ngrid.g = [0, 1]\nrandom.r = 'uniform(0, 1)'\nzip = { y = [0, 1], z = [5, 6] }
        overrides = [{ set.o = 0 }, { set.o = 1 }]";
    let runs = configs(text);
    assert_eq!(runs.as_array().unwrap().len(), 16);
    assert_ne!(runs[0]["r"], runs[2]["r"]);
    for at in 0..16 {
        let expected = json!({"o": at / 8, "y": at / 4 % 2, "z": 5 + at / 4 % 2, "r": runs[at & 2]["r"], "g": at % 2});
        assert_eq!(runs[at], expected);
    }
}

#[test]
fn the_last_key_in_the_file_varies_fastest_whatever_its_table() {
    let runs = configs("[grid]\na.x = [0, 1]\nb = [0, 1]\n\"a.y\" = [0, 1]");
    for at in 0..8 {
        assert_eq!(runs[at], json!({"a": {"x": at / 4, "y": at % 2}, "b": at / 2 % 2}));
    }
}

#[test]
fn each_zip_group_is_one_axis() {
    let text = "[[zip]]\na = [1, 2]\nb = 'range(2)'\n[[zip]]\nc = [7, 8]";
    assert_eq!((values(text, "b"), values(text, "c")), (json!([0, 0, 1, 1]), json!([7, 8, 7, 8])));
}

#[test]
fn list_expressions_give_exact_values() {
    for (expression, expected) in [
        ("range(3)", json!([0, 1, 2])),
        ("range(1, 50, 10)", json!([1, 11, 21, 31, 41])),
        ("range(5, 0, -2)", json!([5, 3, 1])),
        ("linspace(0, 0.3, 4)", json!([0.0, 0.1, 0.2, 0.3])),
        ("linspace(-1, 1, 3)", json!([-1.0, 0.0, 1.0])),
        ("logspace(1e-5, 1e-2, 4)", json!([1e-5, 1e-4, 1e-3, 1e-2])),
        ("logspace(2 ** -20, 2 ** -18, 3)", json!([1.0 / 1048576.0, 1.0 / 524288.0, 1.0 / 262144.0])),
        ("[none, 0.1]", json!([null, 0.1])),
        ("range(2) + [a, 2 * a]", json!([0, 1, 8, 16])),
    ] {
        assert_eq!(values(&format!("base.a = 8\ngrid.a = '{expression}'"), "a"), expected, "{expression}");
    }
}

#[test]
fn an_axis_cannot_read_a_key_that_varies() {
    refuses("base.n = 2\ngrid.n = [1, 3]\ngrid.k = 'range(n)'", "an axis cannot depend on `n`");
    refuses("base.n = 2\nderived.n = '5'\ngrid.k = 'range(n)'", "an axis cannot depend on `n`");
    assert_eq!(values("grid.k = 'range(n)'\noverrides = [{ set.n = 1 }, { set.n = 2 }]", "k"), json!([0, 0, 1]));
    assert_eq!(values("grid.range = ['far']\ngrid.k = 'range(2)'", "k"), json!([0, 1]));
}

#[test]
fn a_table_merges_unless_it_is_inside_a_list() {
    let base = "base = { m = { a = 1, b = 2 }, l = [{ w = 1 }, { w = 2 }] }";
    assert_eq!(values(&format!("{base}\ngrid.m = {{ a = [5] }}"), "m"), json!([{"a": 5, "b": 2}]));
    assert_eq!(values(&format!("{base}\n[[overrides]]\nset.m = {{ a = 5 }}"), "m"), json!([{"a": 5, "b": 2}]));
    assert_eq!(values(&format!("{base}\ngrid.m = [{{ a = 5 }}]"), "m"), json!([{"a": 5}]));
    assert_eq!(values(&format!("{base}\ngrid.l.1.w = [9]"), "l"), json!([[{"w": 1}, {"w": 9}]]));
    let crossed = values("grid.'m.lr' = [3]\ngrid.m = [{ a = 1 }, { b = 2 }]", "m");
    assert_eq!(crossed, json!([{"a": 1, "lr": 3}, {"b": 2, "lr": 3}]));
    refuses(&format!("{base}\ngrid.m.a.x = [1]"), "because `m.a` is an integer");
    refuses(&format!("{base}\ngrid.l.2.w = [1]"), "a list of 2 items");
}

#[test]
fn strings_in_the_config_are_data() {
    let text = "base.a = '{{ user }}'\ngrid.b = ['range(3)']\n[[overrides]]\nset.c = '{{ 1 }}'";
    assert_eq!(configs(text), json!([{"a": "{{ user }}", "b": "range(3)", "c": "{{ 1 }}"}]));
}

#[test]
fn derived_keys_come_in_file_order_and_then_where() {
    let text = r#"where = ["b > 2", "a != 4"]
        base."odd-key" = 10
        base.exp = 0
        grid.a = "range(1, 5)"
        [derived]
        b = "2 * a"
        c = "b + config['odd-key']"
        d = "none"
        e = "[sqrt(b * b), floor(a / 2), ceil(a / 2), min(a, 2.5), max([a, 0]), log(8, 2), exp | exp]""#;
    let run = |a, e| json!({"odd-key": 10, "exp": 0, "a": a, "b": 2 * a, "c": 2 * a + 10, "d": null, "e": e});
    let expected = [run(2, json!([4.0, 1, 1, 2, 2, 3.0, 1.0])), run(3, json!([6.0, 1, 2, 2.5, 3, 3.0, 1.0]))];
    assert_eq!(configs(text), json!(expected));
}

#[test]
fn powers_that_python_reads_otherwise_need_parentheses() {
    refuses("derived.a = '2 ** 3 ** 2'", "add the parentheses");
    refuses("derived.a = '-2 ** 2'", "add the parentheses");
    assert_eq!(values("derived.a = '[2 ** (3 ** 2), 2 ** 3 * 2 ** 2, 1 - 2 ** 2]'", "a"), json!([[512, 32, -3]]));
}

#[test]
fn an_override_replaces_the_axes_of_its_keys() {
    let text = "base.k = 0\ngrid = { a = [1, 2], b = [1] }\nwhere = 'b != 8'
        [[overrides]]\nset.a = 9\nunset = ['k']
        [[overrides]]\ngrid.b = [6, 7, 8]\nwhere = 'a == 2'\nderived.k = 'a + b'
        [[overrides]]\nunset = 'a'";
    let expected = json!([{"a": 9, "b": 1}, {"k": 8, "a": 2, "b": 6}, {"k": 9, "a": 2, "b": 7}, {"k": 0, "b": 1}]);
    assert_eq!(configs(text), expected);
    refuses("zip = { a = [1], b = [2] }\n[[overrides]]\nset.a = 3", "only part of a zip group");
}

#[test]
fn an_override_has_its_own_command_env_and_image() {
    let sandbox = Sandbox::with(
        r#"command = "sh -c 'echo top $A $B > $0' {{ run.override }}"
        image = "one"
        env = { A = 1, B = "{{ x }}" }
        base.x = true
        [[overrides]]
        name = "first"
        [[overrides]]
        command = ["sh", "-c", "echo own $A $B > second"]
        env.A = 2
        image = "two""#,
    );
    assert_eq!(column(&sandbox.plan(&["--set", "node_fraction=0.5"])["containers"], "runs"), json!([[0], [1]]));
    sandbox.sweep(&["apply", "sweep.toml", "--target", "local", "--wait"]).success();
    assert_eq!(sandbox.read("first") + &sandbox.read("second"), "top 1 true\nown 2 true\n");
}

#[test]
fn a_node_fraction_is_an_exact_ratio() {
    let runs = sweep("grid.w = [1, 2, 3]\nnode_fraction = '[1/3, 0.05, 0.1 + 0.2][w - 1]'").plan(&[])["runs"].take();
    assert_eq!(column(&runs, "node_fraction"), json!(["1/3", "1/20", "3/10"]));
}

#[test]
fn runs_of_like_duration_share_a_container() {
    let plan = sweep("node_fraction = 0.5\nduration = 'steps * 60'\ngrid.steps = [1, 100, 2, 101]").plan(&[]);
    let mut groups: Vec<Vec<u32>> = serde_json::from_value(column(&plan["containers"], "runs")).unwrap();
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups.sort();
    assert_eq!(groups, [[0, 2], [1, 3]]);
}

#[test]
fn equal_runs_collapse_into_the_first() {
    let sandbox = sweep("grid.a = [2, 1, 2, 2.0]");
    assert_eq!(column(&sandbox.configs(&[]), "a"), json!([2, 1, 2.0]));
    assert_contains(&remarks(&sandbox, &[]), "1 duplicate dropped, leaving 3 runs");
}

#[test]
fn equal_runs_that_need_different_things_are_an_error() {
    for (key, setting) in [
        ("resources", "resources.gpu = 2"),
        ("node_fraction", "node_fraction = 0.5"),
        ("image", "image = 'j'"),
        ("env", "env.A = 1"),
    ] {
        let message = sweep(&format!("[[overrides]]\n[[overrides]]\n{setting}")).refusal(&[]);
        assert_contains(&message, &format!("but differ in `{key}`"));
        assert!(!message.contains("dropped"), "{message}");
    }
}

#[test]
fn wandb_names_and_groups_each_run() {
    let sandbox = Sandbox::with(
        "command = ['sh', '-c', 'env | grep ^WANDB_ | sort > seen']\nwandb = { entity = 'lab', project = 'p', mode = 'offline' }",
    );
    let id = sandbox.plan(&["--target", "local"])["runs"][0]["id"].as_str().unwrap().to_owned();
    sandbox.sweep(&["apply", "sweep.toml", "--target", "local", "--wait", "--launch-id", "one"]).success();
    let expected = format!(
        "WANDB_ENTITY=lab WANDB_MODE=offline WANDB_NAME=sweep-000 WANDB_PROJECT=p WANDB_RESUME=allow \
         WANDB_RUN_GROUP=sweep-one WANDB_RUN_ID=one-{id} "
    );
    assert_eq!(sandbox.read("seen").replace('\n', " "), expected);
}
