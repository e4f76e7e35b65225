//! Run ids: SHA-256 over the canonical bytes of the name, the command's words as written, the parent's id if there is
//! one, and the config.

use sha2::{Digest, Sha256};

use crate::model::run::RunId;
use crate::model::value::{KeyGlobs, Table, Value, write_canonical, write_canonical_table};
use crate::planner::spec::{Keyed, Spec, Variant};

pub struct Hasher {
    /// The bytes that all of a variant's runs start with, and then the last config's.
    bytes: Vec<u8>,
    prefix: usize,
    ignored: KeyGlobs,
    defaults: Table,
}

impl Hasher {
    pub fn new(spec: &Spec, variant: &Variant, late: &[&Keyed]) -> Self {
        let mut bytes = b"sweep run 1\n".to_vec();
        write_canonical(&mut bytes, &spec.name.as_str().into());
        write_canonical(&mut bytes, &variant.command.0.iter().map(|word| Value::from(word.written())).collect());
        if let Some(parent) = &variant.parent {
            write_canonical(&mut bytes, &parent.text("id").into());
        }
        // A late key may have a placeholder in `base`, which must not count either, unless a formula works on it.
        let is_placeholder = |at: usize| !late[..=at].iter().any(|key| key.reads(&late[at].path));
        let placeholders = (0..late.len()).filter(|&at| is_placeholder(at)).map(|at| late[at].path.to_string());
        let ignored = spec.ignore.clone().with_keys(placeholders);
        Self { prefix: bytes.len(), bytes, ignored, defaults: spec.program_defaults.clone() }
    }

    /// Returns the id, and 64 further bits of the hash.
    pub fn hash(&mut self, config: &Table) -> (RunId, u64) {
        self.bytes.truncate(self.prefix);
        let kept = (!self.defaults.is_empty()).then(|| without_defaults(config, &self.defaults));
        write_canonical_table(&mut self.bytes, kept.as_ref().unwrap_or(config), &self.ignored);
        let digest: [u8; 32] = Sha256::digest(&self.bytes).into();
        (RunId(std::array::from_fn(|at| digest[at])), u64::from_be_bytes(std::array::from_fn(|at| digest[8 + at])))
    }
}

/// A table that held only defaults goes too, since the config from before its keys were swept did not have it.
fn without_defaults(config: &Table, defaults: &Table) -> Table {
    let kept = |value: &Value, default: &Value| match (value.as_table(), default.as_table()) {
        (Some(table), Some(defaults)) if !table.is_empty() => {
            Some(without_defaults(table, defaults)).filter(|kept| !kept.is_empty()).map(Value::from)
        }
        _ if value == default || is_same_number(value, default) || is_same_number(default, value) => None,
        _ => Some(value.clone()),
    };
    let entry = |(key, value)| {
        Some((key, defaults.get(key).map_or_else(|| Some(Value::clone(value)), |default| kept(value, default))?))
    };
    config.iter().filter_map(entry).collect()
}

fn is_same_number(one: &Value, other: &Value) -> bool {
    matches!((one, other), (Value::Int(whole), Value::Float(float)) if *whole as f64 == *float && *float as i64 == *whole)
}
