//! The runs that a batch brings beyond its sweep file, as its recipe stores them.

use std::sync::Arc;

use crate::model::error::{Diagnostic, Diagnostics, Result, Source};
use crate::model::value::text::{YAML, write_literal, write_table_literal};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::document::{Node, parse_yaml};
use crate::planner::pack::{Fraction, as_float, simplest_fraction};

pub(super) const KEY: &str = "added_runs";

#[derive(Clone, Debug, PartialEq)]
pub struct AddedRun {
    pub index: usize,
    /// The position of the override that gives it its command, resources and all else but its config.
    pub variant: usize,
    /// The whole config, with its derived keys.
    pub config: Table,
    pub draw: Option<Arc<Draw>>,
    /// Its share of a node, if that was measured.
    pub fraction: Option<Fraction>,
}

/// How a search came to a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Draw {
    /// Whether the model chose it. Otherwise it was drawn at random.
    pub is_modelled: bool,
    /// The values of those random keys that the config no longer shows, since [derived] has changed them.
    pub hidden: Vec<(KeyPath, Value)>,
}

impl AddedRun {
    pub(super) fn to_value(&self) -> Value {
        let (index, variant) = (Value::Int(self.index as i64), Value::Int(self.variant as i64));
        let mut stored =
            Table::from_iter([("index", index), ("override", variant), ("config", self.config.clone().into())]);
        if let Some(Draw { is_modelled, hidden }) = self.draw.as_deref() {
            let pair = |(path, value): &(KeyPath, Value)| Value::from_iter([path.to_string().into(), value.clone()]);
            stored.insert("modelled", Value::Bool(*is_modelled));
            stored.insert("drawn", hidden.iter().map(pair).collect());
        }
        if let Some(fraction) = self.fraction {
            stored.insert("fraction", Value::Float(as_float(fraction)));
        }
        stored.into()
    }

    /// Returns the run as it stands in a recipe.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        write_literal(&mut text, &self.to_value(), &YAML);
        text
    }

    fn from_node(node: &Node) -> Option<Self> {
        let number = |key| match node.get(key)?.scalar()? {
            Value::Int(number) => usize::try_from(*number).ok(),
            _ => None,
        };
        let pair = |pair: &Node| Some((KeyPath::parse(pair.get("0")?.as_str()?), pair.get("1")?.to_value()));
        let draw = node.get("modelled").map(|modelled| Draw {
            is_modelled: modelled.scalar() == Some(&Value::Bool(true)),
            hidden: node.get("drawn").into_iter().flat_map(Node::one_or_many).filter_map(pair).collect(),
        });
        Some(Self {
            index: number("index")?,
            variant: number("override")?,
            config: node.get("config")?.to_table(),
            draw: draw.map(Arc::new),
            fraction: node.get("fraction").and_then(|fraction| simplest_fraction(fraction.scalar()?.as_number()?)),
        })
    }

    pub fn all_in_recipe(recipe: &str) -> Result<Vec<Self>> {
        let diagnostics = &mut Diagnostics::default();
        let stored =
            parse_yaml(&Source::inline("the launch's sweep", recipe), diagnostics).ok_or_else(|| diagnostics.fail())?;
        let runs = stored.get(KEY).into_iter().flat_map(Node::one_or_many).map(Self::from_node);
        let damaged = || Diagnostic::error("the launch's list of added runs has been changed").into();
        runs.collect::<Option<_>>().ok_or_else(damaged)
    }
}

/// Returns what the recipes of all of a launch's batches have in common, unless a retry has changed a key.
pub fn without_added_runs(recipe: &str) -> String {
    let parse = || parse_yaml(&Source::inline("the launch's sweep", recipe), &mut Diagnostics::default());
    let Some(stored) = recipe.contains(KEY).then(parse).flatten() else { return recipe.to_owned() };
    let (stored, mut text) = (stored.to_table(), String::new());
    let kept: Table = stored.iter().filter(|(key, _)| *key != KEY).map(|(key, value)| (key, value.clone())).collect();
    write_table_literal(&mut text, &kept, &YAML);
    text
}

/// Returns the recipe with more added runs, each as `AddedRun::to_text` has written it.
pub fn with_added_runs<'t>(recipe: &str, more: impl Iterator<Item = &'t str>) -> String {
    let more: Vec<String> = more.map(str::to_owned).collect();
    if more.is_empty() {
        return recipe.to_owned();
    }
    let own = AddedRun::all_in_recipe(recipe).unwrap_or_default();
    let (all, rest) = ([own.iter().map(AddedRun::to_text).collect(), more].concat(), without_added_runs(recipe));
    format!("{},\"{KEY}\":[{}]}}", rest.strip_suffix('}').unwrap_or(&rest), all.join(","))
}
