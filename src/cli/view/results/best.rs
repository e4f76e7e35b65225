//! Writes the best config as a file that can be another sweep's `base`.

use super::ranking::{Entry, Ranking};
use super::sheet::number;
use super::text::tally;
use crate::model::error::{Diagnostic, count};
use crate::model::value::text::{YAML, is_typed, write_escaped, write_literal};
use crate::model::value::{Table, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Toml,
    Yaml,
    Json,
}

impl Ranking<'_> {
    /// Returns a line that names the best entry, and the text of its config file. The entries must still be best first.
    pub fn best(&self, language: Language) -> Result<(String, String), Diagnostic> {
        let Some((name, _)) = self.results.metrics.get(self.metric) else {
            return Err(Diagnostic::error("without a metric, no run is the best"));
        };
        let Some((entry, score)) = self.entries.first().and_then(|first| Some((first, first.score(self.metric)?)))
        else {
            let error = Diagnostic::error(format!("no run has succeeded with a number for `{name}`"));
            return Err(error.hint("without `--best`, the table shows what became of each"));
        };
        let (first, score, states) = (entry.rows()[0], number(Some(score), 6), tally(self.results.rows.iter()));
        let stale = if entry.rows().iter().any(|row| row.stale) { " (stale)" } else { "" };
        let mut summary = match entry {
            Entry::Run(row) => format!("the best is {}{stale}, with {name} = {score}, of {states}", row.name),
            Entry::Group(group) => {
                let n = group.means[self.metric].n;
                format!(
                    "the best is the group of {}{stale}, with a mean {name} of {score} (n = {n}), of {states}",
                    first.name
                )
            }
        };
        if entry.rows().iter().any(|row| row.has_former_parent) {
            summary += "; its parent is a former one";
        }
        let ties = self.leaders().count() - 1;
        if ties > 0 {
            summary += &format!("; it ties with {}", count(ties, "other"));
        }
        // Keys that are made from a run's id or folder are dropped, or the next sweep's runs would point at this run.
        let config = match entry {
            Entry::Run(row) => &row.settled_config,
            Entry::Group(group) => &group.config,
        };
        Ok((summary, write(&self.results.split_off_parent(config).0, language)?))
    }
}

fn write(config: &Table, language: Language) -> Result<String, Diagnostic> {
    let unsupported = |what: &str| {
        Diagnostic::error(format!("the best config holds {what}")).hint("add `-o yaml`, and name the file best.yaml")
    };
    let config_has = |test: fn(&Value) -> bool| config.iter().any(|(_, value)| any_scalar(value, test));
    match language {
        Language::Toml if config_has(|value| *value == Value::Null) => Err(unsupported("a null, which TOML lacks")),
        Language::Toml => toml::to_string(config).map_err(|error| unsupported(&format!("what TOML lacks: {error}"))),
        Language::Json if config_has(|value| value.as_number().is_some_and(|number| !number.is_finite())) => {
            Err(unsupported("a NaN or an infinity, which JSON lacks"))
        }
        Language::Json => Ok(serde_json::to_string_pretty(config).unwrap_or_default() + "\n"),
        Language::Yaml if config.is_empty() => Ok("{}\n".to_owned()),
        Language::Yaml => {
            let mut out = String::new();
            write_yaml(&mut out, config, 0);
            Ok(out)
        }
    }
}

fn any_scalar(value: &Value, test: fn(&Value) -> bool) -> bool {
    match value {
        Value::List(items) => items.iter().any(|item| any_scalar(item, test)),
        Value::Table(table) => table.iter().any(|(_, value)| any_scalar(value, test)),
        scalar => test(scalar),
    }
}

/// Writes a table as YAML. All text is quoted, since a bare `on` is a boolean to some readers.
fn write_yaml(out: &mut String, table: &Table, depth: usize) {
    for (key, value) in table.iter() {
        out.push_str(&"  ".repeat(depth));
        if is_typed(table, key) {
            out.push_str(key)
        } else {
            write_escaped(out, key)
        }
        match value {
            Value::Table(table) if !table.is_empty() => {
                out.push_str(":\n");
                write_yaml(out, table, depth + 1);
            }
            _ => {
                out.push_str(": ");
                write_literal(out, value, &YAML);
                out.push('\n');
            }
        }
    }
}
