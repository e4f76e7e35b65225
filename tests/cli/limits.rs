//! Each limit is a message, and never a crash or a wait.

use crate::minimal::{refuses, sweep, values};
use crate::support::assert_contains;

#[track_caller]
fn refuses_base(name: &str, text: &str, message: &str) {
    assert_contains(&sweep(&format!("base = '{name}'")).write(name, text).refusal(&[]), message);
}

#[test]
fn a_vast_grid_is_refused_with_the_size_of_each_axis() {
    let text = "[grid]\na = 'range(100)'\nb = 'linspace(0, 1, 1000)'\nc = 'range(5000000)'\nd = [1, 2]";
    insta::assert_snapshot!(sweep(text).refusal(&[]));
    refuses("grid.a = 'range(1000001)'", "1,000,001 runs");
    refuses("grid = { a = 'range(10 ** 18)', b = 'range(10 ** 18)', c = 'range(10 ** 18)' }", "more than 10^38 runs");
    refuses("grid.a = 'range(600000)'\noverrides = [{ set.b = 1 }, { set.b = 2 }]", "1,200,000 runs");
    refuses("samples = 1000001\nrandom.a = [1]", "from 1 to 1,000,000");
    refuses("samples = 65537\nsampler = 'sobol'\nrandom.a = [1]", "65,536 samples");
}

#[test]
fn a_vast_list_can_still_be_drawn_from() {
    assert!(values("samples = 1\nrandom.a = 'range(10 ** 12)'", "a")[0].as_i64().unwrap() > 1_000_000);
}

#[test]
fn many_large_configs_are_refused() {
    refuses(&format!("base.l = {:?}\ngrid.a = 'range(1000000)'", [0; 300]), "the limit is 200,000,000");
    refuses("grid.l = '[0, range(10000)]'\ngrid.a = 'range(100000)'", "the limit is 200,000,000");
    refuses("derived.l = 'range(10000)'\ngrid.a = 'range(100000)'", "[derived] may make 30,000,000 values");
}

#[test]
fn a_costly_expression_is_refused() {
    for (expression, message) in [
        ("range(1000000) | sum", "more than 200,000 steps"),
        ("'a' * 10 ** 11", "more than 200,000 steps"),
        ("range(10 ** 12)", "a result may hold 1,000,000 values"),
        ("range(10 ** 12) | list", "more than 200,000 steps"),
        ("range(10 ** 12) | tojson", "a result may hold 1,000,000 values"),
        (&format!("{}1{}", "(".repeat(2000), ")".repeat(2000)), "recursion"),
        (&"1 + ".repeat(2000), "4,096 bytes long"),
    ] {
        refuses(&format!("derived.a = \"{expression}\""), message);
    }
    assert_eq!(values("derived.a = 'range(10 ** 12) | string'", "a")[0], "[0, 1, ..., 999999999999]");
    assert_eq!(values("derived.a = 'range(3) | string'", "a")[0], "[0, 1, 2]");
    assert_eq!(values(&format!("derived.a = '{}1'", "-".repeat(4000)), "a")[0], 1);
}

#[test]
fn deep_nesting_is_refused_in_every_format() {
    const MESSAGE: &str = "nested more than 64 levels";
    for depth in [70, 20_000] {
        let (brackets, dots) = ("[".repeat(depth) + &"]".repeat(depth), "a.".repeat(depth));
        refuses(&format!("base.a = {brackets}"), MESSAGE);
        refuses(&format!("base.{dots}a = 1"), MESSAGE);
        refuses(&format!("grid.'{dots}a' = [1]"), MESSAGE);
        refuses_base("b.json", &format!("{{\"a\": {brackets}}}"), MESSAGE);
        refuses_base("b.yaml", &format!("a: {brackets}"), MESSAGE);
        refuses_base("b.yaml", &"- ".repeat(depth), MESSAGE);
        assert_contains(&sweep("").refusal(&["--set", &format!("base.{dots}a=1")]), MESSAGE);
    }
}

#[test]
fn aliases_cannot_multiply_without_end() {
    let chain = |copies: usize, levels: usize| {
        let level = |at: usize| format!("a{at}: &a{at} [{}]\n", format!("*a{}, ", at - 1).repeat(copies));
        "a0: &a0 x\n".to_owned() + &(1..levels).map(level).collect::<String>()
    };
    refuses_base("b.yaml", &chain(9, 30), "aliases expand to more than 250,000 values");
    refuses_base("b.yaml", &chain(1, 5000), "nested more than 64 levels");
    refuses_base("b.yaml", "a: &a [*a]", "cannot contain itself");
}

#[test]
fn files_are_limited_in_size_and_number() {
    refuses_base("b.yaml", &"#".repeat((4 << 20) + 1), "larger than 4 MiB");
    let sandbox = sweep("extends = '0.toml'");
    for at in 0..70 {
        sandbox.write(&format!("{at}.toml"), format!("extends = '{}.toml'", at + 1));
    }
    assert_contains(&sandbox.refusal(&[]), "more than 64 files");
}
