//! Reads the `fixed`, `grid` and `random` blocks of one level of a seml file.

use indexmap::IndexMap;

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{Value, text};
use crate::planner::document::{Content, Node};
use crate::planner::import::draft::{Parameter, Values, Variation};
use crate::planner::import::fields::{self, required};
use crate::planner::import::ranges::{self, Arithmetic};
use crate::planner::import::spell;

pub const BLOCKS: [&str; 3] = ["fixed", "grid", "random"];

pub fn read_block(block: &str, node: &Node, diagnostics: &mut Diagnostics) -> Vec<Parameter> {
    let mut flat = Vec::new();
    for (key, entry) in diagnostics.keep(fields::table(node)).into_iter().flatten() {
        if block != "random" || !["samples", "seed"].contains(&key.as_str()) {
            flatten(key.clone(), entry, entry, &mut flat);
        }
    }
    for (key, leaf, _) in &flat {
        diagnostics.keep(refuse_seml_features(key, leaf));
    }
    if block == "fixed" {
        return flat.iter().flat_map(|(key, leaf, _)| Parameter::fixed(key, &leaf.key, &leaf.to_value())).collect();
    }
    // The last part of each dotted key is a field of the parameter that the rest of it names.
    let mut definitions: IndexMap<&str, Node> = IndexMap::new();
    for (path, leaf, parent) in &flat {
        let Some((key, field)) = path.rsplit_once('.') else {
            let error = Diagnostic::error(format!("`{path}` needs a table, and this is {}", leaf.kind()));
            diagnostics.push(error.at(&leaf.span).hint("write `type: choice` and `options: […]` beneath it"));
            continue;
        };
        let definition = definitions.entry(key).or_insert_with(|| Node::empty_table(parent.key.clone()));
        if let Content::Table(entries) = &mut definition.content {
            entries.insert(field.to_owned(), (*leaf).clone());
        }
    }
    let mut parameters = Vec::new();
    for (key, node) in definitions {
        let values = if block == "grid" { grid_values(&node, diagnostics) } else { random_values(&node) };
        let variation = if block == "random" {
            Variation::Random
        } else if let Some(id) = node.get("zip_id") {
            Variation::Zip(text::plain(&id.to_value()))
        } else {
            Variation::Grid
        };
        let parameter = |values| Parameter { key: key.to_owned(), span: node.key.clone(), variation, values };
        parameters.extend(diagnostics.keep(values).map(parameter));
    }
    parameters
}

/// Collects each leaf with its dotted key and the table that holds it.
fn flatten<'a>(key: String, node: &'a Node, parent: &'a Node, out: &mut Vec<(String, &'a Node, &'a Node)>) {
    let is_collection = node.get("type").and_then(Node::as_str) == Some("parameter_collection");
    let inner = if is_collection { node.get("params").unwrap_or(node) } else { node };
    match inner.entries().filter(|entries| !entries.is_empty()) {
        Some(entries) => entries.iter().for_each(|(name, child)| flatten(format!("{key}.{name}"), child, node, out)),
        None => out.push((key, node, parent)),
    }
}

fn refuse_seml_features(key: &str, leaf: &Node) -> Result<(), Diagnostic> {
    if key.starts_with('+') {
        let error = Diagnostic::error("a named config cannot be imported").at(&leaf.key);
        return Err(error.hint("import without it, then add its name to `command`, after \"with\""));
    }
    if text::json(&leaf.to_value()).contains("${") {
        let error = Diagnostic::error("seml would fill in this ${…}, and here it would stay text").at(&leaf.span);
        return Err(error.hint("import without it, then compute the key under [derived]"));
    }
    Ok(())
}

/// Returns the parameter's `type`. It must be one of `types`, and the parameter may have only that type's keys and
/// `extra_key`.
fn read_type<'a>(node: &Node, types: &[(&'a str, &[&str])], extra_key: &str) -> Result<&'a str, Diagnostic> {
    let type_node = required(node, "type")?;
    let Some((name, keys)) = types.iter().find(|(name, _)| Some(*name) == type_node.as_str()) else {
        return Err(fields::unknown_choice(type_node, "a type of this block", types.iter().map(|(name, _)| *name)));
    };
    fields::check_keys(node, &[keys, &["type", extra_key][..]].concat()).map(|()| *name)
}

fn grid_values(node: &Node, diagnostics: &mut Diagnostics) -> Result<Values, Diagnostic> {
    let spacing_keys: &[&str] = &["min", "max", "num"];
    let types = [
        ("choice", &["options"][..]),
        ("range", &["min", "max", "step"]),
        ("uniform", spacing_keys),
        ("loguniform", spacing_keys),
    ];
    let number = |key| fields::number(required(node, key)?);
    let positive = |key| fields::positive(required(node, key)?);
    let (function, min, max) = match read_type(node, &types, "zip_id")? {
        "choice" => return Ok(Values::Listed(fields::values(required(node, "options")?)?)),
        "range" => {
            let numbers = [number("min")?, number("max")?, number("step")?];
            return ranges::range(&numbers, Arithmetic::Numpy, &node.key, diagnostics);
        }
        "uniform" => ("linspace", number("min")?, number("max")?),
        _ => ("logspace", positive("min")?, positive("max")?),
    };
    let count = fields::positive_integer(required(node, "num")?)?;
    Ok(Values::Generated(spell::call(function, &[&min, &max, &Value::Int(count)], None), count as u128))
}

fn random_values(node: &Node) -> Result<Values, Diagnostic> {
    if let Some(type_node) = node.get("type").filter(|type_node| type_node.as_str() == Some("randint_unique")) {
        let error = Diagnostic::error("a sweep file cannot draw without repeats").at(&type_node.span);
        return Err(error.hint("use `randint`, or a `range` under `grid`"));
    }
    let bound_keys: &[&str] = &["min", "max"];
    let types =
        [("choice", &["options"][..]), ("uniform", bound_keys), ("loguniform", bound_keys), ("randint", bound_keys)];
    let function = read_type(node, &types, "seed")?;
    let (min, max) = match function {
        "choice" => return Ok(Values::Listed(fields::values(required(node, "options")?)?)),
        "uniform" => fields::bounds(node)?,
        "loguniform" => fields::positive(required(node, "min")?).and_then(|_| fields::bounds(node))?,
        _ => {
            let (min, max) = (fields::integer(required(node, "min")?)?, fields::integer(required(node, "max")?)?);
            if min >= max {
                let error = Diagnostic::error("`randint` leaves out `max`, so there is nothing to draw");
                return Err(error.at(&node.key).hint("raise `max` above `min`"));
            }
            (Value::Int(min), Value::Int(max - 1))
        }
    };
    Ok(Values::Distribution(spell::call(function, &[&min, &max], None)))
}
