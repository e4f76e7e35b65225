//! Files as editors, shells and chat windows leave them: the clean file's runs, or the cause by name.

use serde_json::{Value, json};

use crate::minimal::{refuses, remarks, sweep};
use crate::support::{Sandbox, assert_contains};

const BASES: [(&str, &str); 3] = [
    ("b.toml", "note = \"café 猫\"\ntext = \"\"\"\na\nb\n\"\"\"\n[optim]\nlr = 1e-4\nsteps = 1_000\n"),
    ("b.yaml", "note: café 猫\ntext: |\n  a\n  b\noptim:\n  lr: 1e-4\n  steps: 1_000\n"),
    (
        "b.json",
        "{\n\t\"note\": \"café \\u732b\",\n\t\"text\": \"a\\nb\\n\",\n\t\"optim\": {\"lr\": 1E-4, \"steps\": 1000}\n}\n",
    ),
];

fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect();
    let texts = [
        text.to_owned(),
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace(" = ", "\t=\t"),
    ];
    texts.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]).collect()
}

fn over(name: &str, content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = sweep(&format!("base = '{name}'"));
    sandbox.write(name, content);
    sandbox
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let expected = json!([{"note": "café 猫", "text": "a\nb\n", "optim": {"lr": 1e-4, "steps": 1000}}]);
    for (name, text) in BASES {
        for bytes in as_saved(text) {
            assert_eq!(over(name, &bytes).configs(&[]), expected, "{bytes:?}");
        }
    }
    let file = format!("command = 't'\nimage = 'i'\n[base]\n{}", BASES[0].1.replace("[optim]", "[base.optim]"));
    for bytes in as_saved(&file) {
        assert_eq!(Sandbox::new().write("sweep.toml", &bytes).configs(&[]), expected, "{bytes:?}");
    }
}

#[test]
fn yaml_words_mean_what_their_authors_mean() {
    for (word, expected) in [
        ("1e-5", json!(1e-5)),
        ("1.", json!(1.0)),
        ("'1e-5'", json!("1e-5")),
        ("0x10", json!(16)),
        ("~", Value::Null),
        ("None", json!("None")),
        ("2024-01-15", json!("2024-01-15")),
        ("${a.b}", json!("${a.b}")),
        ("!!float 3", json!(3.0)),
        ("1.2.3", json!("1.2.3")),
    ] {
        let sandbox = over("b.yaml", format!("a: {word}"));
        assert_eq!((sandbox.configs(&[])[0]["a"].take(), remarks(&sandbox, &[])), (expected, String::new()), "{word}");
    }
    for (word, expected) in [("no", json!(false)), ("12:30", json!("12:30"))] {
        let sandbox = over("b.yaml", format!("a: {word}"));
        assert_eq!(sandbox.configs(&[])[0]["a"], expected);
        assert_contains(&remarks(&sandbox, &[]), &format!("`{word}` is read as"));
    }
}

#[test]
fn a_small_float_is_written_so_that_yaml_readers_see_a_float() {
    let sandbox = Sandbox::with("command = ['sh', '-c', 'cat \"$0\" > seen.yaml']\nargs = 'yaml'\nbase.lr = 1e-5");
    sandbox.sweep(&["apply", "sweep.toml", "--target", "local", "--wait"]).success();
    assert_contains(&sandbox.read("seen.yaml"), "1.0e-5");
    assert_eq!(over("b.yaml", sandbox.read("seen.yaml")).configs(&[]), json!([{"lr": 1e-5}]));
}

#[test]
fn anchors_and_merge_keys_are_resolved_into_copies() {
    let sandbox = over("b.yaml", "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]\nd: *a");
    let expected =
        json!([{"a": {"x": 1, "y": 1}, "b": {"y": 2, "z": 2}, "c": {"x": 3, "y": 1, "z": 2}, "d": {"x": 9, "y": 1}}]);
    assert_eq!(sandbox.configs(&["--set", "grid.d.x=[9]"]), expected);
}

#[test]
fn what_cannot_be_read_is_refused_by_its_cause() {
    for (name, text, cause) in [
        ("b.toml", "a = “x”", "curly quotes"),
        ("b.yaml", "a: “x”", "curly quotes"),
        ("b.json", "{“a”: 1}", "curly quotes"),
        ("b.toml", "a\u{a0}= 1", "non-breaking space"),
        ("b.yaml", "a:\n  -\u{a0}0.9", "non-breaking space"),
        ("b.yaml", "a: −1", "typographic dash"),
        ("b.yaml", "a:\n\tb: 1", "never tabs"),
        ("b.toml", "```toml\na = 1\n```", "Markdown"),
        ("b.yaml", "```yaml\na: 1\n```", "Markdown"),
        ("b.json", "```json\n{}\n```", "Markdown"),
        ("b.json", "", "the file is empty"),
        ("b.json", "{\"a\": 1,}", "trailing commas"),
        ("b.json", "{\"a\": -NaN}", "invalid JSON"),
        ("b.json", "{NaN: 1}", "invalid JSON"),
        ("b.json", "{\"a\": 1, \"a\": 2}", "given twice"),
        ("b.yaml", "a: 1\na: 2", "given twice"),
        ("b.yaml", "a: 010", "leading zero"),
        ("b.yaml", "a: 1\n---\na: 2", "second YAML document"),
        ("b.yaml", "a: !include b", "the YAML tag"),
        ("b.yaml", "a: 99999999999999999999", "64 bits"),
    ] {
        assert_contains(&over(name, text).refusal(&[]), cause);
    }
    assert_contains(&over("b.yaml", b"a: caf\xe9").refusal(&[]), "not UTF-8");
    assert_contains(&remarks(&over("b.yaml", "# nothing\n"), &[]), "holds no keys");
    assert_contains(&remarks(sweep("schema = 's.yaml'").write("s.yaml", ""), &[]), "checks nothing");
    refuses("where = 'a == “x”'", "curly quotes");
}

#[test]
fn memory_may_be_written_as_people_say_it() {
    for (written, meant) in [("16GB", "16G"), ("16 GiB", "16Gi"), ("1.5Gi", "1536Mi")] {
        let manifest = sweep(&format!("resources.memory = '{written}'")).sweep(&["apply", "sweep.toml", "--dry-run"]);
        assert_contains(&manifest.success().stdout.replace('"', ""), &format!("memory: {meant}\n"));
    }
    refuses("resources.memory = '16gb'", "capitals matter");
}
