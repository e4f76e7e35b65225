//! A sweep file's path and the flags in; one merged tree out, with the files that it names read.

mod base;
mod file;
mod fileless;
mod layer;
mod recipe;
mod set;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use base::BaseChange;
pub use file::{read_source, read_tree};
pub use fileless::Fileless;

use crate::model::error::{Diagnostic, Diagnostics, Result, Source, Span, did_you_mean};
use crate::model::value::KeyPath;
use crate::planner::document::{Content, Node, parse_toml};

/// How many sweep files one sweep may be made of, through `extends`.
const MAX_FILES: usize = 64;

#[derive(Debug)]
pub struct Request<'a> {
    pub file: &'a Path,
    pub user_config: Option<&'a Path>,
    pub profiles: &'a [String],
    /// `KEY=VALUE`, as given to `--set`.
    pub sets: &'a [String],
}

/// All that a sweep is made of. From here on, no stage reads a file of the user's to plan it.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub root: Node,
    pub template: Option<Arc<Source>>,
    pub schema: Option<Node>,
    pub base_changes: Vec<BaseChange>,
    /// The keys of each layer's `[derived]`, weakest first.
    pub derived_layers: Vec<Vec<KeyPath>>,
}

pub fn load(request: &Request<'_>, diagnostics: &mut Diagnostics) -> Result<Loaded> {
    let main = read_source(request.file, None)?;
    let mut stack = Stack::on(Node::empty_table(Span::new(&main, 0..0)), diagnostics);
    stack.add_user_config(request.user_config)?;
    stack.add_file(request.file, &main, None);
    stack.diagnostics.check()?;
    stack.on_request = true;
    for name in request.profiles {
        stack.add_profile(name);
    }
    stack.add_sets(request.sets)?;
    Ok(stack.finish(request.file))
}

impl Loaded {
    /// A sweep that is only this text, with no other layer.
    pub fn from_source(source: &Arc<Source>, diagnostics: &mut Diagnostics) -> Result<Self> {
        let path = Path::new(&source.name);
        let mut stack = Stack::on(Node::empty_table(Span::new(source, 0..0)), diagnostics);
        stack.add_file(path, source, None);
        stack.diagnostics.check()?;
        Ok(stack.finish(path))
    }

    /// Whether any text of the sweep may use a template variable, such as `git`, that is costly to find out.
    pub fn mentions(&self, word: &str) -> bool {
        fn search(node: &Node, word: &str) -> bool {
            match &node.content {
                Content::Scalar(value) => value.as_str().is_some_and(|text| text.contains(word)),
                Content::List(items) => items.iter().any(|item| search(item, word)),
                Content::Table(entries) => entries.values().any(|item| search(item, word)),
            }
        }
        search(&self.root, word) || self.template.as_ref().is_some_and(|source| source.text.contains(word))
    }

    fn read_named_files(&mut self, diagnostics: &mut Diagnostics) {
        let template = self.root.get("kubernetes").and_then(|table| table.get("template"));
        if let Some((path, span)) = template.and_then(named_path) {
            self.template = diagnostics.keep(read_source(&path, Some(span)));
        }
        if let Some((path, span)) = self.root.get("schema").and_then(named_path) {
            self.schema = read_tree(&path, Some(span), diagnostics);
        }
    }
}

/// The file that a string names, relative to the file in which the string stands.
pub fn named_path(node: &Node) -> Option<(PathBuf, &Span)> {
    Some((node.span.source().folder.join(node.as_str()?), &node.span))
}

/// The layers so far, merged.
struct Stack<'a> {
    root: Node,
    /// Every `[profiles.NAME]` met, weakest first.
    profiles: Vec<(String, Node)>,
    /// The files being read, outermost first: real path and shown name.
    open: Vec<(PathBuf, String)>,
    finished: Vec<PathBuf>,
    /// The layers now come from `--profile` and `--set`.
    on_request: bool,
    base: base::History,
    derived_layers: Vec<Vec<KeyPath>>,
    diagnostics: &'a mut Diagnostics,
}

impl<'a> Stack<'a> {
    fn on(root: Node, diagnostics: &'a mut Diagnostics) -> Self {
        Self {
            root,
            profiles: Vec::new(),
            open: Vec::new(),
            finished: Vec::new(),
            on_request: false,
            base: base::History::default(),
            derived_layers: Vec::new(),
            diagnostics,
        }
    }

    /// `file` gives the sweep its name, unless a layer has.
    fn finish(mut self, file: &Path) -> Loaded {
        if let Some(entries) = self.root.entries_mut() {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let span = Span::whole(&Source::inline("the file's name", &*stem));
            entries.entry("name".to_owned()).or_insert_with(|| Node::new(Content::Scalar((*stem).into()), span));
        }
        let base_changes = self.root.get("base").map(|base| self.base.changes(base)).unwrap_or_default();
        let mut loaded =
            Loaded { root: self.root, template: None, schema: None, base_changes, derived_layers: self.derived_layers };
        loaded.read_named_files(self.diagnostics);
        loaded
    }

    fn add_user_config(&mut self, path: Option<&Path>) -> Result<()> {
        if let Some(path) = path.filter(|path| path.exists()) {
            self.add_file(path, &read_source(path, None)?, None);
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, source: &Arc<Source>, named_at: Option<&Span>) {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(start) = self.open.iter().position(|(open, _)| *open == real) {
            let cycle: Vec<&str> =
                self.open[start..].iter().chain([&self.open[start]]).map(|(_, name)| &**name).collect();
            let error = Diagnostic::error(format!("`extends` goes round in a cycle: {}", cycle.join(" → ")));
            return self.diagnostics.push(error.at(named_at).hint("move what the files share into a third one"));
        }
        // A file that two parents share counts once, or it would undo the first parent's changes.
        if named_at.is_some() && self.finished.contains(&real) {
            return;
        }
        if self.open.len() + self.finished.len() >= MAX_FILES {
            let error = Diagnostic::error(format!("`extends` brings in more than {MAX_FILES} files"));
            return self.diagnostics.push(error.at(named_at).hint("join some of them"));
        }
        self.open.push((real.clone(), source.name.clone()));
        if let Some(layer) = parse_toml(source, self.diagnostics) {
            self.add(layer);
        }
        self.open.pop();
        self.finished.push(real);
    }

    fn add(&mut self, mut layer: Node) {
        let extends = layer.entries_mut().and_then(|entries| entries.shift_remove("extends"));
        for parent in extends.iter().flat_map(Node::one_or_many) {
            let Some((path, span)) = named_path(parent) else {
                let error = Diagnostic::error(format!("`extends` names files, and this is {}", parent.kind()));
                self.diagnostics.push(error.at(&parent.span).hint("write extends = \"common.toml\""));
                continue;
            };
            if let Some(source) = self.diagnostics.keep(read_source(&path, Some(span))) {
                self.add_file(&path, &source, Some(span));
            }
        }
        let profiles = layer.get("profiles").and_then(Node::entries).into_iter().flatten();
        self.profiles.extend(profiles.map(|(name, profile)| (name.clone(), profile.clone())));
        if let Some(base) = layer.entries_mut().and_then(|entries| entries.get_mut("base")) {
            let parts = layer::resolve_base(base, self.diagnostics);
            if base.replaces {
                self.base = base::History::default();
            }
            parts.into_iter().for_each(|part| self.base.add(part, self.on_request));
        }
        layer::normalize(&mut layer, self.diagnostics);
        let derived = layer.get("derived").and_then(Node::entries);
        self.derived_layers.extend(derived.map(|keys| keys.keys().map(|key| KeyPath::parse(key)).collect()));
        self.diagnostics.keep(self.root.merge(layer));
    }

    fn add_profile(&mut self, name: &str) {
        let layers: Vec<Node> =
            self.profiles.iter().filter(|(key, _)| key == name).map(|(_, node)| node.clone()).collect();
        if layers.is_empty() {
            let hint = match self.profiles.is_empty() {
                true => format!("add a [profiles.{name}] table to the sweep file or to your config"),
                false => did_you_mean(name, self.profiles.iter().map(|(key, _)| &**key)),
            };
            self.diagnostics.push(Diagnostic::error(format!("there is no profile `{name}`")).hint(hint));
        }
        layers.into_iter().filter(|layer| layer.entries().is_some()).for_each(|layer| self.add(layer));
    }

    fn add_sets(&mut self, sets: &[String]) -> Result<()> {
        for assignment in sets {
            let layer = set::layer(assignment, &self.root, self.diagnostics)?;
            self.add(layer);
        }
        Ok(())
    }
}
