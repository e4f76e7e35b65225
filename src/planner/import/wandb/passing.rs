//! Chooses the `args` options that give a program the same arguments as W&B's macros did.

use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::{Value, text};
use crate::planner::document::Node;
use crate::planner::import::draft::{Draft, Parameter};
use crate::planner::import::hydra;

/// Sets the `args` options that imitate the macro `name`, and reports the remaining differences.
pub fn configure_args(name: &str, span: &Span, root: &Node, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let written = || root.get("parameters").and_then(Node::entries).into_iter().flatten();
    if name == "${args_json}"
        && let Some((_, node)) = written().find(|(key, _)| key.split('.').next() == Some("config"))
    {
        let error = Diagnostic::error("a parameter of this name would hide the whole config from `command`");
        diagnostics.push(error.at(&node.key).hint("rename it, or use ${args_json_file}"));
    }
    if name.starts_with("${args_json") {
        if let Some((key, node)) = written().find(|(key, _)| key.contains('.')) {
            let message = format!("in the JSON, a dotted name such as `{key}` becomes nested objects, not one key");
            diagnostics.push(Diagnostic::warning(message).at(&node.key).hint("have the program read it that way"));
        }
        return;
    }
    let is_table = |node: &Node| {
        let values = ["value", "values", "parameters"].into_iter().filter_map(|key| node.get(key));
        values.flat_map(Node::one_or_many).any(|value| value.entries().is_some())
    };
    for (key, node) in written().filter(|(_, node)| is_table(node)) {
        let message = format!("W&B passes `{key}` as one word; here each key in it is passed alone, as `{key}.KEY`");
        diagnostics.push(Diagnostic::warning(message).at(&node.key).hint("have the program take dotted names"));
    }
    if draft.args.style == "flags" {
        use_python_forms(name, draft);
        rename_parents(draft);
        return allow_ambiguous_values(name, draft, diagnostics);
    }
    if name == "${args_no_hyphens}" {
        let notice = Diagnostic::notice("this is taken to be a Hydra program, so strings are quoted for Hydra");
        diagnostics.push(notice.at(span).hint("for another program, change the style of `args` to \"pairs\""));
    }
    let prefix = match name {
        "${args_append_hydra}" => "+",
        "${args_override_hydra}" => "++",
        _ => "",
    };
    hydra::pass_keys(draft, |_| prefix);
    hydra::keep_unquoted_meaning(draft);
}

/// Makes `flags` print values as Python does, like W&B. It sets only the options that this sweep's values need.
fn use_python_forms(name: &str, draft: &mut Draft) {
    fn contains_value(value: &Value, is_wanted: fn(&Value) -> bool) -> bool {
        is_wanted(value)
            || value.as_table().is_some_and(|table| table.iter().any(|(_, item)| contains_value(item, is_wanted)))
    }
    let any = |is_wanted: fn(&Value) -> bool| {
        let mut values = draft.common.parameters.iter().flat_map(|parameter| parameter.values.listed());
        values.any(|value| contains_value(value, is_wanted))
    };
    let mut options = Vec::new();
    if name == "${args_no_equals}" {
        options.push(("separator", " ".into()));
    }
    if any(|value| matches!(value, Value::Bool(_))) {
        let form = if name == "${args_no_boolean_flags}" { "flag" } else { "python" };
        options.push(("bool", form.into()));
    }
    if any(|value| matches!(value, Value::List(_))) {
        options.push(("list", "python".into()));
    }
    if any(|value| matches!(value, Value::Null)) {
        options.push(("null", "python".into()));
    }
    draft.args.options = options;
}

/// Lists in `raw` the keys whose values `flags` would refuse because a parser might misread them. This program has been
/// getting exactly these values from W&B.
fn allow_ambiguous_values(name: &str, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let has_nulls = draft.args.options.iter().any(|(option, _)| *option == "null");
    let is_ambiguous = |value: &Value| match text::plain(value).as_str() {
        "None" => has_nulls,
        word => word == "--" || (name == "${args_no_equals}" && word.starts_with('-')),
    };
    for Parameter { key, span, values, .. } in &draft.common.parameters {
        if key.starts_with('-') || key.contains(|c: char| c == '=' || c.is_whitespace()) {
            let error = Diagnostic::error(format!("`{key}` cannot be the name of a flag")).at(span);
            diagnostics.push(error.hint("rename it, or use ${args_json_file}"));
        }
        // `raw` would also unquote the strings in a list.
        let has_lists = values.listed().iter().any(|value| matches!(value, Value::List(_)));
        if !has_lists && values.listed().iter().any(is_ambiguous) {
            draft.args.raw.push(globset::escape(key));
        }
    }
}

/// Renames each key that has others beneath it. To W&B, `a` and `a.b` are unrelated names, but a config cannot hold
/// both.
pub fn rename_parents(draft: &mut Draft) {
    for index in 0..draft.common.parameters.len() {
        let key = draft.common.parameters[index].key.clone();
        if draft.has_keys_beneath(&key) {
            draft.pass_as(index, &key, key.clone());
        }
    }
    if draft.args.style == "none" {
        draft.args.rename.clear();
    }
}
