//! `--set KEY=VALUE` as a layer of its own.

use crate::model::error::{Diagnostic, Diagnostics, Error, Result, Source, Span};
use crate::model::value::{KeyPath, Value};
use crate::planner::document::{Content, MAX_DEPTH, Node, parse_toml_value, too_deep};

/// Beneath these keys a string is the user's data, and never a short form of a list or table.
const DATA: [&str; 6] = ["base", "set", "env", "labels", "annotations", "vars"];

pub fn layer(assignment: &str, current: &Node, diagnostics: &mut Diagnostics) -> Result<Node> {
    let source = Source::inline("--set", assignment);
    let Some((keys, value_start)) = split_key(&Span::whole(&source)) else {
        let error = Diagnostic::error("`--set` takes KEY=VALUE").at(&Span::whole(&source));
        return Err(Error::usage(error.hint("for example: --set base.steps=10")));
    };
    if keys.len() > MAX_DEPTH {
        return Err(too_deep(&Span::whole(&source)).into());
    }
    let names: Vec<String> = keys.iter().map(|key| key.text().trim_matches(['"', '\'']).to_owned()).collect();
    let path = KeyPath::parse(&names.join("."));
    let is_data = names.len() > 1 && names[..names.len() - 1].iter().any(|name| DATA.contains(&name.as_str()));
    let span = Span::new(&source, value_start..assignment.len());

    let (existing, depth) = current.toward(&path);
    let found = depth == path.segments().len();
    if !found && existing.scalar().is_some_and(|value| *value != Value::Null) {
        let parent = KeyPath::from(&path.segments()[..depth]);
        return Err(Diagnostic::error(format!("cannot set a key beneath `{parent}`, which is {}", existing.kind()))
            .at(&Span::whole(&source))
            .label(&existing.span, "set here")
            .hint(format!("set `{parent}` itself"))
            .into());
    }
    // What ends up as text anyway keeps its bytes: `env.MASK=0x1F` is not `31`.
    let wants_text =
        (found && existing.as_str().is_some()) || ["name", "env", "labels", "annotations"].contains(&&*names[0]);
    let as_text = || Node::new(Content::Scalar(span.text().into()), span.clone());
    let mut node = match parse_toml_value(&span) {
        Some(Ok(node)) if node.as_str().is_some() || (node.scalar().is_none() && !is_data) => node,
        Some(parsed) if !wants_text => parsed?,
        _ => as_text(),
    };
    let had_a_type = found && existing.scalar().is_none_or(|value| !matches!(value, Value::Null | Value::Str(_)));
    if is_data && had_a_type && node.as_str() == Some(span.text()) {
        diagnostics.push(
            Diagnostic::warning(format!(
                "this is not TOML, so `{path}`, which is {}, becomes a string",
                existing.kind()
            ))
            .at(&span)
            .hint("TOML has true, 0.5 and [1, \"a\"]; for a null, --set derived.KEY=none")
            .hint("if a string is meant, give it quotes that the shell leaves: KEY='\"text\"'"),
        );
    }
    for (name, key) in names.iter().zip(keys).rev() {
        node = Node { key, ..node }.nested_under(name);
    }
    Ok(node)
}

/// Returns the parts of the key, which may be quoted as in TOML, and where the value starts.
fn split_key(assignment: &Span) -> Option<(Vec<Span>, usize)> {
    let (mut keys, mut start, mut quote) = (Vec::new(), 0, None);
    for (at, c) in assignment.text().char_indices() {
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            ('.' | '=', None) => {
                let key = Span::new(assignment.source(), start..at);
                if key.text().is_empty() || key.text().trim() != key.text() {
                    return None;
                }
                keys.push(key);
                start = at + 1;
                if c == '=' {
                    return Some((keys, start));
                }
            }
            _ => {}
        }
    }
    None
}
