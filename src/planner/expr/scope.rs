//! The names that an expression can see, and values on their way into and out of the engine.

use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{Error, ErrorKind};

use super::distribution::Distribution;
use super::progression::Progression;
use crate::model::error::{did_you_mean, grouped};
use crate::model::value::{KeyPath, Table, Value};

/// How many values a result may hold, and how deep.
pub(super) const MAX_VALUES: usize = 1_000_000;
const MAX_DEPTH: usize = 32;

/// A config's keys, the config as `config`, and beside them the `given` names: `run`, `launch`, `git`, `user`.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub config: Option<Arc<Table>>,
    pub given: Arc<Table>,
}

impl Scope {
    pub fn of_config(config: &Arc<Table>) -> Self {
        Self { config: Some(config.clone()), given: Arc::default() }
    }

    pub(super) fn to_jinja(&self) -> minijinja::Value {
        minijinja::Value::from_object(self.clone())
    }

    /// A config's own key wins over a given name. Two tables of one name are seen as one.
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

    /// Only tables are looked into, as in `missing`.
    pub fn has(&self, path: &KeyPath) -> bool {
        let step = |value: Value, segment: &String| match value.as_table() {
            Some(table) => table.get(segment).cloned(),
            None => Some(value),
        };
        self.lookup(&path.segments()[0]).and_then(|root| path.segments()[1..].iter().try_fold(root, step)).is_some()
    }

    /// The first part of `path` that does not exist, with a remedy.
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

    fn hint_for(&self, name: &str) -> String {
        let keys: Vec<&str> = self.config.iter().flat_map(|config| config.keys()).chain(self.given.keys()).collect();
        let odd_key = keys.iter().find(|key| key.split(['-', '.', ' ', '/']).any(|part| part == name));
        match (name, odd_key) {
            (_, Some(key)) => format!("write config[\"{key}\"] for that key"),
            ("git", _) if self.given.get("launch").is_some() => {
                "`git` needs the sweep file in a git repository with a commit".to_owned()
            }
            ("run" | "config" | "launch" | "git" | "user", _) => {
                format!("`{name}` is not known yet at this key; `command`, [env] and [derived] can use it")
            }
            ("null", _) => "null is written `none`".to_owned(),
            _ if crate::model::error::nearest(name, keys.iter().copied()).is_some() => did_you_mean(name, keys),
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

impl Object for Table {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        match key.as_str() {
            Some(key) => self.get(key).map(to_jinja),
            None => self.get(&key.as_i64()?.to_string()).map(to_jinja),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.keys().map(minijinja::Value::from).collect())
    }
}

#[derive(Debug)]
struct List(Arc<Vec<Value>>);

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        self.0.get(key.as_usize()?).map(to_jinja)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }
}

pub fn to_jinja(value: &Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(value) => (*value).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Str(text) => text.clone().into(),
        Value::List(items) => minijinja::Value::from_object(List(items.clone())),
        Value::Table(table) => minijinja::Value::from_dyn_object(table.clone()),
    }
}

/// Fails on anything that is not plain data. Even in strict mode, the engine lets `[nope]` through.
pub fn from_jinja(value: &minijinja::Value) -> Result<Value, Error> {
    convert(value, 0, &mut 0)
}

fn convert(value: &minijinja::Value, depth: usize, made: &mut usize) -> Result<Value, Error> {
    let invalid = |message: String| Error::new(ErrorKind::InvalidOperation, message);
    *made += 1 + value.as_str().map_or(0, str::len) / 16;
    let is_vast = value.downcast_object_ref::<Progression>().is_some_and(|list| list.len() > MAX_VALUES);
    if is_vast || *made > MAX_VALUES || depth > MAX_DEPTH {
        let limit = grouped(MAX_VALUES as u128);
        return Err(invalid(format!("a result may hold {limit} values, {MAX_DEPTH} levels deep")));
    }
    Ok(match value.kind() {
        ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => Value::Null,
        ValueKind::Bool => Value::Bool(value.is_true()),
        ValueKind::Number if value.is_integer() => {
            Value::Int(value.as_i64().ok_or_else(|| invalid(format!("{value} does not fit in 64 bits")))?)
        }
        ValueKind::Number => Value::Float(f64::try_from(value.clone())?),
        ValueKind::String => value.as_str().unwrap_or_default().into(),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.checked().map(|item| convert(&item?, depth + 1, made)).collect::<Result<_, _>>()?
        }
        ValueKind::Map => {
            let entries =
                value.try_iter()?.map(|key| Ok((key.to_string(), convert(&value.get_item(&key)?, depth + 1, made)?)));
            entries.collect::<Result<Table, Error>>()?.into()
        }
        _ if value.downcast_object_ref::<Distribution>().is_some() => {
            return Err(invalid("a distribution must be the whole value of a key under [random]".to_owned()));
        }
        _ => return Err(invalid("it gives a function, not a value".to_owned())),
    })
}
