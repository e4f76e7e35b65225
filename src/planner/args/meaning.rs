//! Warns about what is passed from a base file, but would not mean to the program what it meant to the file's author.

use std::collections::HashSet;

use itertools::Itertools;

use super::entry::Segment;
use super::options::Options;
use super::select::{Rules, Selection};
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{KeyPath, Table, Value, text};
use crate::planner::document::Node;
use crate::planner::spec::args::Style;

/// The passed keys whose meaning is in doubt.
#[derive(Default)]
struct Doubts {
    /// The references of the base files that the style does not keep. An axis or a formula may carry one to any key.
    lost: HashSet<String>,
    references: Vec<String>,
    missing: Vec<String>,
    typed_keys: Vec<String>,
}

/// `configs` are those of one variant. `lists_are_json` says that the style writes a list of tables as JSON.
pub fn warn<'a>(
    options: &Options<'_>,
    configs: impl Iterator<Item = &'a Table> + Clone,
    rules: Rules,
    lists_are_json: bool,
    diagnostics: &mut Diagnostics,
) {
    let (style, mut doubts) = (options.spec.args.style(), Doubts::default());
    doubts.note_references(options, &options.spec.base);
    // Beside the first run, one for each swept key that carries a reference is enough.
    let carriers = options.variant.changes().filter(|_| !doubts.lost.is_empty()).filter_map(|(path, ..)| {
        configs.clone().position(|config| config.at(path).is_some_and(|value| doubts.holds_lost_reference(value)))
    });
    let samples: Vec<usize> = [0].into_iter().chain(carriers).unique().collect();
    let is_json = matches!(style, Style::Json | Style::Farconf);
    // In the other styles with flags, the program's own declaration gives a name its meaning.
    let names_are_text = is_json || style == Style::Pairs;
    for config in samples.into_iter().filter_map(|position| configs.clone().nth(position)) {
        // `write` reports a config that cannot be passed at all.
        let Ok(selection) = Selection::of(config, options, rules) else { continue };
        for entry in selection.iter() {
            if names_are_text && entry.name.iter().any(|segment| matches!(segment, Segment::TypedKey(_))) {
                doubts.typed_keys.push(entry.key.to_owned());
            }
            doubts.visit(options, entry.key.to_owned(), entry.value, is_json || lists_are_json);
        }
    }
    let origin = |key: &str| options.spec.origin(options.variant, &KeyPath::parse(key));

    if let Some(first) = doubts.references.first() {
        let keys = doubts.references.iter().unique().map(|key| text::json(&key.as_str().into())).join(", ");
        diagnostics.push(
            Diagnostic::warning(format!("the reference in `{first}` reaches the program as plain text"))
                .at(origin(first))
                .hint(format!("if the program resolves references, add raw = [{keys}] to `args`"))
                .hint("if it loads this file itself, set `args.only_overrides`; or compute the value under [derived]"),
        );
    }
    for key in doubts.missing.iter().unique() {
        diagnostics.push(
            Diagnostic::warning(format!("`{key}` is still `???`, which marks a value that has to be given"))
                .at(origin(key))
                .hint("give it a value; if the program fills it in, name the key in `args.raw` or `args.omit`"),
        );
    }
    if let Some(first) = doubts.typed_keys.first() {
        diagnostics.push(
            Diagnostic::warning(format!("the `{style}` style passes every key as text, also those at `{first}`"))
                .at(origin(first))
                .hint("args = \"yaml\" and \"hydra\" keep keys that are numbers or booleans")
                .hint("if text is right, quote the keys"),
        );
    }
}

/// In a sweep file a string is only text. A base file was written for the program, and a parent's config may come
/// from one.
fn is_from_a_config_file(options: &Options<'_>, key: &str) -> bool {
    let path = KeyPath::parse(key);
    let (origin, in_base) = (options.spec.origin(options.variant, &path), options.spec.base.toward(&path).0);
    in_base.is_in_base_file && in_base.span == *origin
        || options.spec.after.as_ref().is_some_and(|after| after.span == *origin)
}

/// Returns what stands in each `${…}`.
fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| rest.split('}').next())
}

fn is_lost(options: &Options<'_>, reference: &str) -> bool {
    // A JSON file, and a YAML file for PyYAML, hold a reference just as the base file did.
    let is_in_a_file = matches!(options.spec.args.style(), Style::Json | Style::Yaml);
    // A flag is unchanged too, but comes without the keys that it refers to. `${HOME}` needs none.
    let names_a_key = reference.starts_with('.')
        || options.base.as_table().is_some_and(|base| base.at(&KeyPath::parse(reference)).is_some());
    options.is_for_omegaconf() || !is_in_a_file && names_a_key
}

impl Doubts {
    fn note_references(&mut self, options: &Options<'_>, node: &Node) {
        let own = node.as_str().filter(|_| node.is_in_base_file).into_iter().flat_map(references);
        self.lost.extend(own.filter(|reference| is_lost(options, reference)).map(str::to_owned));
        node.children().for_each(|child| self.note_references(options, child));
    }

    fn holds_lost_reference(&self, value: &Value) -> bool {
        match value {
            Value::Str(text) => references(text).any(|reference| self.lost.contains(reference)),
            Value::List(items) => items.iter().any(|item| self.holds_lost_reference(item)),
            Value::Table(table) => table.iter().any(|(_, child)| self.holds_lost_reference(child)),
            _ => false,
        }
    }

    fn visit(&mut self, options: &Options<'_>, key: String, value: &Value, is_json: bool) {
        match value {
            _ if options.omits(&key) => {}
            Value::Str(_) if options.is_raw(&key) => {}
            Value::Str(_) if self.holds_lost_reference(value) => self.references.push(key),
            Value::Str(text)
                if references(text).any(|own| is_lost(options, own)) && is_from_a_config_file(options, &key) =>
            {
                self.references.push(key);
            }
            Value::Str(text) if options.is_left_missing(&key, text) => self.missing.push(key),
            Value::Str(text) if &**text == "???" && is_from_a_config_file(options, &key) => self.missing.push(key),
            Value::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit(options, format!("{key}.{index}"), item, is_json);
                }
            }
            Value::Table(table) => {
                if is_json && table.keys().any(|name| text::is_typed(table, name)) {
                    self.typed_keys.push(key.clone());
                }
                table.iter().for_each(|(name, child)| self.visit(options, format!("{key}.{name}"), child, is_json));
            }
            _ => {}
        }
    }
}
