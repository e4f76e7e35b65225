//! Converts config values to the template engine's values, and back.

use std::fmt::{self, Write};
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{Error, ErrorKind};

use super::distribution::Distribution;
use super::progression::Progression;
use crate::model::error::grouped;
use crate::model::value::{Table, Value, typed_key};

/// How many values a result may hold. Every 16 bytes of text count as one more value.
pub const MAX_VALUES: usize = 1_000_000;
/// How deep the lists and tables of a result may nest.
const MAX_DEPTH: usize = 32;
/// The template engine turns anything into text, and that cannot fail. So a distribution becomes this code point,
/// which Unicode keeps out of real text, and a result that holds it is refused.
const DISTRIBUTION_AS_TEXT: char = '\u{FDD0}';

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

/// Converts a result, and fails on anything that is not plain data. That includes undefined values, because the
/// template engine lets `[nope]` through even in strict mode.
pub fn from_jinja(value: &minijinja::Value) -> Result<Value, Error> {
    convert(value, 0, &mut 0)
}

pub(super) fn too_large(what: &str, depth: usize) -> Error {
    let message = format!("{what} may hold {} values, {depth} levels deep", grouped(MAX_VALUES as u128));
    Error::new(ErrorKind::InvalidOperation, message)
}

/// Converts one value at `depth`, and adds its size to `value_count`.
pub(super) fn convert(value: &minijinja::Value, depth: usize, value_count: &mut usize) -> Result<Value, Error> {
    let invalid = |message: String| Error::new(ErrorKind::InvalidOperation, message);
    *value_count += 1 + value.as_str().map_or(0, str::len) / 16;
    let is_too_long = value.downcast_object_ref::<Progression>().is_some_and(|list| list.len() > MAX_VALUES);
    if is_too_long || *value_count > MAX_VALUES || depth > MAX_DEPTH {
        return Err(too_large("a result", MAX_DEPTH));
    }
    let is_distribution = value.downcast_object_ref::<Distribution>().is_some();
    if is_distribution || value.as_str().is_some_and(|text| text.contains(DISTRIBUTION_AS_TEXT)) {
        return Err(invalid("a distribution must be the whole value of a key under [random]".to_owned()));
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
            value.try_iter()?.checked().map(|item| convert(&item?, depth + 1, value_count)).collect::<Result<_, _>>()?
        }
        ValueKind::Map => {
            let mut table = Table::default();
            table.has_typed_keys = value.downcast_object_ref::<Table>().is_some_and(|own| own.has_typed_keys);
            for key in value.try_iter()? {
                let name = key.to_string();
                *value_count += name.len() / 16;
                table.has_typed_keys |= key.as_str().is_none() && typed_key(&name).is_some();
                table.insert(&name, convert(&value.get_item(&key)?, depth + 1, value_count)?);
            }
            table.into()
        }
        _ => return Err(invalid("it gives a function, not a value".to_owned())),
    })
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

impl Object for Progression {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    /// Abridges a huge list, which only an error message can print.
    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let item = |index| to_jinja(&self.get(index));
        match self.len() {
            length if length > MAX_VALUES => write!(f, "[{}, {}, ..., {}]", item(0), item(1), item(length - 1)),
            length => f.debug_list().entries((0..length).map(item)).finish(),
        }
    }

    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        key.as_usize().filter(|&index| index < self.len()).map(|index| to_jinja(&self.get(index)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.len())
    }
}

impl Object for Distribution {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char(DISTRIBUTION_AS_TEXT)
    }
}
