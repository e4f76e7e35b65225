//! The runs of an earlier sweep that a stage starts from, as its recipe stores them.

use std::sync::Arc;

use crate::model::value::{KeyPath, Table, Value};
use crate::planner::document::Node;

pub(super) const KEY: &str = "parents";

#[derive(Clone, Debug, Default)]
pub struct Parents {
    pub runs: Vec<Parent>,
    /// The keys that the parent sweep varies, as a child names them: `parent.config.lr`.
    pub keys: Vec<KeyPath>,
    /// Whether no parent is known yet. A run that is only planned then stands in, so that the stage can be checked.
    pub is_stand_in: bool,
}

/// What expressions see as `parent`: its `id`, `name`, `launch`, `dir`, `command`, `config` and `metrics`, and its own `parent`.
#[derive(Clone, Debug, PartialEq)]
pub struct Parent(pub Arc<Table>);

impl Parent {
    pub const NAME: &str = "parent";

    /// Returns `key` as it is spelled beneath `parent`, if it is one of those.
    pub fn own_key(key: &KeyPath) -> Option<KeyPath> {
        let (first, rest) = key.segments().split_first()?;
        (first == Self::NAME).then(|| rest.into())
    }

    pub fn text(&self, field: &str) -> &str {
        self.0.get(field).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn config(&self) -> Option<&Table> {
        self.0.get("config")?.as_table()
    }

    /// Returns its own parent, in a chain of stages.
    pub fn parent(&self) -> Option<Self> {
        match self.0.get(Self::NAME)? {
            Value::Table(fields) => Some(Self(fields.clone())),
            _ => None,
        }
    }

    pub fn to_value(&self) -> Value {
        Value::Table(self.0.clone())
    }
}

impl Parents {
    pub(super) fn to_value(&self) -> Value {
        let keys = self.keys.iter().map(|key| Value::from(key.to_string())).collect();
        Table::from_iter([("keys", keys), ("runs", self.runs.iter().map(Parent::to_value).collect())]).into()
    }

    pub(super) fn from_node(stored: &Node) -> Option<Self> {
        let list = |name| stored.get(name).into_iter().flat_map(Node::one_or_many);
        let runs: Vec<_> = list("runs").map(|run| Parent(Arc::new(run.to_table()))).collect();
        let keys = list("keys").filter_map(Node::as_str).map(KeyPath::parse).collect();
        (!runs.is_empty()).then_some(Self { runs, keys, is_stand_in: false })
    }
}
