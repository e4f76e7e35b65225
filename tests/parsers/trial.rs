//! One sweep, run on this machine with one of the programs.

use serde_json::{Value, json};

use crate::support::{REPOSITORY, Sandbox};

pub fn python() -> String {
    std::env::var("SWEEP_TEST_PYTHON")
        .expect("set SWEEP_TEST_PYTHON to a Python that has the packages of tests/parsers/requirements.txt")
}

pub struct Trial {
    pub sandbox: Sandbox,
    command: Vec<String>,
    settings: String,
}

impl Trial {
    /// `program` is a file of `programs` with its first arguments. `settings` is the rest of the sweep file.
    pub fn new(program: &str, settings: &str) -> Self {
        let mut command: Vec<String> = program.split(' ').map(str::to_owned).collect();
        command[0] = format!("{REPOSITORY}/tests/parsers/programs/{}", command[0]);
        command.splice(..0, [python(), "-B".to_owned()]);
        Self { sandbox: Sandbox::new(), command, settings: settings.to_owned() }.base(&json!({})).defaults(&json!({}))
    }

    pub fn base(self, config: &Value) -> Self {
        self.sandbox.write("base.yaml", yaml(config));
        self
    }

    /// The config that the program has before it reads its arguments.
    pub fn defaults(self, config: &Value) -> Self {
        self.sandbox.write("defaults.json", config.to_string()).write("conf/config.yaml", yaml(config));
        self
    }

    /// Checks what each run's program was given.
    #[track_caller]
    pub fn gives(self, expected: &[Value]) -> Self {
        let Self { sandbox, command, settings } = &self;
        let head = format!("command = {}\nbase = \"base.yaml\"\nnode_fraction = 0.25\n", json!(command));
        sandbox.write("sweep.toml", head + settings);
        let output = sandbox.sweep(&["apply", "sweep.toml", "--target", "local", "--follow"]);
        assert_eq!(output.code, 0, "{settings}\n{}\n{}", output.stdout, output.stderr);
        for (index, expected) in expected.iter().enumerate() {
            let arrived = serde_json::from_str(&sandbox.read(&format!("arrived-{index}.json"))).unwrap();
            assert_same(&arrived, expected, &format!("{settings}\nrun {index}: "));
        }
        assert!(!sandbox.path(&format!("arrived-{}.json", expected.len())).exists());
        self
    }

    /// Passes `config` to a program whose own values all differ from it.
    #[track_caller]
    pub fn carries(self, config: &Value) {
        self.base(config).defaults(&unlike(config)).gives(std::slice::from_ref(config));
    }
}

/// Compares scalars as text, which tells `1` from `1.0` and `0.0` from `-0.0`.
#[track_caller]
fn assert_same(arrived: &Value, expected: &Value, path: &str) {
    match (arrived, expected) {
        (Value::Object(ours), Value::Object(theirs)) => {
            for key in ours.keys().chain(theirs.keys()) {
                assert_eq!(ours.contains_key(key), theirs.contains_key(key), "{path}/{key}");
                assert_same(&ours[key], &theirs[key], &format!("{path}/{key}"));
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).for_each(|(ours, theirs)| assert_same(ours, theirs, &format!("{path}/[]")));
        }
        _ => assert_eq!(arrived.to_string(), expected.to_string(), "{path}"),
    }
}

/// The same keys and types, with values that no test passes.
fn unlike(value: &Value) -> Value {
    match value {
        Value::Bool(value) => json!(!value),
        Value::Number(number) if number.is_i64() => json!(-4321),
        _ if value.is_number() || value.get("$float").is_some() => json!(43.21),
        Value::Array(items) => json!([unlike(items.first().unwrap_or(&Value::Null))]),
        Value::Object(table) => table.iter().map(|(key, child)| (key.clone(), unlike(child))).collect(),
        _ => json!("the default"),
    }
}

/// Written here, and in ASCII, so that it shares nothing with the code under test.
fn yaml(value: &Value) -> String {
    let string = |text: &str| {
        let escape = |c: char| if c.is_ascii_alphanumeric() { c.to_string() } else { format!("\\U{:08x}", c as u32) };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    };
    match value {
        Value::String(text) => string(text),
        Value::Number(number) if number.is_f64() => format!("{:.17e}", number.as_f64().unwrap()),
        Value::Array(items) => format!("[{}]", items.iter().map(yaml).collect::<Vec<_>>().join(", ")),
        Value::Object(table) => match table.get("$float").and_then(Value::as_str) {
            Some(word) => word.replace("inf", ".inf").replace("nan", ".nan"),
            None => {
                let entries = table.iter().map(|(key, child)| format!("{}: {}", string(key), yaml(child)));
                format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
            }
        },
        _ => value.to_string(),
    }
}
