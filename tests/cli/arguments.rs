//! The exact words of each argument style, and what each refuses. tests/parsers has the real parsers read them.

use crate::support::{Sandbox, assert_contains};

fn sweep(args: &str, rest: &str) -> Sandbox {
    Sandbox::with(&format!("command = [\"train\"]\ntarget = \"local\"\nargs = {{ {args} }}\n{rest}\n"))
}

/// The words after the program, for each run.
#[track_caller]
fn all_words(sandbox: &Sandbox) -> Vec<Vec<String>> {
    let runs = sandbox.plan(&[])["runs"].take();
    let words = |run: &serde_json::Value| serde_json::from_value::<Vec<String>>(run["argv"].clone()).unwrap();
    runs.as_array().unwrap().iter().map(|run| words(run).split_off(1)).collect()
}

#[track_caller]
fn words(args: &str, rest: &str) -> Vec<String> {
    all_words(&sweep(args, rest)).remove(0)
}

/// Without the folder that comes last.
#[track_caller]
fn overrides(options: &str, rest: &str) -> Vec<String> {
    let mut words = words(&format!("style = 'hydra', {options}"), rest);
    assert!(words.pop().unwrap().starts_with("hydra.run.dir=\""));
    words
}

/// Checks the message, and that it points at the first line of `rest`.
#[track_caller]
fn refuses(args: &str, rest: &str, parts: &[&str]) {
    let message = sweep(args, rest).refusal(&[]);
    parts.iter().chain(&["sweep.toml:4"]).for_each(|part| assert_contains(&message, part));
}

#[track_caller]
fn warnings(sandbox: &Sandbox) -> String {
    sandbox.sweep(&["plan", "sweep.toml", "-o", "json"]).success().stderr
}

/// The config file that the first run is given.
#[track_caller]
fn file(args: &str, rest: &str) -> String {
    let command = r#"command = ["sh", "-c", "cat \"$0\" > seen"]"#;
    let sandbox = Sandbox::with(&format!("{command}\nargs = {{ {args} }}\n{rest}\n"));
    sandbox.sweep(&["apply", "sweep.toml", "--target", "local", "--wait"]).success();
    sandbox.read("seen")
}

#[test]
fn flags_keep_types_and_bytes() {
    let runs =
        all_words(&sweep("", "base = { s = 'a \"b\" ${c}', e = '', t = {}, o.on = true }\ngrid.x = [2.0, 1e-5, 3]"));
    assert_eq!(runs[0], ["--s=a \"b\" ${c}", "--e=", "--o.on=true", "--x=2.0"]);
    assert_eq!([&runs[1][3], &runs[2][3]], ["--x=1.0e-5", "--x=3"]);
}

#[test]
fn booleans_have_a_form_for_each_parser() {
    let form = |args| words(args, "base = { a = true, m.b_c = false }");
    assert_eq!(form("bool = 'python'"), ["--a=True", "--m.b_c=False"]);
    assert_eq!(form("bool = 'flag'"), ["--a"]);
    assert_eq!(form("bool = 'no-flag', dashes = true"), ["--a", "--no-m.b-c"]);
    assert_eq!(form("separator = ' ', prefix = 'c_d.', dashes = true"), ["--c_d.a", "true", "--c_d.m.b-c", "false"]);
    assert_eq!(form("style = 'absl'"), ["--a=true", "--m.b_c=false"]);
    assert_eq!(form("style = 'absl', bool = 'no-flag', prefix = 'config.'"), ["--config.a", "--noconfig.m.b_c"]);
    assert_eq!(form("style = 'tyro'"), ["--a", "--m.no-b_c"]);
    assert_eq!(form("style = 'tyro', bool = 'python'"), ["--a=True", "--m.b_c=False"]);
    assert_eq!(form("style = 'pairs'"), ["a=true", "m.b_c=false"]);
}

#[test]
fn lists_have_a_form_for_each_parser() {
    let form = |args| words(args, "base.l = [-1e-5, 'a\"b', true]");
    assert_eq!(form(""), ["--l", "-0.00001", "a\"b", "true"]);
    assert_eq!(form("list = 'repeat'"), ["--l=-1.0e-5", "--l=a\"b", "--l=true"]);
    assert_eq!(form("list = 'comma'"), ["--l=-1.0e-5,a\"b,true"]);
    assert_eq!(form("list = 'json'"), [r#"--l=[-1.0e-5,"a\"b",true]"#]);
    assert_eq!(form("style = 'pairs'"), [r#"l=[-1.0e-5,"a\"b",true]"#]);
    assert_eq!(form("style = 'absl'"), [r#"--l=-1.0e-5,"a""b",true"#]);
    assert_eq!(form("style = 'absl', prefix = 'c.'"), [r#"--c.l=[-1.0e-5,"a\"b",True]"#]);
    assert_eq!(form("style = 'absl', list = 'items'"), ["--l[0]=-1.0e-5", "--l[1]=a\"b", "--l[2]=true"]);
    assert_eq!(form("style = 'tyro'"), ["--l", "-0.00001", "a\"b", "True"]);
    assert_eq!(words("", "base.l = []"), ["--l"]);
}

#[test]
fn a_null_needs_a_choice() {
    let null = "derived.n = 'none'";
    refuses("", null, &["the `flags` style cannot pass `n`: it is null", "null = \"omit\""]);
    assert_eq!(words("null = 'omit'", null), [""; 0]);
    assert_eq!(words("null = 'python'", null), ["--n=None"]);
    assert_eq!(words("style = 'pairs', null = 'lower'", null), ["n=null"]);
    assert_eq!(words("style = 'tyro'", null), ["--n=None"]);
    assert_eq!(words("style = 'tyro', raw = 's'", "base.s = 'None'"), ["--s=None"]);
}

#[test]
fn literals_quote_every_string() {
    let words =
        words("style = 'pairs', literals = true", "base = { s = '1', b = true, t = {}, f = inf }\nderived.n = 'none'");
    assert_eq!(words, ["s=\"1\"", "b=True", "t={}", "f=1e999", "n=None"]);
}

#[test]
fn a_value_without_a_form_is_refused_with_a_way_out() {
    let cases = [
        ("", "base.k = [[1]]", "holds a list"),
        ("", "grid.k = [[{ a = 1 }]]", "holds a table"),
        ("null = 'omit'", "derived.k = '[none]'", "holds null"),
        ("", "base.k = ['-x']", "taken for an option"),
        ("separator = ' '", "base.k = -inf", "taken for an option"),
        ("", "base.k = '--'", "drops the value"),
        ("", "base.k = \"a\\u0000\"", "NUL"),
        ("list = 'repeat'", "base.k = []", "empty list"),
        ("list = 'comma'", "base.k = ['a,b']", "holds a comma"),
        ("list = 'comma'", "base.k = ['']", "empty item"),
        ("style = 'absl'", "base.k = [' a']", "strips the spaces"),
        ("style = 'tyro'", "base.k = 'None'", "reads as null"),
        ("style = 'pairs', literals = true", "base.k = nan", "NaN"),
        ("style = 'hydra'", "grid.k = [['???']]", "missing value"),
        ("style = 'hydra'", "base.k = [{ 1 = 2 }]", "no quotes for a table's keys"),
        ("style = 'hydra'", "base.'é' = 1", "only ASCII"),
        ("style = 'yaml', reader = 'omegaconf'", "grid.k = ['???']", "missing value"),
        ("", "base.'a=b' = 1", "a name cannot"),
        ("style = 'pairs'", "base.'a b' = 1", "a name cannot"),
        ("style = 'farconf'", "base.'a=b' = 1", "top-level name"),
    ];
    for (args, rest, why) in cases {
        refuses(args, rest, &[why, "args = \"json\""]);
    }
    refuses("style = 'json', raw = 'k'", "base.k = 'a b'", &["is not JSON", "`raw`"]);
    refuses("style = 'yaml'", &format!("base.{} = 1", "k".repeat(1030)), &["1,024 bytes"]);
}

#[test]
fn a_word_that_is_too_long_needs_a_file() {
    let text = |length| format!("base.k = '{}'", "x".repeat(length));
    assert_eq!(words("", &text(131_067))[0].len(), 131_071);
    refuses("", &text(131_068), &["131,072 bytes", "args = \"json\""]);
    assert_eq!(file("style = 'json'", &text(200_000)).len(), 200_009);
}

#[test]
fn an_option_must_belong_to_the_style() {
    let cases = [
        ("style = 'hydra', bool = 'flag'", "the `hydra` style has no option `bool`"),
        ("add = ['*']", "set `style` to one that has it: hydra"),
        ("style = 'absl', separator = ' '", "no option `separator`"),
        ("style = 'pairs', list = 'words'", "choose from: json, python, comma"),
        ("style = 'pairs', literals = true, bool = 'lower'", "with `literals` has no bool"),
        ("style = 'tyro', bool = 'lower'", "choose from: no-flag, python, flag"),
        ("prefix = '--config.'", "a prefix cannot"),
        ("rename = { a = '' }", "this name is empty"),
        ("rename = { a.b = 'x', 'a.b' = 'y' }", "renamed twice"),
    ];
    for (args, part) in cases {
        let message = sweep(args, "").refusal(&[]);
        assert_contains(&message, part);
        assert_contains(&message, "sweep.toml:3");
    }
}

#[test]
fn two_keys_never_share_a_name() {
    refuses("dashes = true", "base = { a_b = 1, a-b = 2 }", &["would both be `--a-b`"]);
    refuses("style = 'tyro'", "base = { a_b = 1, a-b = 2 }", &["would both be"]);
    refuses("style = 'absl', bool = 'no-flag'", "base = { ise = false, noise = 2 }", &["would both be `--noise`"]);
    for style in ["flags", "pairs", "hydra", "farconf", "json", "yaml"] {
        refuses(&format!("style = '{style}', rename.a = 'b'"), "base = { a = 1, b = 2 }", &["would both be"]);
    }
    for style in ["farconf", "json"] {
        refuses(&format!("style = '{style}', rename.a = 'b'"), "base = { a = 1, b.c = 2 }", &["would both be `b`"]);
    }
}

#[test]
fn odd_keys_of_a_base_file_are_carried_or_refused() {
    let with = |style: &str, base: &str| {
        let sandbox = sweep(&format!("style = '{style}'"), "base = 'base.json'");
        sandbox.write("base.json", base);
        sandbox
    };
    assert_eq!(all_words(&with("flags", r#"{"t": {"a.b": 1}}"#)), [["--t.a.b=1"]]);
    assert_eq!(all_words(&with("farconf", r#"{"t": {"a.b": 1, "": 2}}"#)), [[r#"--set-json=t={"a.b":1,"":2}"#]]);
    assert_contains(&with("flags", r#"{"a.b": 1, "a": {"b": 2}}"#).refusal(&[]), "would both be `--a.b`");
    assert_contains(&with("flags", r#"{"": 1}"#).refusal(&[]), "base.json:1");
    assert_contains(&with("hydra", r#"{"t": {"a.b": 1}}"#).refusal(&[]), "cannot pass `t.a.b`");
}

#[test]
fn the_common_options_apply_to_every_style() {
    let options = "only_overrides = true, omit = ['*.note'], rename.m.old = 'new', raw = ['r']";
    let rest = "base = { kept = 1, m.kept = 2 }\ngrid = { m.x = ['a b'], m.note = [1], r = ['[1]'], m.old = [3] }";
    let style = |style: &str| words(&format!("style = '{style}', {options}"), rest);
    for flags in ["flags", "absl", "tyro"] {
        assert_eq!(style(flags), ["--new=3", "--m.x=a b", "--r=[1]"]);
    }
    assert_eq!(style("pairs"), ["new=3", "m.x=a b", "r=[1]"]);
    assert_eq!(style("farconf"), ["--set-json=new=3", "--set-json=m.x=\"a b\"", "--set-json=r=[1]"]);
    assert_eq!(style("none"), [""; 0]);
    assert_eq!(overrides(options, rest), ["new=3", "m.x=\"a b\"", "r=[1]"]);
    assert_eq!(file(&format!("style = 'json', {options}"), rest), "{\"new\":3,\"m\":{\"x\":\"a b\"},\"r\":[1]}\n");
    assert_eq!(file(&format!("style = 'yaml', {options}"), rest), "\"new\": 3\n\"m\":\n  \"x\": \"a b\"\n\"r\": [1]\n");
}

#[test]
fn omit_and_rename_reach_into_what_is_passed_whole() {
    let rest = "grid.t = [{ a = 1, b = 2, l = [{ b = 3, c = 4 }], d = 5 }]";
    assert_eq!(overrides("omit = '*.b', rename.t.d = 'e'", rest), ["e=5", "t=null", "t={a:1,l:[{c:4}]}"]);
    let moved = file("style = 'json', rename = { x = 'm.x', t = 'u' }", "base = { a = 1, m.y = 2, x = 3, t.z = 4 }");
    assert_eq!(moved, "{\"m\":{\"x\":3,\"y\":2},\"u\":{\"z\":4},\"a\":1}\n");
}

#[test]
fn a_changed_item_goes_by_index_only_where_the_parser_has_indexes() {
    let rest = "base.l = [{ w = 1 }, { w = 2 }]\ngrid.l.1.w = [9]";
    let only = |args: &str| words(&format!("only_overrides = true, {args}"), rest);
    assert_eq!(overrides("only_overrides = true", rest), ["l.1.w=9"]);
    assert_eq!(only("style = 'tyro'"), ["--l.1.w=9"]);
    assert_eq!(only("style = 'absl', list = 'items'"), ["--l[1].w=9"]);
    assert_eq!(only("style = 'farconf'"), [r#"--set-json=l=[{"w":1},{"w":9}]"#]);
    assert_eq!(only("list = 'json'"), [r#"--l=[{"w":1},{"w":9}]"#]);
    assert_eq!(words("only_overrides = true, style = 'tyro'", "base.l = [1, 2]\ngrid.l.0 = [9]"), ["--l", "9", "2"]);
    refuses("style = 'absl', list = 'items'", "grid.l = [[1]]\nbase.l = [1, 2]", &["cannot change a list's length"]);
}

#[test]
fn a_key_that_the_program_would_keep_cannot_be_dropped() {
    let unset = "overrides = [{ unset = ['t.a'] }]\nbase.t = { a = 1, b = 2 }";
    for style in ["flags", "pairs", "absl", "tyro", "json", "yaml"] {
        let args = format!("style = '{style}', only_overrides = true");
        refuses(&args, unset, &["to drop `t.a`", "without `only_overrides`"]);
        refuses(&args, "grid.t = [{ b = 3 }]\nbase.t = { a = 1, b = 2 }", &["to drop `t.a`"]);
        refuses(&args, "grid.t = [{}]\nbase.t.a = 1", &["to drop `t.a`"]);
    }
    assert_eq!(words("", unset), ["--t.b=2"]);
    assert_eq!(words("style = 'farconf', only_overrides = true", unset), [r#"--set-json=t={"b":2}"#]);
    refuses(
        "style = 'farconf', only_overrides = true",
        "overrides = [{ unset = ['a'] }]\nbase.a = 1",
        &["to drop `a`"],
    );
    // Only the axis goes here: the program never had the key from `base`.
    assert_eq!(words("only_overrides = true", "grid.a = [1]\noverrides = [{ unset = ['a'] }]"), [""; 0]);
}

#[test]
fn leaving_a_flag_out_cannot_override_the_base() {
    let args = "only_overrides = true, bool = 'flag', null = 'omit'";
    refuses(args, "grid.a = [false]\nbase.a = true", &["would keep the value", "bool = \"no-flag\""]);
    refuses(args, "grid.a = '[none]'\nbase.a = 1", &["would keep the value", "null = \"python\""]);
    assert_eq!(all_words(&sweep(args, "grid.a = [false, true]\nbase.a = false")), [vec![], vec!["--a"]]);
}

#[test]
fn farconf_sends_empty_and_typed_tables_whole() {
    let words = words("style = 'farconf'", "base = { o.lr = nan, e = {}, m = { _type_ = 'a:B', w = 1 } }");
    assert_eq!(words, ["--set-json=o.lr=NaN", "--set-json=e={}", r#"--set-json=m={"_type_":"a:B","w":1}"#]);
}

#[test]
fn hydra_quotes_all_that_is_not_a_plain_word() {
    let rest = r#"base = { a = 'a/b.c', b = 'epoch=9-step=87.ckpt', c = '#', d = 'Null', e = '${x}', f = ['3e563', 'a\', 'q"'] }"#;
    let expected = ["a=a/b.c", r#"b="epoch=9-step=87.ckpt""#, r##"c="#""##, r#"d="Null""#, r#"++e="\${x}""#];
    assert_eq!(overrides("add = 'e'", rest), [&expected[..], &[r#"f=["3e563","a\\","q\""]"#]].concat());
}

#[test]
fn hydra_gets_groups_first_and_never_the_defaults() {
    let rest = "base.defaults = ['_self_']\ngrid = { db.port = [5], db_group = ['pg'], 'a/b' = ['c'] }";
    assert_eq!(overrides("add = '*', rename.db_group = 'db'", rest), ["db=pg", "a/b=c", "++db.port=5"]);
    refuses("style = 'hydra'", "grid.defaults = [['a']]", &["`defaults` list cannot be changed"]);
}

#[test]
fn hydra_replaces_tables_and_deletes_keys() {
    let rest = "base = { t.a = 1, u.a = 1, x = 1, l = [1, 2], r = '${x}' }\ngrid = { t = [{ b = 2 }], u = [[1]] }\n\
                overrides = [{ unset = ['x', 'l.0', 'r'] }]";
    let expected = ["t=null", "t={b:2}", "u=null", "u=[1]", "l=[2]", "~x", "++r=0", "~r"];
    assert_eq!(overrides("only_overrides = true", rest), expected);
}

#[test]
fn hydra_gets_the_runs_folder_unless_one_is_set() {
    let runs = sweep("style = 'hydra'", "output = '/out'").plan(&[])["runs"].take();
    assert_eq!(runs[0]["argv"][1], format!("hydra.run.dir=\"/out/{}\"", runs[0]["id"].as_str().unwrap()));
    assert_eq!(words("style = 'hydra'", "base.hydra.run.dir = 'mine'"), ["hydra.run.dir=mine"]);
    assert_eq!(overrides("omit = 'hydra.run.dir'", "base.hydra.run.dir = 'shared'"), [""; 0]);
    refuses("style = 'hydra'", "output = '/out/${USER}'", &["in its output folder"]);
    let command = |command: &str| words("style = 'hydra'", &format!("overrides = [{{ command = '{command}' }}]"));
    assert_eq!(command("train hydra.run.dir=mine"), ["hydra.run.dir=mine"]);
    assert!(command("train --multirun")[1].starts_with("hydra.sweep.dir="));
}

#[test]
fn hydra_refuses_a_flag_after_an_override() {
    let with = |command: &str| format!("overrides = [{{ command = '{command}' }}]");
    refuses("style = 'hydra'", &with("python train.py a=1 --config-name c"), &["after `a=1` and then `--config-name`"]);
    for fine in ["python train.py --config-name c a=1", "env A=1 python -u -m train", "torchrun --conf a=1 --x 1 t.py"]
    {
        assert!(words("style = 'hydra'", &with(fine)).pop().unwrap().starts_with("hydra.run.dir="));
    }
}

#[test]
fn a_file_is_the_last_argument_and_yaml_suits_its_reader() {
    assert!(words("style = 'json'", "")[0].ends_with("/sweep-config.json"));
    assert!(words("style = 'yaml'", "")[0].ends_with("/sweep-config.yaml"));
    let rest = "base = { lr = 1e-5, on = '${x}', l = [{ a = -inf }], t = {} }";
    let expected = "\"lr\": 1.0e-5\n\"on\": \"${x}\"\n\"l\": [{\"a\": -.inf}]\n\"t\": {}\n";
    assert_eq!(file("style = 'yaml'", rest), expected);
    assert_eq!(file("style = 'yaml', reader = 'omegaconf'", rest), expected.replace('$', r"\\$"));
}

#[test]
fn an_option_that_names_no_key_is_warned_of() {
    let rest = "base.workers = 1\ngrid.t = [{ a = 1 }]\noverrides = [{}, { set.late = 1 }]";
    let said = warnings(&sweep("omit = ['worker', 'log.*'], rename.nope = 'x'", rest));
    for part in
        ["`worker` in `omit` names no key", "did you mean `workers`?", "`log.*` in `omit`", "`nope` in `rename`"]
    {
        assert_contains(&said, part);
    }
    assert!(!warnings(&sweep("omit = ['work*', 't.a'], rename.late = 'x'", rest)).contains("names no key"));
}

#[test]
fn the_none_style_warns_of_an_axis_that_nothing_reads() {
    let rest = "grid = { a = [1], b = [1], c = [1], d = [1] }\nderived.e = 'b * 2'\nenv.X = '{{ a }} {{ e }}'";
    let said = warnings(&sweep("style = 'none', omit = 'd'", rest));
    assert_contains(&said, "`c` is swept, but");
    assert_eq!(said.matches("is swept, but").count(), 1, "{said}");
    assert!(!warnings(&sweep("style = 'none'", "grid.a = [1]\nenv.X = '{{ config }}'")).contains("is swept"));
}
