//! Lays out a sweep's settings as TOML: plain keys first, and then a header for each table, with dotted keys beneath.

use itertools::Itertools;

use crate::model::value::{Table, Value};
use crate::planner::import::spell;

/// In these tables `a.b` and `"a.b"` are the same key.
const WITH_CONFIG_KEYS: [&str; 5] = ["grid", "zip", "random", "derived", "set"];

/// A null is left out, since TOML has none.
pub fn document(settings: &Table) -> String {
    let (mut plain, mut sections) = (String::new(), String::new());
    for (key, value) in settings.iter().sorted_by_key(|(key, _)| *key != "name") {
        let mut section = |header: String, table: &Table| {
            sections += &format!("\n{header}\n");
            write_table("", key, key, table, &mut sections);
        };
        match value {
            Value::Table(table) => section(format!("[{}]", spell::name(key)), table),
            Value::List(items) if !items.is_empty() && items.iter().all(|item| item.as_table().is_some()) => {
                items
                    .iter()
                    .filter_map(Value::as_table)
                    .for_each(|table| section(format!("[[{}]]", spell::name(key)), table));
            }
            _ => write_line(&spell::name(key), value, &mut plain),
        }
    }
    plain + &sections
}

/// `section` is the key in the header above, and `name` is the table's own key.
fn write_table(prefix: &str, section: &str, name: &str, table: &Table, out: &mut String) {
    // TOML lets no bare key hold a value and have keys beneath it too.
    let has_clash = || table.keys().any(|key| key.match_indices('.').any(|(at, _)| table.get(&key[..at]).is_some()));
    let may_split_keys = WITH_CONFIG_KEYS.contains(&name)
        && (prefix.is_empty() || (section == "overrides" && prefix == format!("{name}.")))
        && table.iter().all(|(_, value)| value.as_table().is_none_or(Table::is_empty))
        && !has_clash();
    for (key, value) in table.iter() {
        let own = if may_split_keys || !key.contains('.') { spell::path(key) } else { spell::name(key) };
        match value.as_table().filter(|table| !table.is_empty()) {
            Some(table) => write_table(&format!("{prefix}{own}."), section, key, table, out),
            None => write_line(&format!("{prefix}{own}"), value, out),
        }
    }
}

fn write_line(key: &str, value: &Value, out: &mut String) {
    let text = match value {
        Value::List(items) => {
            items.iter().map(spell::toml).collect::<Option<Vec<_>>>().map(|items| spell::list_after(key, &items))
        }
        Value::Str(text) if suits_several_lines(text) => Some(format!("'''\n{text}'''")),
        _ => spell::toml(value),
    };
    out.extend(text.map(|text| format!("{key} = {text}\n")));
}

fn suits_several_lines(text: &str) -> bool {
    let is_plain = |c: char| c == '\n' || !c.is_control();
    text.contains('\n') && text.chars().all(is_plain) && !text.contains("'''") && !text.ends_with('\'')
}
