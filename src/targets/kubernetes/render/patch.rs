//! `kubernetes.patch`: tables merge, list items that have a name merge by name, and all else replaces.

use crate::model::value::{Table, Value};

pub fn merge_tables(target: &Table, patch: &Table) -> Table {
    let mut merged = target.clone();
    for (key, change) in patch.iter() {
        merged.insert(key, target.get(key).map_or_else(|| change.clone(), |existing| merge(existing, change)));
    }
    merged
}

fn merge(target: &Value, patch: &Value) -> Value {
    let name = |item: &Value| item.as_table()?.get("name").cloned();
    match (target, patch) {
        (Value::Table(target), Value::Table(patch)) => merge_tables(target, patch).into(),
        (Value::List(items), Value::List(changes))
            if !changes.is_empty() && changes.iter().all(|item| name(item).is_some()) =>
        {
            // One volume may be mounted twice, so a mount is known by its path too.
            let path = |item: &Value| item.as_table()?.get("mountPath").cloned();
            let mut merged = items.to_vec();
            for change in changes.iter() {
                let is_same = |item: &&mut Value| {
                    name(item) == name(change) && (path(change).is_none() || path(item) == path(change))
                };
                match merged.iter_mut().find(is_same) {
                    Some(item) => *item = merge(item, change),
                    None => merged.push(change.clone()),
                }
            }
            merged.into_iter().collect()
        }
        _ => patch.clone(),
    }
}
