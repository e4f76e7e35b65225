//! A sweep with no file: the user's config, with layers laid over it one at a time.

use std::path::Path;

use super::base;
use super::files::Files;
use super::loaded::Loaded;
use super::stack::Stack;
use crate::model::error::{Diagnostics, Result, Source, Span};
use crate::model::value::KeyPath;
use crate::planner::document::Node;

/// What a config may say about the runs of sweep files. It has no bearing on a command that is typed out.
const ABOUT_RUNS: [&str; 16] = [
    "name",
    "after",
    "command",
    "args",
    "base",
    "grid",
    "zip",
    "random",
    "samples",
    "derived",
    "where",
    "overrides",
    "strict",
    "schema",
    "ignore",
    "node_fraction",
];

pub struct Fileless<'a>(Stack<'a>);

impl<'a> Fileless<'a> {
    pub fn over(files: &'a dyn Files, user_config: Option<&Path>, diagnostics: &'a mut Diagnostics) -> Result<Self> {
        let nowhere = Span::whole(&Source::inline("the command line", ""));
        let mut stack = Stack::on(files, Node::empty_table(nowhere), diagnostics);
        stack.add_user_config(user_config)?;
        stack.diagnostics.check()?;
        stack.root.entries_mut().into_iter().for_each(|keys| keys.retain(|key, _| !ABOUT_RUNS.contains(&key.as_str())));
        (stack.base, stack.derived_layers) = (base::BaseHistory::default(), Vec::new());
        Ok(Self(stack))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let path = KeyPath::parse(key);
        let (node, depth) = self.0.root.toward(&path);
        if depth == path.segments().len() { Some(node) } else { None }
    }

    /// Adds a layer that sets `key`, which may be dotted.
    pub fn put(&mut self, key: &str, node: Node) {
        self.0.add(key.rsplit('.').fold(node, Node::nested_under));
    }

    /// Removes a top-level key, and returns its value.
    pub fn take(&mut self, key: &str) -> Option<Node> {
        self.0.root.entries_mut()?.shift_remove(key)
    }

    pub fn add_profile(&mut self, name: &str) {
        self.0.add_profile(name);
    }

    pub fn add_sets(&mut self, sets: &[String]) -> Result<()> {
        self.0.add_sets(sets)
    }

    /// The sweep is called `name`, unless a layer has named it.
    pub fn finish(self, name: &str) -> Loaded {
        self.0.finish(Path::new(name))
    }
}
