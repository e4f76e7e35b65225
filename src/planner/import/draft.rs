//! A sweep file before it is text. All strings in it are data, unless their type says otherwise.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::{KeyPath, Value, text};

/// For searches that never end by themselves.
pub const DEFAULT_SAMPLES: i64 = 20;

#[derive(Default)]
pub struct Draft {
    pub comment: Option<String>,
    pub name: Option<String>,
    pub command: Vec<Word>,
    pub args: Args,
    /// Further top-level keys.
    pub settings: Settings,
    pub common: Level,
    pub overrides: Vec<(String, Level)>,
    /// Whole tables, such as `[resources]`.
    pub tables: Vec<(&'static str, Settings)>,
}

/// Strings here are text in places that take templates, and are escaped as such.
pub type Settings = Vec<(String, Value)>;

#[derive(PartialEq)]
pub enum Word {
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

/// The top level, or one override.
#[derive(Default)]
pub struct Level {
    pub parameters: Vec<Parameter>,
    pub samples: Option<i64>,
}

#[derive(Clone, PartialEq)]
pub struct Parameter {
    /// Dotted.
    pub key: String,
    pub span: Span,
    pub place: Place,
    pub values: Values,
}

#[derive(Clone, PartialEq)]
pub enum Place {
    Fixed,
    Grid,
    Zip(String),
    Random,
}

#[derive(Clone, PartialEq)]
pub enum Values {
    /// A fixed key has exactly one.
    Listed(Vec<Value>),
    Weighted(Vec<Value>, Vec<Value>),
    /// An expression that gives a list of this length.
    Generated(String, u128),
    Distribution(String),
}

impl Values {
    /// Those that are spelled out.
    pub fn listed(&self) -> &[Value] {
        match self {
            Self::Listed(values) | Self::Weighted(values, _) => values,
            Self::Generated(..) | Self::Distribution(_) => &[],
        }
    }

    pub fn count(&self) -> Option<u128> {
        match self {
            Self::Listed(values) | Self::Weighted(values, _) => Some(values.len() as u128),
            Self::Generated(_, count) => Some(*count),
            Self::Distribution(_) => None,
        }
    }
}

impl Parameter {
    /// One fixed key for each leaf of `value`.
    pub fn fixed(key: &str, span: &Span, value: &Value) -> Vec<Self> {
        match value.as_table().filter(|table| !table.is_empty()) {
            Some(table) => {
                table.iter().flat_map(|(name, value)| Self::fixed(&format!("{key}.{name}"), span, value)).collect()
            }
            None => {
                let values = Values::Listed(vec![value.clone()]);
                vec![Self { key: key.to_owned(), span: span.clone(), place: Place::Fixed, values }]
            }
        }
    }
}

pub fn is_beneath(key: &str, parent: &str) -> bool {
    key.strip_prefix(parent).is_some_and(|rest| rest.starts_with('.'))
}

impl Draft {
    /// A name is one short line, and no template.
    pub fn set_name(&mut self, written: &str, span: &Span, diagnostics: &mut Diagnostics) {
        let is_usable = written.len() <= 250 && !written.contains("{{") && !written.contains(char::is_control);
        let name = if is_usable { written.to_owned() } else { text::slug(written).chars().take(250).collect() };
        if !is_usable {
            diagnostics.push(Diagnostic::notice(format!("a sweep cannot have this name, so it is `{name}`")).at(span));
        }
        self.name = Some(name).filter(|name| !name.trim().is_empty());
    }

    /// Gives the parameter at `index` a free key like `wanted`, and has it passed as `passed`.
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

    pub fn has_keys_beneath(&self, key: &str) -> bool {
        self.common.parameters.iter().any(|other| is_beneath(&other.key, key))
    }

    pub fn check(&self, diagnostics: &mut Diagnostics) {
        let plain = Level::default();
        for own in self.overrides.iter().map(|(_, own)| own).chain([&plain]) {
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

fn check_parameter(Parameter { key, span, place, values }: &Parameter, diagnostics: &mut Diagnostics) {
    if KeyPath::parse(key).segments().iter().any(String::is_empty) {
        diagnostics.push(Diagnostic::error(format!("the key `{key}` has an empty part")).at(span).hint("rename it"));
    }
    if values.count() == Some(0) {
        let error = Diagnostic::error(format!("`{key}` has no values, so there would be no runs")).at(span);
        diagnostics.push(error.hint("give it one, or remove it"));
    }
    let mut seen = HashSet::new();
    if *place == Place::Grid && !values.listed().iter().all(|value| seen.insert(text::json(value))) {
        let warning = Diagnostic::warning(format!("`{key}` repeats a value, but equal configs run only once here"));
        diagnostics.push(warning.at(span).hint("to repeat a config, sweep a seed"));
    }
}
