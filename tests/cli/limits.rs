//! Each limit is a message, and never a crash or a wait.

use crate::minimal::{refuses, remarks, sweep, values};
use crate::support::{Sandbox, assert_contains};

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
        ("range(1000000) | sum", "more than 400,000 steps"),
        ("'a' * 10 ** 11", "more than 400,000 steps"),
        ("range(10 ** 12)", "a result may hold 1,000,000 values"),
        ("range(10 ** 12) | string", "works on may hold 1,000,000 values, 100 levels"),
        ("range(10 ** 12) | tojson", "works on may hold 1,000,000 values"),
        (&format!("{}1{}", "(".repeat(2000), ")".repeat(2000)), "recursion"),
        (&"1 + ".repeat(2000), "4,096 bytes long"),
    ] {
        refuses(&format!("derived.a = \"{expression}\""), message);
    }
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

/// Runs `sweep` with 1 GB of address space, and checks that it refuses and does not abort.
#[track_caller]
fn refuses_under_a_cap(sandbox: &Sandbox, message: &str) {
    let script = "ulimit -v 1000000; exec \"$0\" apply sweep.toml --dry-run";
    let mut shell = sandbox.program("sh");
    // Each thread reserves address space of its own, so the number of cores must not matter.
    shell.args(["-c", script, env!("CARGO_BIN_EXE_sweep")]).env("RAYON_NUM_THREADS", "2").env("MALLOC_ARENA_MAX", "1");
    sandbox.finish(shell.spawn().unwrap()).exits(1).says(message);
}

#[test]
fn memory_and_total_work_are_bounded_wherever_an_expression_stands() {
    const IN_ALL: &str = "too many steps in all";
    let costly = "('a' * 4000000) | length";
    let numbered = |line: &str| (0..500).map(|at| line.replace('N', &at.to_string()) + "\n").collect::<String>();
    for (text, message) in [
        ("derived.x = \"(['a' * 1000000] * 100000) | string\"".to_owned(), "may hold 1,000,000 values"),
        (format!("grid.i = 'range(1000000)'\nwhere = \"{costly} > i\""), IN_ALL),
        (format!("grid.i = 'range(20000)'\nwhere = \"i < 19000 or {costly} > i\""), IN_ALL),
        (format!("grid.i = 'range(20000)'\nenv.A = \"{{{{ {costly} }}}}\""), IN_ALL),
        (format!("grid.i = 'range(20000)'\nderived.a = \"run.id ~ {costly}\""), IN_ALL),
        (numbered(&format!("derived.kN = \"{costly}\"")), IN_ALL),
        (numbered(&format!("grid.kN = \"[{costly}]\"")), IN_ALL),
        (numbered(&format!("annotations.kN = \"{{{{ {costly} }}}}\"")), IN_ALL),
        ("grid.i = 'range(2000)'\nderived.a = \"run.id * 100000\"".to_owned(), "[derived] may make"),
        ("grid.i = 'range(2000)'\nderived.a = \"{'a' * 1000000: i}\"".to_owned(), "[derived] may make"),
    ] {
        refuses_under_a_cap(&sweep(&text), message);
    }
}

#[test]
fn a_job_template_is_bounded_too() {
    for (template, message) in [
        ("a: {{ (['a' * 1000000] * 100000) | string }}", "may hold 1,000,000 values"),
        ("{% set a = 'a' * 999999 %}{% for i in range(99999) %}{{ a }}{% endfor %}", "loop over less"),
        ("{% set a %}{{ 'a' * 999999 }}{% endset %}a: x{% for i in range(9999) %}{{ a }}{% endfor %}", "may print"),
        ("{{ ('- 1\\n' * 2000000) | safe }}", "may print 4 MiB"),
        ("{% extends 'job.yaml.j2' %}{% set a = 'a' * 15000000 %}{% set b = a %}", "steps for each Job"),
        (
            "{% set n = namespace(x=[1]) %}{% for i in range(99999) %}{% set n.x = n.x * 1 %}{% endfor %}{{ n.x | first + z }}",
            "undefined",
        ),
        ("{% set n = namespace(x=1) %}{% for i in range(50000) %}{% set n.x = 1, n.x %}{% endfor %}", "100 levels"),
        (
            "{% set n = namespace(x=1) %}{% for i in range(50000) %}{% set m = namespace() %}{% set m.p = n.x %}{% set n.x = m %}{% endfor %}",
            "100 levels",
        ),
        (
            "{% set head = namespace() %}{% set n = namespace(x=head) %}{% for i in range(50000) %}{% set last = n.x %}{% set last.p = namespace() %}{% set n.x = last.p %}{% endfor %}{{ z }}",
            "undefined",
        ),
    ] {
        let sandbox = sweep("grid.i = 'range(100)'\nkubernetes = { template = 't.j2', layout = 'jobs' }");
        refuses_under_a_cap(sandbox.write("t.j2", template), message);
    }
}

#[test]
fn thousands_of_new_keys_are_checked_against_thousands_in_the_base() {
    let keys = |line: &str| (0..5000).map(|at| line.replace('N', &at.to_string()) + "\n").collect::<String>();
    let sandbox = sweep(&format!("grid.old_17x = [1]\n{}{}", keys("base.old_N = 1"), keys("grid.new_N = [1]")));
    assert_contains(&remarks(&sandbox, &[]), "did you mean `old_17`?");
    let unset = keys("'new_N',");
    refuses(&format!("{}[[overrides]]\nunset = [{unset}]", keys("base.old_N = 1")), "no `new_0` to unset");
}
