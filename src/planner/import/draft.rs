//! A sweep file before it is written as text. Every string in it is literal data, unless its type says otherwise.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::{KeyPath, Value, text};

/// How many runs are drawn for a search that would never end by itself.
pub const DEFAULT_SAMPLES: i64 = 20;

#[derive(Default)]
pub struct Draft {
    pub comment: Option<String>,
    pub name: Option<String>,
    pub command: Vec<CommandWord>,
    pub args: Args,
    /// The other top-level keys.
    pub settings: Settings,
    /// The parameters that all overrides share.
    pub common: Level,
    /// The values that a search starts from, by the dotted keys that it draws.
    pub starts: Vec<(String, Value)>,
    pub overrides: Vec<(String, Level)>,
    /// Whole tables, such as `[resources]`.
    pub tables: Vec<(&'static str, Settings)>,
}

/// The keys and values of a table. These keys accept templates, so their strings are escaped when they are written.
pub type Settings = Vec<(String, Value)>;

/// One argument of `command`.
#[derive(PartialEq)]
pub enum CommandWord {
    Text(String),
    Template(&'static str),
}

#[derive(Default)]
pub struct Args {
    pub style: &'static str,
    pub options: Vec<(&'static str, Value)>,
    pub add: Vec<String>,
    pub raw: Vec<String>,
    pub rename: IndexMap<String, String>,
}

/// The parameters of the top level, or of one override.
#[derive(Default)]
pub struct Level {
    pub parameters: Vec<Parameter>,
    pub samples: Option<i64>,
}

#[derive(Clone, PartialEq)]
pub struct Parameter {
    /// The dotted key.
    pub key: String,
    pub span: Span,
    pub variation: Variation,
    pub values: Values,
}

/// How a parameter varies from run to run, which decides the table that it is written in.
#[derive(Clone, PartialEq)]
pub enum Variation {
    Fixed,
    Grid,
    /// The parameter varies together with the others that have this group id.
    Zip(String),
    Random,
}

#[derive(Clone, PartialEq)]
pub enum Values {
    /// A list of values. A fixed key has exactly one.
    Listed(Vec<Value>),
    /// The values, and a weight for each.
    Weighted(Vec<Value>, Vec<Value>),
    /// An expression that gives a list of this length.
    Generated(String, u128),
    /// An expression that gives a distribution.
    Distribution(String),
}

impl Values {
    /// Returns the values that are spelled out. An expression has none.
    pub fn listed(&self) -> &[Value] {
        match self {
            Self::Listed(values) | Self::Weighted(values, _) => values,
            Self::Generated(..) | Self::Distribution(_) => &[],
        }
    }

    /// Returns the number of values, or `None` for a distribution.
    pub fn count(&self) -> Option<u128> {
        match self {
            Self::Listed(values) | Self::Weighted(values, _) => Some(values.len() as u128),
            Self::Generated(_, count) => Some(*count),
            Self::Distribution(_) => None,
        }
    }
}

impl Parameter {
    /// Returns one fixed parameter for each leaf of `value`.
    pub fn fixed(key: &str, span: &Span, value: &Value) -> Vec<Self> {
        match value {
            Value::Table(table) if !table.is_empty() => {
                table.iter().flat_map(|(name, value)| Self::fixed(&format!("{key}.{name}"), span, value)).collect()
            }
            _ => {
                let values = Values::Listed(vec![value.clone()]);
                vec![Self { key: key.to_owned(), span: span.clone(), variation: Variation::Fixed, values }]
            }
        }
    }
}

pub fn is_beneath(key: &str, parent: &str) -> bool {
    key.strip_prefix(parent).is_some_and(|rest| rest.starts_with('.'))
}

impl Draft {
    /// Sets the sweep's name. A name must be one short line without a template, so any other is reduced to a slug.
    pub fn set_name(&mut self, written: &str, span: &Span, diagnostics: &mut Diagnostics) {
        let is_usable = written.len() <= 250 && !written.contains("{{") && !written.contains(char::is_control);
        let mut name = written.to_owned();
        if !is_usable {
            name = text::slug(written).chars().take(250).collect();
            diagnostics.push(Diagnostic::notice(format!("a sweep cannot have this name, so it is `{name}`")).at(span));
        }
        self.name = if name.trim().is_empty() { None } else { Some(name) };
    }

    /// Gives the parameter at `index` the key `wanted`, or a similar one if that is taken. The program still gets it
    /// under the name `passed`.
    pub fn pass_as(&mut self, index: usize, wanted: &str, passed: String) {
        let parameters = &mut self.common.parameters;
        let is_taken = |key: &str| {
            let mut others = parameters.iter().enumerate().filter(|(at, _)| *at != index);
            others.any(|(_, other)| other.key == key || is_beneath(&other.key, key) || is_beneath(key, &other.key))
        };
        let mut key = wanted.to_owned();
        while is_taken(&key) {
            key = key.replace('.', "_") + "_group";
        }
        if key != passed {
            self.args.rename.insert(key.clone(), passed);
        }
        parameters[index].key = key;
    }

    pub fn has_draws(&self) -> bool {
        self.common.parameters.iter().any(|parameter| parameter.variation == Variation::Random)
    }

    /// Returns how many configs the common parameters can make, or `None` if one of them is a distribution.
    pub fn combinations(&self) -> Option<u128> {
        let mut counts = self.common.parameters.iter().map(|parameter| parameter.values.count());
        counts.try_fold(1, |product: u128, count| Some(product.saturating_mul(count?)))
    }

    pub fn has_keys_beneath(&self, key: &str) -> bool {
        self.common.parameters.iter().any(|other| is_beneath(&other.key, key))
    }

    /// Reports the keys that are invalid, repeated, or beneath a key that has its own value.
    pub fn check(&self, diagnostics: &mut Diagnostics) {
        let no_override = Level::default();
        for own in self.overrides.iter().map(|(_, own)| own).chain([&no_override]) {
            let mut seen: IndexMap<&str, &Span> = IndexMap::new();
            let parameters = || self.common.parameters.iter().chain(&own.parameters);
            for parameter in parameters() {
                check_parameter(parameter, diagnostics);
                if let Some(first) = seen.insert(&parameter.key, &parameter.span) {
                    let error = Diagnostic::error(format!("`{}` is given twice", parameter.key)).at(&parameter.span);
                    diagnostics.push(error.label(first, "first given here").hint("keep one of them"));
                }
            }
            for Parameter { key, span, .. } in parameters() {
                if let Some((parent, at)) = key.match_indices('.').find_map(|(at, _)| seen.get_key_value(&key[..at])) {
                    let error = Diagnostic::error(format!("`{key}` lies beneath `{parent}`, which has its own value"));
                    diagnostics.push(error.at(span).label(*at, "given here").hint("rename or remove one of them"));
                }
            }
        }
    }
}

fn check_parameter(Parameter { key, span, variation, values }: &Parameter, diagnostics: &mut Diagnostics) {
    if KeyPath::parse(key).segments().iter().any(String::is_empty) {
        diagnostics.push(Diagnostic::error(format!("the key `{key}` has an empty part")).at(span).hint("rename it"));
    }
    if values.count() == Some(0) {
        let error = Diagnostic::error(format!("`{key}` has no values, so there would be no runs")).at(span);
        diagnostics.push(error.hint("give it one, or remove it"));
    }
    let mut seen = HashSet::new();
    if *variation == Variation::Grid && !values.listed().iter().all(|value| seen.insert(text::json(value))) {
        let warning = Diagnostic::warning(format!("`{key}` repeats a value, but equal configs run only once here"));
        diagnostics.push(warning.at(span).hint("to repeat a config, sweep a seed"));
    }
}
