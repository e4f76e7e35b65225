//! A loaded sweep as one text, from which the same runs can be planned again without its files.

use super::base::BaseChange;
use super::{Loaded, Stack, layer, set};
use crate::model::error::{Diagnostic, Diagnostics, Result, Source};
use crate::model::value::text::{self, YAML};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::document::{Content, Node, parse_yaml};

/// The keys that a retry may change and an override may have too. The retry's value beats the override's.
const PER_OVERRIDE: [&str; 6] = ["node_fraction", "duration", "resources", "image", "env", "setup"];
/// The others that it may change. The rest decide which runs there are, or where the launch is.
const PER_LAUNCH: [&str; 20] = [
    "timeout",
    "retries",
    "grace",
    "output",
    "max_parallel",
    "labels",
    "annotations",
    "mounts",
    "secrets",
    "container",
    "identity",
    "kubernetes",
    "jobset",
    "runai",
    "vertex",
    "docker",
    "vars",
    "args",
    "wandb",
    "metrics",
];

/// The keys of those tables that say where the launch is.
const PLACES: [(&str, &str); 6] = [
    ("kubernetes", "context"),
    ("kubernetes", "namespace"),
    ("runai", "project"),
    ("vertex", "project"),
    ("vertex", "region"),
    ("docker", "engine"),
];

impl Loaded {
    /// The merged layers and the template, as one line of YAML. It is stored with the launch.
    pub fn recipe(&self) -> String {
        // Profiles that were not chosen are no part of the launch, and the schema has done its work.
        let table = self.root.to_table();
        let kept = table.iter().filter(|(key, _)| !["profiles", "schema"].contains(key));
        let sweep: Table = kept.map(|(key, value)| (key, value.clone())).collect();
        let template = self.template.as_ref().map_or(Value::Null, |source| source.text.as_str().into());
        let mut recipe = Table::from_iter([("sweep", sweep.into()), ("template", template)]);
        let key = |path: &KeyPath| Value::from(path.to_string().as_str());
        if !self.base_changes.is_empty() {
            let pair =
                |change: &BaseChange| [key(&change.path)].into_iter().chain(change.before.clone()).collect::<Value>();
            recipe.insert("base_changes", self.base_changes.iter().map(pair).collect());
        }
        if !self.derived_layers.is_empty() {
            let keys = |layer: &Vec<KeyPath>| layer.iter().map(key).collect::<Value>();
            recipe.insert("derived_layers", self.derived_layers.iter().map(keys).collect());
        }
        let mut out = String::new();
        text::write_table_literal(&mut out, &recipe, &YAML);
        out
    }

    pub fn from_recipe(recipe: &str, sets: &[String], diagnostics: &mut Diagnostics) -> Result<Self> {
        let stored =
            parse_yaml(&Source::inline("the launch's sweep", recipe), diagnostics).ok_or_else(|| diagnostics.fail())?;
        let root = stored.get("sweep").cloned().unwrap_or_else(|| Node::empty_table(stored.span.clone()));
        let mut template =
            stored.get("template").and_then(Node::as_str).map(|text| Source::inline("the launch's template", text));
        let mut stack = Stack::on(root, diagnostics);
        for assignment in sets {
            let mut change = set::layer(assignment, &stack.root, stack.diagnostics)?;
            refuse_fixed_keys(&change)?;
            layer::normalize(&mut change, stack.diagnostics);
            if let Some((path, span)) =
                change.get("kubernetes").and_then(|table| table.get("template")).and_then(super::named_path)
            {
                template = Some(super::read_source(&path, Some(span))?);
            }
            let overrides = stack.root.entries_mut().and_then(|entries| entries.get_mut("overrides"));
            if let Some(Node { content: Content::List(overrides), .. }) = overrides {
                let has_the_key = |own: &&mut Node| {
                    PER_OVERRIDE.iter().any(|key| change.get(key).is_some() && own.get(key).is_some())
                };
                overrides.iter_mut().filter(has_the_key).try_for_each(|own| own.merge(change.clone()))?;
            }
            stack.root.merge(change)?;
        }
        let list = |name| stored.get(name).into_iter().flat_map(Node::one_or_many);
        let key = |node: &Node| node.as_str().map(KeyPath::parse);
        let change =
            |pair: &Node| Some(BaseChange { path: key(pair.get("0")?)?, before: pair.get("1").map(Node::to_value) });
        let base_changes = list("base_changes").filter_map(change).collect();
        let derived_layers =
            list("derived_layers").map(|keys| keys.one_or_many().iter().filter_map(key).collect()).collect();
        Ok(Self { root: stack.root, template, schema: None, base_changes, derived_layers })
    }
}

fn refuse_fixed_keys(change: &Node) -> Result<(), Diagnostic> {
    let moves = PLACES.into_iter().find_map(|(table, key)| change.get(table)?.get(key));
    let is_fixed = |key: &&String| !PER_OVERRIDE.contains(&key.as_str()) && !PER_LAUNCH.contains(&key.as_str());
    let Some(node) =
        change.entries().into_iter().flatten().find(|(key, _)| is_fixed(key)).map(|(_, node)| node).or(moves)
    else {
        return Ok(());
    };
    Err(Diagnostic::error(format!(
        "a retry keeps its runs' ids, code and destination, so it cannot change `{}`",
        node.key.text()
    ))
    .at(&node.key)
    .hint(format!("it can change: {}, {}", PER_OVERRIDE.join(", "), PER_LAUNCH.join(", ")))
    .hint("for other runs, edit the sweep file and `sweep apply`"))
}
