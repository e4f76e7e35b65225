//! Warns about options that name no key, and about swept keys that never reach the program.

use std::collections::BTreeSet;

use super::options::Options;
use crate::model::error::{Diagnostic, Diagnostics, nearest};
use crate::model::value::{KeyPath, Value};
use crate::planner::expr::Expr;
use crate::planner::spec::{Formula, Spec};

/// Warns about each entry of `rename`, `omit`, `raw` and `add` that matches no key of any run.
pub fn warn_of_unmatched_options(spec: &Spec, diagnostics: &mut Diagnostics) {
    let args = &spec.args;
    let globs = [("omit", args.omit.as_ref()), ("raw", args.raw.as_ref()), ("add", args.add.as_deref())];
    if args.rename.is_none() && globs.iter().all(|(_, patterns)| patterns.is_none()) {
        return;
    }
    let (keys, computed_prefixes) = known_keys(spec);
    let mut warn = |option: &str, written: &str, span| {
        // An expression may give a table, whose keys are not known yet.
        if !computed_prefixes.iter().any(|key| written.starts_with(key)) {
            let hint = nearest(written, keys.iter().map(String::as_str)).map(|key| format!("did you mean `{key}`?"));
            let warning = Diagnostic::warning(format!("`{written}` in `{option}` names no key of any run")).at(span);
            diagnostics.push(warning.hint(hint.unwrap_or_else(|| "give the whole dotted key, or remove it".into())));
        }
    };
    for (key, name) in args.rename.iter().flat_map(|renames| &renames.0).filter(|(key, _)| !keys.contains(*key)) {
        warn("rename", key, &name.key);
    }
    for (option, patterns) in globs {
        for (pattern, glob) in patterns.iter().flat_map(|patterns| &patterns.each) {
            if !keys.iter().any(|key| glob.matches(key)) {
                warn(option, pattern, &pattern.span);
            }
        }
    }
}

/// Returns every dotted key that the file spells out, and the keys that expressions compute, each with a final dot.
fn known_keys(spec: &Spec) -> (BTreeSet<String>, Vec<String>) {
    fn add(keys: &mut BTreeSet<String>, key: String, value: &Value) {
        match value {
            Value::Table(table) => table.iter().for_each(|(name, child)| add(keys, format!("{key}.{name}"), child)),
            Value::List(items) => items.iter().zip(0..).for_each(|(item, at)| add(keys, format!("{key}.{at}"), item)),
            _ => {}
        }
        keys.insert(key);
    }
    let (mut keys, mut computed_prefixes) = (BTreeSet::new(), Vec::new());
    let base = spec.variants[0].base_over_inherited(&spec.base.to_table());
    base.iter().for_each(|(key, value)| add(&mut keys, key.to_owned(), value));
    for variant in spec.overrides() {
        for (path, ..) in variant.changes() {
            keys.extend((1..=path.segments().len()).map(|depth| path.segments()[..depth].join(".")));
        }
        variant.set.iter().for_each(|(path, node)| add(&mut keys, path.to_string(), &node.to_value()));
        for (key, is_axis) in
            variant.axes().map(|key| (key, true)).chain(variant.derived.iter().map(|key| (key, false)))
        {
            match &key.formula.value {
                Formula::Value(Value::List(values)) if is_axis => {
                    values.iter().for_each(|value| add(&mut keys, key.path.to_string(), value));
                }
                Formula::Value(value) => add(&mut keys, key.path.to_string(), value),
                Formula::Expr(_) => computed_prefixes.push(format!("{}.", key.path)),
            }
        }
    }
    (keys, computed_prefixes)
}

/// Warns about each axis that no template reads. With `style = "none"`, runs that differ only in such a key would all
/// do the same, unless the program gets the whole config from W&B.
pub fn warn_of_unread_axes(options: &Options<'_>, diagnostics: &mut Diagnostics) {
    if options.spec.fills_wandb_config {
        return;
    }
    let variant = options.variant;
    let templates = variant.command.0.iter().chain(variant.env.0.values());
    let mut used: Vec<&Expr> = templates.flat_map(|template| template.expressions()).collect();
    let is_read = |used: &[&Expr], path: &KeyPath| {
        let reads_whole_config = |expr: &Expr| expr.variables().contains(&KeyPath::parse("config"));
        used.iter().any(|expr| expr.reads(path) || reads_whole_config(expr))
    };
    for key in variant.derived.iter().rev() {
        if let Formula::Expr(expr) = &key.formula.value
            && is_read(&used, &key.path)
        {
            used.push(expr);
        }
    }
    for axis in variant.axes().filter(|axis| !is_read(&used, &axis.path) && !options.omits(&axis.path.to_string())) {
        let path = &axis.path;
        diagnostics.push(
            Diagnostic::warning(format!("`{path}` is swept, but with the `none` style it never reaches the program"))
                .at(&axis.formula.key)
                .hint(format!(
                    "write {{{{ {path} }}}} in `command` or [env]; if it only tells runs apart, name it in `args.omit`"
                )),
        );
    }
}
