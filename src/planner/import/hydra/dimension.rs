//! One key of the multirun, whether an override or a sweeper plugin's own table describes it.

use super::grammar;
use super::overrides::{self, Override};
use super::term::Term;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::Values;
use crate::planner::import::fields::{self, as_float};
use crate::planner::import::ranges::{self, Arithmetic};
use crate::planner::import::spell;

pub struct Dimension {
    /// The override, as it was written.
    pub word: String,
    pub span: Span,
    /// The `+`, `++` or `~` before the key, if there is one.
    pub prefix: String,
    pub key: String,
    pub values: Values,
    pub is_fixed: bool,
    /// The value that a search tries first.
    pub start: Option<Node>,
    /// A bound that the values do not keep by themselves, as the rest of a comparison such as `>= 0`.
    pub bound: Option<String>,
}

impl Dimension {
    /// Returns the dimension for an entry of a plugin's table. Its `name` may have an override's prefix.
    pub fn named(name: &str, node: &Node, values: Values) -> Result<Self, Diagnostic> {
        let item = overrides::parse(format!("{name}=0"), node.key.clone(), &mut Diagnostics::default());
        match item {
            Ok(item) if item.prefix != "~" && !name.contains('=') => {
                Ok(Self { is_fixed: false, ..Self::new(item, values) })
            }
            _ => Err(Diagnostic::error(format!("`{name}` is not a key of a Hydra config"))
                .at(&node.key)
                .hint("rename it")),
        }
    }

    pub fn fixed(name: &str, node: &Node, value: Value) -> Result<Self, Diagnostic> {
        let word = format!("{name}={}", grammar::spell(&value));
        Ok(Self { word, is_fixed: true, ..Self::named(name, node, Values::Listed(vec![value]))? })
    }

    pub fn new(Override { word, span, prefix, key, term }: Override, values: Values) -> Self {
        Self { word, span, prefix, key, values, is_fixed: matches!(term, Term::One(_)), start: None, bound: None }
    }

    /// Returns the dimension that an override has by Hydra's own grammar.
    pub fn of_override(item: Override, diagnostics: &mut Diagnostics) -> Result<Self, Diagnostic> {
        let values = match &item.term {
            Term::One(value) => Values::Listed(vec![value.clone()]),
            Term::Choice(values) => Values::Listed(values.clone()),
            Term::Range(numbers) => ranges::range(numbers, Arithmetic::Hydra, &item.span, diagnostics)?,
            Term::Interval { low, high, log } => interval(low, high, *log, &item.span)?,
        };
        Ok(Self::new(item, values))
    }

    /// Returns the key with its prefix, which is how a sweeper tells its parameters apart.
    pub fn name(&self) -> String {
        format!("{}{}", self.prefix, self.key)
    }
}

/// Returns the distribution between two bounds, both included. It gives integers if `low` is one.
pub fn interval(low: &Value, high: &Value, log: bool, span: &Span) -> Result<Values, Diagnostic> {
    check_bounds(as_float(low), as_float(high), log, span)?;
    let (function, step) = match (matches!(low, Value::Int(_)), log) {
        (true, true) => ("loguniform", Some(&Value::Int(1))),
        (false, true) => ("loguniform", None),
        (true, false) => ("randint", None),
        (false, false) => ("uniform", None),
    };
    Ok(Values::Distribution(spell::call(function, &[low, high], step)))
}

pub fn check_bounds(low: f64, high: f64, log: bool, span: &Span) -> Result<(), Diagnostic> {
    if low > high {
        return Err(Diagnostic::error("no value lies between these bounds").at(span).hint("give the lower one first"));
    }
    if log && low <= 0.0 {
        return Err(Diagnostic::error("a log interval must start above 0").at(span).hint("give values, not exponents"));
    }
    Ok(())
}

/// Returns what the program got for a value in a plugin's table. Plugins pass text without quotes, so Hydra reads
/// `"[1,2]"` as a list.
pub fn as_passed(node: &Node) -> Value {
    match node.as_str().map(|text| grammar::parse(text, &mut Vec::new())) {
        Some(Ok(Term::One(value))) => value,
        _ => node.to_value(),
    }
}

pub fn choices(node: &Node) -> Result<Vec<Value>, Diagnostic> {
    Ok(fields::list(node)?.iter().map(as_passed).collect())
}

/// Reads an entry of `hydra.sweeper.params`, whose value is written as an override's is.
pub fn parse_param(name: &str, node: &Node, diagnostics: &mut Diagnostics) -> Result<Override, Diagnostic> {
    if node.scalar() == Some(&Value::Null) {
        let warning = Diagnostic::warning(format!("`{name}` has no value, so every run gets null")).at(&node.key);
        diagnostics.push(warning.hint("give it values, or remove it"));
    }
    let text = match node.to_value() {
        value @ (Value::List(_) | Value::Null) => grammar::spell(&value),
        _ => fields::string(node)?,
    };
    overrides::parse(format!("{name}={text}"), node.span.clone(), diagnostics)
}

/// Reads each entry of a plugin's table of parameters, and reports those that fail.
pub fn read_each<T>(
    table: Option<Node>,
    diagnostics: &mut Diagnostics,
    mut read: impl FnMut(&str, &Node, &mut Diagnostics) -> Result<T, Diagnostic>,
) -> Vec<T> {
    let entries = table.as_ref().and_then(|table| diagnostics.keep(fields::table(table)));
    let mut all = Vec::new();
    for (name, node) in entries.into_iter().flatten() {
        let one = read(name, node, diagnostics);
        all.extend(diagnostics.keep(one));
    }
    all
}
