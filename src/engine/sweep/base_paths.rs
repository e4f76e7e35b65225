//! Paths in a base file that are relative to that file. The program gets the values but not the file's place, so it
//! looks for them elsewhere.

use std::path::Path;

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::KeyPath;
use crate::planner::document::{Content, Node};
use crate::planner::spec::Spec;
use crate::planner::spec::args::Style;

/// The keys by which config libraries include other files, in lower case and without `_`, `-` and `$`.
const INCLUDING_KEYS: [&str; 14] = [
    "base",
    "bases",
    "baseconfig",
    "basecfg",
    "defaults",
    "extends",
    "import",
    "imports",
    "include",
    "includes",
    "inherit",
    "inheritfrom",
    "inherits",
    "ref",
];
/// A base with more paths than this lists data, and its first ones are enough to tell.
const MOST_LOOKUPS: usize = 1000;

pub fn check(spec: &Spec, root: &Path, diagnostics: &mut Diagnostics) {
    let style = spec.args.style();
    if style == Style::None || spec.args.only_overrides == Some(true) {
        return;
    }
    let start = root.join(spec.code.workdir.as_deref().map_or("", String::as_str));
    let passes_a_file = matches!(style, Style::Json | Style::Yaml);
    let mut walk = Walk { spec, start: &start, passes_a_file, lookups: 0, diagnostics };
    walk.visit(&KeyPath::default(), &spec.base, false);
}

fn may_name_a_file(item: &Node) -> bool {
    item.as_str().is_some()
        || item.entries().is_some()
            && item.children().any(|choice| choice.as_str().is_some() || choice.children().any(may_name_a_file))
}

struct Walk<'a> {
    spec: &'a Spec,
    /// The folder that runs start in.
    start: &'a Path,
    passes_a_file: bool,
    lookups: usize,
    diagnostics: &'a mut Diagnostics,
}

impl Walk<'_> {
    /// `includes` says that the node is under one of the `INCLUDING_KEYS`.
    fn visit(&mut self, path: &KeyPath, node: &Node, includes: bool) {
        match &node.content {
            Content::Table(entries) => {
                for (key, child) in entries {
                    let word = key.to_lowercase().replace(['_', '-', '$'], "");
                    self.visit(&path.child(key), child, INCLUDING_KEYS.contains(&word.as_str()));
                }
            }
            Content::List(items)
                if self.passes_a_file && path.segments() == ["defaults"] && items.iter().any(may_name_a_file) =>
            {
                self.warn(path, node, "the files that `defaults` names are beside this one".to_owned());
            }
            Content::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit(&path.child(&index.to_string()), item, includes);
                }
            }
            Content::Scalar(value) => {
                if let Some(text) = value.as_str().filter(|text| self.is_lost(text, node, includes)) {
                    self.warn(path, node, format!("`{text}` is relative to this file"));
                }
            }
        }
    }

    /// Returns whether `text` names something beside its base file that the program will not find.
    fn is_lost(&mut self, text: &str, node: &Node, includes: bool) -> bool {
        // A plain word such as `resnet` may be the name of a folder by chance.
        let is_path = text.contains('/') || Path::new(text).extension().is_some();
        if !(is_path || includes) || text.is_empty() || text.starts_with('/') || self.lookups >= MOST_LOOKUPS {
            return false;
        }
        self.lookups += 1;
        let beside = node.span.source().folder.join(text);
        // An included file is looked for beside the including one, which is now in the run's folder.
        let is_included = includes && self.passes_a_file && beside.is_file();
        is_included || (is_path && beside.exists() && !self.start.join(text).exists())
    }

    fn warn(&mut self, path: &KeyPath, node: &Node, problem: String) {
        let (args, key) = (&self.spec.args, path.to_string());
        let is_meant = [&args.omit, &args.raw].into_iter().flatten().any(|patterns| patterns.all.matches(&key));
        let is_passed = self.spec.overrides().iter().any(|variant| {
            let unset = variant.unset.iter().map(|(path, _)| path);
            variant.changes().map(|(path, ..)| path).chain(unset).all(|changed| !path.starts_with(changed))
        });
        let source = node.span.source();
        let is_in_sweep_file = self.spec.variants[0].command.0[0].span().source().name == source.name;
        if is_meant || !is_passed || is_in_sweep_file || source.name == "--set" {
            return;
        }
        let place = match self.passes_a_file {
            true => "the program gets a copy in the run's folder",
            false => "the program does not know where that is",
        };
        self.diagnostics.push(
            Diagnostic::warning(format!("{problem}, but {place}"))
                .at(&node.span)
                .hint("have `command` name this file, and pass only what changes, with `args.only_overrides`")
                .hint(format!("or list included files first in `base`, and name `{key}` in `args.omit`"))
                .hint("or write a path that holds where the run starts; `args.raw` silences this"),
        );
    }
}
