//! Warns about what is passed from a base file, but would not mean to the program what it meant to the file's author.

use itertools::Itertools;

use super::entry::Segment;
use super::options::Options;
use super::select::Selection;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{KeyPath, Value, text};
use crate::planner::spec::args::Style;

/// The passed keys whose meaning is in doubt.
#[derive(Default)]
struct Doubts {
    references: Vec<String>,
    missing: Vec<String>,
    typed_keys: Vec<String>,
}

/// `selection` is that of one run. `lists_are_json` says that the style writes a list of tables as JSON.
pub fn warn(options: &Options<'_>, selection: &Selection<'_>, lists_are_json: bool, diagnostics: &mut Diagnostics) {
    let (style, mut doubts) = (options.spec.args.style(), Doubts::default());
    let is_json = matches!(style, Style::Json | Style::Farconf);
    // In the other styles with flags, the program's own declaration gives a name its meaning.
    let names_are_text = is_json || style == Style::Pairs;
    for entry in selection.iter() {
        if names_are_text && entry.name.iter().any(|segment| matches!(segment, Segment::TypedKey(_))) {
            doubts.typed_keys.push(entry.key.to_owned());
        }
        doubts.visit(options, entry.key.to_owned(), entry.value, is_json || lists_are_json);
    }
    let origin = |key: &str| options.spec.origin(options.variant, &KeyPath::parse(key));

    // A JSON file, and a YAML file for PyYAML, hold a reference just as the base file did.
    let keeps_references = matches!(style, Style::Json | Style::Yaml) && !options.is_for_omegaconf();
    doubts.references.retain(|key| !keeps_references && is_from_a_config_file(options, key));
    if let Some(first) = doubts.references.first() {
        let keys = doubts.references.iter().map(|key| text::json(&key.as_str().into())).join(", ");
        diagnostics.push(
            Diagnostic::warning(format!("the reference in `{first}` reaches the program as plain text"))
                .at(origin(first))
                .hint(format!("if the program resolves references, add raw = [{keys}] to `args`"))
                .hint("if it loads this file itself, set `args.only_overrides`; or compute the value under [derived]"),
        );
    }
    for key in &doubts.missing {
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

/// In a sweep file a string is only text. A YAML or JSON file was written for the program, and a parent's config may
/// come from one.
fn is_from_a_config_file(options: &Options<'_>, key: &str) -> bool {
    let origin = options.spec.origin(options.variant, &KeyPath::parse(key));
    let name = origin.source().name.to_lowercase();
    [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending))
        || options.spec.after.as_ref().is_some_and(|after| after.span == *origin)
}

impl Doubts {
    fn visit(&mut self, options: &Options<'_>, key: String, value: &Value, is_json: bool) {
        match value {
            _ if options.omits(&key) => {}
            Value::Str(_) if options.is_raw(&key) => {}
            Value::Str(text) if text.contains("${") => self.references.push(key),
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
