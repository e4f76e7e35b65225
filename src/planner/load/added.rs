//! The runs that a batch brings beyond its sweep file, as its recipe stores them.

use crate::model::error::{Diagnostic, Diagnostics, Result, Source};
use crate::model::value::{Table, Value};
use crate::planner::document::{Node, parse_yaml};

pub(super) const KEY: &str = "added_runs";

#[derive(Clone, Debug, PartialEq)]
pub struct AddedRun {
    pub index: usize,
    /// The position of the override that gives it its command, resources and all else but its config.
    pub variant: usize,
    /// The whole config, with its derived keys.
    pub config: Table,
}

impl AddedRun {
    pub(super) fn to_value(&self) -> Value {
        let (index, variant) = (Value::Int(self.index as i64), Value::Int(self.variant as i64));
        Table::from_iter([("index", index), ("override", variant), ("config", self.config.clone().into())]).into()
    }

    fn from_node(node: &Node) -> Option<Self> {
        let number = |key| match node.get(key)?.scalar()? {
            Value::Int(number) => usize::try_from(*number).ok(),
            _ => None,
        };
        Some(Self { index: number("index")?, variant: number("override")?, config: node.get("config")?.to_table() })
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
