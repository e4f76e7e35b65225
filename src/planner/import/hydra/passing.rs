//! Chooses the `args` options that give a Hydra program the same overrides as before the import.

use super::grammar;
use super::term::Term;
use crate::model::value::{Value, text};
use crate::planner::import::draft::{Draft, Values};

/// Makes each parameter reach Hydra under its original name. `prefix` returns the `+` or `++` of the parameter at an
/// index.
///
/// `add` sends `++`, which Hydra refuses for a config group, and only the program knows its groups. So a single `+` is
/// kept by `rename`, as is every key that a config cannot hold as it is.
pub fn pass_keys<'a>(draft: &mut Draft, prefix: impl Fn(usize) -> &'a str) {
    let written: Vec<String> = draft.common.parameters.iter().map(|parameter| parameter.key.clone()).collect();
    let mut order: Vec<usize> = (0..written.len()).collect();
    // Parents are renamed first, so that the keys beneath them keep their names.
    order.sort_by_key(|index| !draft.has_keys_beneath(&written[*index]));
    for index in order {
        let key = &written[index];
        if written.iter().filter(|other| *other == key).count() > 1 {
            // A new name would hide the repeat from the check that reports it.
            continue;
        }
        let wanted = match key.split('.').next() {
            Some("hydra" | "defaults") => format!("_{key}"),
            _ if key.contains(['/', '@']) => key.replace(['/', '@', '.'], "_"),
            _ => key.clone(),
        };
        if prefix(index) == "++" && wanted == *key && !draft.has_keys_beneath(key) {
            draft.args.add.push(wanted);
        } else {
            draft.pass_as(index, &wanted, format!("{}{key}", prefix(index)));
        }
    }
    if draft.args.add.len() == written.len() && written.len() > 1 {
        draft.args.add = vec!["*".to_owned()];
    }
}

/// Passes references, `???` and tables raw. Quoted as data, the first two would lose their meaning. Passed key by key,
/// a table would not merge.
pub fn keep_references_and_tables(draft: &mut Draft) {
    let is_special = |value: &Value| {
        let json = text::json(value);
        value.as_table().is_some() || json.contains("${") || json.contains("\"???\"")
    };
    make_raw(draft, is_special, grammar::spell);
}

/// Passes a string raw if Hydra gave it another meaning when it came unquoted, as with `"[1,2]"`, a list, or `"null"`.
pub fn keep_unquoted_meaning(draft: &mut Draft) {
    let is_special = |value: &Value| {
        let Some(text) = value.as_str() else { return false };
        match grammar::parse(text, &mut Vec::new()) {
            Ok(Term::One(parsed)) => parsed != *value || text.contains("${") || text == "???",
            _ => false,
        }
    };
    make_raw(draft, is_special, |value| if is_special(value) { text::plain(value) } else { grammar::spell(value) });
}

/// Marks each key with a special value as `raw`, and turns its values into the text that Hydra gets.
fn make_raw(draft: &mut Draft, is_special: impl Fn(&Value) -> bool, spell: impl Fn(&Value) -> String) {
    for parameter in &mut draft.common.parameters {
        if let Values::Listed(values) | Values::Weighted(values, _) = &mut parameter.values
            && values.iter().any(&is_special)
        {
            for value in
                values.iter_mut().filter(|value| matches!(value, Value::Str(_) | Value::List(_) | Value::Table(_)))
            {
                *value = spell(value).into();
            }
            draft.args.raw.push(parameter.key.clone());
        }
    }
}
