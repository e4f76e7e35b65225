//! Writes a draft as TOML, laid out as a person would write it.

use itertools::Itertools;

use super::draft::{Args, CommandWord, Draft, Level, Parameter, Settings, Values, Variation};
use super::spell;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{Table, Value};

/// The longest expression that a sweep file accepts, in bytes.
const MAX_EXPRESSION: usize = 4096;

pub fn sweep_file(draft: &Draft, diagnostics: &mut Diagnostics) -> String {
    let mut file = TomlWriter { text: draft.comment.as_deref().map(spell::comment).unwrap_or_default(), diagnostics };
    if let Some(name) = &draft.name {
        file.line("name", &spell::string(name));
    }
    let word = |word: &CommandWord| match word {
        CommandWord::Text(text) => spell::string(&spell::escape_template(text)),
        CommandWord::Template(template) => spell::string(template),
    };
    file.list("command", &draft.command.iter().map(word).collect_vec());
    let options = options(&draft.args);
    if options.is_empty() && draft.args.style != "flags" {
        file.line("args", &spell::string(draft.args.style));
    }
    file.settings(&draft.settings);
    file.samples(&draft.common);
    if !options.is_empty() {
        file.header("[args]");
        file.line("style", &spell::string(draft.args.style));
        options.iter().for_each(|(option, value)| file.value(option, value));
    }
    file.level(&draft.common, &draft.starts, None);
    for (name, level) in &draft.overrides {
        file.header("[[overrides]]");
        file.line("name", &spell::string(name));
        file.samples(level);
        file.level(level, &[], Some("overrides"));
    }
    for (name, settings) in draft.tables.iter().filter(|(_, settings)| !settings.is_empty()) {
        file.header(&format!("[{name}]"));
        file.settings(settings);
    }
    file.text
}

fn options(args: &Args) -> Vec<(&'static str, Value)> {
    let mut options = args.options.clone();
    for (option, keys) in [("add", &args.add), ("raw", &args.raw)].into_iter().filter(|(_, keys)| !keys.is_empty()) {
        options.push((option, keys.iter().map(|key| Value::from(key.as_str())).collect()));
    }
    if !args.rename.is_empty() {
        let names = args.rename.iter().map(|(key, passed)| (key, Value::from(passed.as_str())));
        options.push(("rename", names.collect::<Table>().into()));
    }
    options
}

struct TomlWriter<'a> {
    text: String,
    diagnostics: &'a mut Diagnostics,
}

impl TomlWriter<'_> {
    fn header(&mut self, header: &str) {
        self.text.extend(["\n", header, "\n"]);
    }

    fn line(&mut self, key: &str, value: &str) {
        self.text.extend([key, " = ", value, "\n"]);
    }

    fn list(&mut self, key: &str, items: &[String]) {
        self.line(key, &spell::list_after(key, items));
    }

    /// Writes a key and its value, which must hold no null.
    fn value(&mut self, key: &str, value: &Value) {
        match value {
            Value::List(items) => self.list(key, &items.iter().filter_map(spell::toml).collect_vec()),
            _ => self.line(key, &spell::toml(value).unwrap_or_default()),
        }
    }

    fn settings(&mut self, settings: &Settings) {
        for (key, value) in settings {
            self.value(&spell::name(key), &value.map_strings(&spell::escape_template));
        }
    }

    fn samples(&mut self, level: &Level) {
        if let Some(samples) = level.samples {
            self.line("samples", &samples.to_string());
        }
    }

    /// Writes the parameters of one level. The top level gets a header for each table. An override, which has a
    /// `parent`, gets dotted keys instead, so that it stays in one piece. `starts` go in `[base]`.
    fn level(&mut self, level: &Level, starts: &[(String, Value)], parent: Option<&str>) {
        let table_of = |parameter: &Parameter| match (&parameter.variation, parameter.values.listed()) {
            (Variation::Fixed, [value]) if spell::toml(value).is_none() => "derived",
            // In `set`, an empty table would set nothing.
            (Variation::Fixed, [Value::Table(_)]) if parent.is_some() => "grid",
            (Variation::Fixed, _) => {
                if parent.is_some() {
                    "set"
                } else {
                    "base"
                }
            }
            (Variation::Grid, _) => "grid",
            (Variation::Random, _) => "random",
            (Variation::Zip(_), _) => "zip",
        };
        for table in ["base", "set", "grid", "random", "derived"] {
            let members = level.parameters.iter().filter(|parameter| table_of(parameter) == table).collect_vec();
            let starts = if table == "base" { starts } else { &[] };
            if parent.is_none() && members.len() + starts.len() > 0 {
                self.header(&format!("[{table}]"));
            }
            starts.iter().for_each(|(key, value)| self.value(&spell::path(key), value));
            let prefix = if parent.is_some() { format!("{table}.") } else { String::new() };
            members.into_iter().for_each(|parameter| self.parameter(&prefix, parameter, table));
        }
        let zipped = level.parameters.iter().filter(|parameter| table_of(parameter) == "zip").collect_vec();
        for (position, first) in zipped.iter().enumerate() {
            if zipped[..position].iter().all(|earlier| earlier.variation != first.variation) {
                self.header(&format!("[[{}]]", parent.into_iter().chain(["zip"]).join(".")));
                let group = zipped.iter().filter(|parameter| parameter.variation == first.variation);
                group.for_each(|parameter| self.parameter("", parameter, "zip"));
            }
        }
    }

    fn parameter(&mut self, prefix: &str, parameter: &Parameter, table: &str) {
        let key = format!("{prefix}{}", spell::path(&parameter.key));
        let list = |values: &[Value]| values.iter().cloned().collect::<Value>();
        let expression = match &parameter.values {
            Values::Listed(values) => {
                let value = if ["base", "set", "derived"].contains(&table) { values[0].clone() } else { list(values) };
                if spell::toml(&value).is_some() {
                    return self.value(&key, &value);
                }
                spell::expression(&value)
            }
            Values::Weighted(values, weights) => {
                format!("choice({}, weights={})", spell::expression(&list(values)), spell::expression(&list(weights)))
            }
            Values::Generated(expression, _) | Values::Distribution(expression) => expression.clone(),
        };
        if expression.len() > MAX_EXPRESSION {
            let error =
                Diagnostic::error("with a null or weights this has to be an expression, and is too long for one");
            self.diagnostics.push(error.at(&parameter.span).hint("shorten it, or leave out the null or the weights"));
        }
        self.line(&key, &spell::string(&expression));
    }
}
