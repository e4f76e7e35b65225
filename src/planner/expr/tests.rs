use std::sync::Arc;

use super::*;
use crate::model::error::{Source, Span};
use crate::model::value::text::json;

fn span() -> Span {
    Span::whole(&Source::inline("test", ""))
}

fn scope() -> Scope {
    let model = table([("width", Value::Int(256))]);
    let config = [("model", model), ("odd-key", Value::Int(3)), ("s", "a b".into()), ("nothing", Value::Null)];
    Scope::of_config(&Arc::new(Table::from_iter(config)))
}

fn eval(text: &str) -> Result<String, String> {
    let value = Expr::compile(text, &span()).and_then(|expr| expr.eval(&scope()));
    value.map(|value| json(&value)).map_err(|error| error.message)
}

#[test]
fn lists_and_functions_give_exact_values_of_the_right_type() {
    for (text, expected) in [
        ("range(3)", "[0,1,2]"),
        ("range(1, 50, 10)", "[1,11,21,31,41]"),
        ("range(5, 0, -2)", "[5,3,1]"),
        ("range(2) + [9]", "[0,1,9]"),
        ("linspace(0, 1, 3)", "[0.0,0.5,1.0]"),
        ("linspace(-0.1, 0.2, 4)", "[-0.1,0.0,0.1,0.2]"),
        ("linspace(2, 9, 1)", "[2.0]"),
        ("logspace(1e-5, 1e-2, 4)", "[1.0e-5,0.0001,0.001,0.01]"),
        ("logspace(2 ** -22, 2 ** -20, 3)", "[2.384185791015625e-7,4.76837158203125e-7,9.5367431640625e-7]"),
        ("logspace(1, 10, 3)", "[1.0,3.16227766017,10.0]"),
        ("[floor(2.5), ceil(2.5), sqrt(16), log(8, 2), exp(0), 1 | log]", "[2,3,4.0,3.0,1.0,0.0]"),
        ("[min(3, 2.5), max([1, 7, 2])]", "[2.5,7]"),
        ("[model.width // 64, config['odd-key'], none]", "[4,3,null]"),
        ("[4 - 2 ** 2, (-2) ** 2, -(2 ** 2), 1e-1 ** 0, 10 ** -1]", "[0,4,-4,1.0,0.1]"),
        ("'user/Fix_#3' | slug", "\"user-fix-3\""),
    ] {
        assert_eq!(eval(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn nothing_undefined_or_doubtful_becomes_a_value() {
    for (text, expected) in [
        ("nope", "`nope` is not defined"),
        ("[nope]", "`nope` is not defined"),
        ("nope == 1", "`nope` is not defined"),
        ("{'a': model.widht}", "`model.widht` is not defined"),
        ("1 if false", "gives no value"),
        ("-2 ** 2", "in Python"),
        ("3 * -model.width ** 2", "in Python"),
        ("2 ** 70", "64 bits"),
        ("sqrt(-1)", "no finite result"),
        ("range(0, 1, 0.1)", "expected an integer"),
        ("logspace(-5, -2, 4)", "above 0"),
        ("uniform(0, 1, stp=2)", "stp"),
        ("uniform(1, 2, step=5)", "no multiple"),
        ("loguniform(0, 1)", "above 0"),
        ("[uniform(0, 1)]", "under [random]"),
        ("[uniform(0, 1) | string]", "under [random]"),
        ("'lr-' ~ choice([1, 2])", "under [random]"),
        ("choice([1, 2], weights=[1])", "2 values but 1 weights"),
        ("linspce(0, 1, 2)", "no function `linspce`"),
        ("max", "a function"),
    ] {
        let error = eval(text).expect_err(text);
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn costly_expressions_are_refused() {
    for text in [
        "'a' * 99999999",
        "range(10 ** 12) | list",
        "range(10 ** 12) | sum",
        "[[0] * 9999] * 9999",
        "-1 in range(10 ** 12)",
    ] {
        let error = eval(text).expect_err(text);
        assert!(error.contains("steps") || error.contains("may hold"), "{text}: {error}");
    }
}

#[test]
fn only_double_braces_are_special_in_a_template() {
    let render = |text| Template::compile(text, &span()).and_then(|template| template.render(&scope()));
    assert_eq!(render("${#x} {% y %} {{ s }}/{{ 1e-5 }} {{ true }}\n").unwrap(), "${#x} {% y %} a b/1.0e-5 true\n");
    assert_eq!(render("{{ '{{' }} {{ '}}' }} {{ {'a': {'b': 1}} }}").unwrap(), r#"{{ }} {"a":{"b":1}}"#);
    assert!(render("{{ nothing }}").unwrap_err().message.contains("null"));
    assert!(render("{{ s").unwrap_err().message.contains("never closed"));
}

#[test]
fn splitting_a_command_keeps_templates_whole() {
    let words = Template::split_words(r#"run --id={{ run.id }} "a b" {{ config["x y"] }}{{ s }}"#).unwrap();
    assert_eq!(words, ["run", "--id={{ run.id }}", "a b", r#"{{ config["x y"] }}{{ s }}"#]);
}
