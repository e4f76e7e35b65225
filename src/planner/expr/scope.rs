//! The names that an expression can see.

use std::sync::Arc;

use minijinja::value::Object;

use super::convert::to_jinja;
use crate::model::error::{did_you_mean, nearest};
use crate::model::value::{KeyPath, Table, Value};

/// The names in scope: each top-level key of the config, the whole config as `config`, and the `given` names.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub config: Option<Arc<Table>>,
    /// The names that `sweep` itself provides: `run`, `launch`, `git`, `user` and `parent`.
    pub given: Arc<Table>,
}

impl Scope {
    pub fn of_config(config: &Arc<Table>) -> Self {
        Self { config: Some(config.clone()), given: Arc::default() }
    }

    pub(super) fn to_jinja(&self) -> minijinja::Value {
        minijinja::Value::from_object(self.clone())
    }

    /// Returns the value of a top-level name. A config's own key wins over a given name, but if both are tables, they
    /// are merged.
    fn lookup(&self, name: &str) -> Option<Value> {
        let own = self.config.as_ref().and_then(|config| config.get(name));
        match (own, self.given.get(name)) {
            (Some(Value::Table(own)), Some(Value::Table(given))) => {
                Some(given.iter().chain(own.iter()).map(|(key, value)| (key, value.clone())).collect::<Table>().into())
            }
            (None, None) if name == "config" => self.config.clone().map(Value::Table),
            (own, given) => own.or(given).cloned(),
        }
    }

    /// Returns whether `path` exists. Like `missing`, this checks only tables, and accepts any path into another value.
    pub fn has(&self, path: &KeyPath) -> bool {
        let step = |value: Value, segment: &String| match value.as_table() {
            Some(table) => table.get(segment).cloned(),
            None => Some(value),
        };
        self.lookup(&path.segments()[0]).and_then(|root| path.segments()[1..].iter().try_fold(root, step)).is_some()
    }

    /// Returns `path` up to its first segment that does not exist, with a hint. Returns `None` if nothing is missing.
    pub(super) fn missing(&self, path: &KeyPath) -> Option<(KeyPath, String)> {
        let segments = path.segments();
        let Some(mut value) = self.lookup(&segments[0]) else {
            return Some((KeyPath::from(&segments[..1]), self.hint_for(&segments[0])));
        };
        for (depth, segment) in segments.iter().enumerate().skip(1) {
            let table = value.as_table()?;
            value = match table.get(segment) {
                Some(child) => child.clone(),
                None => return Some((KeyPath::from(&segments[..=depth]), did_you_mean(segment, table.keys()))),
            };
        }
        None
    }

    /// Suggests what the user may have meant by the undefined top-level `name`.
    fn hint_for(&self, name: &str) -> String {
        let keys: Vec<&str> = self.config.iter().flat_map(|config| config.keys()).chain(self.given.keys()).collect();
        // An expression reads a key such as `batch-size` as two names with an operator between them.
        if let Some(key) = keys.iter().find(|key| key.split(['-', '.', ' ', '/']).any(|part| part == name)) {
            return format!("write config[\"{key}\"] for that key");
        }
        match name {
            "git" if self.given.get("launch").is_some() => {
                "`git` needs the sweep file in a git repository with a commit".to_owned()
            }
            "run" | "config" | "launch" | "git" | "user" => {
                format!("`{name}` is not known yet at this key; `command`, [env] and [derived] can use it")
            }
            "parent" => "`parent` needs [after], and is known where the run's config is".to_owned(),
            "null" => "null is written `none`".to_owned(),
            _ if nearest(name, keys.iter().copied()).is_some() => did_you_mean(name, keys),
            _ if keys.is_empty() => format!("if it is text, give it quotes of its own: '{name}'"),
            _ => format!("if it is text, give it quotes of its own: '{name}'; or {}", did_you_mean(name, keys)),
        }
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<minijinja::Value> {
        self.lookup(key).as_ref().map(to_jinja)
    }
}
