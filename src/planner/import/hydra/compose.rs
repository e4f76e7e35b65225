//! Puts together as much of a Hydra program's config as the multirun depends on.
//!
//! It follows the defaults lists and the groups that the command line chooses. Only files that can set `hydra` are
//! merged: those with `# @package _global_`, and those in the groups beneath `hydra`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::overrides::Override;
use super::term::Term;
use super::tree;
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Source, Span};
use crate::model::value::Value;
use crate::planner::document::{Content, MAX_DEPTH, Node, parse_yaml};
use crate::planner::load::Files;

/// Each group's option, by the group's path, such as `hydra/sweeper`. A null chooses none.
pub type Choices = IndexMap<String, Node>;

pub struct Config {
    pub root: Node,
    /// The chosen options that have no file in the config folder, as a plugin's own have not.
    pub without_file: Choices,
    /// The groups that a defaults list leaves to the command line.
    pub open_groups: Vec<String>,
}

/// Returns the options that the command line may be choosing. Only a file of that name shows that a key is a group.
pub fn choices(overrides: &[Override]) -> Choices {
    let choice = |item: &Override| match &item.term {
        Term::One(value @ (Value::Str(_) | Value::Null)) if item.prefix != "~" && !item.key.contains('.') => {
            Some((item.key.clone(), Node::new(Content::Scalar(value.clone()), item.span.clone())))
        }
        _ => None,
    };
    overrides.iter().filter_map(choice).collect()
}

/// Returns the path of an option's file within the config folder, if the two can name one.
pub fn option_file(group: &str, option: &str) -> Option<PathBuf> {
    let path = format!("{}/{}.yaml", group, option.strip_suffix(".yaml").unwrap_or(option));
    let path = if group.is_empty() { &path[1..] } else { &path };
    let is_name = |part: &str| {
        !["", ".."].contains(&part)
            && part.len() < 200
            && part.chars().all(|c| c.is_alphanumeric() || "_-.+".contains(c))
    };
    path.split('/').all(is_name).then(|| path.into())
}

/// Returns the package that a file's header names, as in `# @package _global_`.
fn package(source: &Source) -> Option<&str> {
    let mut header =
        source.text.lines().map(str::trim).filter(|line| !line.is_empty()).map_while(|line| line.strip_prefix('#'));
    header.find_map(|comment| comment.trim().strip_prefix("@package")).map(str::trim)
}

fn defaults(file: &Node) -> &[Node] {
    file.get("defaults").map(Node::one_or_many).unwrap_or_default()
}

/// Returns the override that would choose `file`, if it looks like a group's file that picks a sweeper.
pub fn override_for(file: &Node) -> Option<String> {
    let source = file.span.source();
    let mut keys = defaults(file).iter().filter_map(Node::entries).flat_map(|entry| entry.keys());
    if package(source) != Some("_global_") || !keys.any(|key| key.contains("/hydra/sweeper")) {
        return None;
    }
    Some(format!("{}={}", source.folder.file_name()?.to_str()?, Path::new(&source.name).file_stem()?.to_str()?))
}

/// `named` is the file that the user has named: the primary config, or the file of a group that `chosen` has.
pub fn compose(named: &Node, chosen: &Choices, files: &dyn Files, diagnostics: &mut Diagnostics) -> Config {
    let source = named.span.source();
    let group_folder = config_folder(Path::new(&source.name), chosen, files);
    if let Some(word) = override_for(named).filter(|_| group_folder.is_none()) {
        let warning = Diagnostic::warning("the command line does not choose this file, so the runs lack its settings");
        diagnostics.push(warning.at(&defaults(named)[0].span).hint(format!("if it is a group's file, add {word}")));
    }
    let folder = group_folder.as_ref().unwrap_or(&source.folder);
    let mut overridden = Choices::new();
    // An `override` changes entries that stand before it, and the files that it brings in may have more of them.
    let mut passes_left = 8;
    loop {
        let mut pass = Pass {
            files,
            folder,
            choices: overridden.iter().chain(chosen).map(|(group, option)| (group.clone(), option.clone())).collect(),
            overridden: Choices::new(),
            visited: HashSet::new(),
            config: Config::empty(&named.span),
            diagnostics: Diagnostics::default(),
        };
        pass.run(Some(named).filter(|_| group_folder.is_none()));
        let options = |choices: &Choices| {
            choices.iter().map(|(group, option)| (group.clone(), option.to_value())).collect::<Vec<_>>()
        };
        passes_left -= 1;
        if options(&pass.overridden) == options(&overridden) || passes_left == 0 {
            pass.diagnostics.take().into_iter().for_each(|found| diagnostics.push(found));
            return pass.config;
        }
        overridden = pass.overridden;
    }
}

/// Returns the config folder, if `file` is that of one of the chosen options.
fn config_folder(file: &Path, chosen: &Choices, files: &dyn Files) -> Option<PathBuf> {
    let mut inner_paths = chosen.iter().filter_map(|(group, option)| option_file(group, option.as_str()?));
    inner_paths.find_map(|inner| {
        let path = [file.to_owned(), files.absolute(file)].into_iter().find(|path| path.ends_with(&inner))?;
        Some(path.ancestors().nth(inner.components().count())?.to_owned())
    })
}

impl Config {
    pub fn empty(span: &Span) -> Self {
        Self { root: Node::empty_table(span.clone()), without_file: Choices::new(), open_groups: Vec::new() }
    }
}

/// One walk through the defaults lists.
struct Pass<'a> {
    files: &'a dyn Files,
    folder: &'a Path,
    /// The options that replace those of the defaults lists.
    choices: Choices,
    /// The `override` entries that this walk has met.
    overridden: Choices,
    /// The groups and the files that this walk has been to.
    visited: HashSet<PathBuf>,
    config: Config,
    diagnostics: Diagnostics,
}

impl Pass<'_> {
    /// Hydra's own groups come first, and the groups that only the command line names come last.
    fn run(&mut self, primary: Option<&Node>) {
        let choices = self.choices.clone();
        for (group, option) in choices.iter().filter(|(group, _)| group.starts_with("hydra/")) {
            self.visit_group(group, option, 0);
        }
        if let Some(primary) = primary {
            self.visit_file(primary, "", "", 0);
        }
        choices.iter().for_each(|(group, option)| self.visit_group(group, option, 0));
    }

    fn visit_group(&mut self, group: &str, default: &Node, depth: usize) {
        if !self.visited.insert(group.into()) {
            return;
        }
        let option = self.choices.get(group).unwrap_or(default).clone();
        if option.scalar() == Some(&Value::Null) {
            self.config.open_groups.push(group.to_owned());
        }
        option.one_or_many().iter().for_each(|option| self.visit_option(group, option, depth));
    }

    fn visit_option(&mut self, group: &str, option: &Node, depth: usize) {
        let Some(name) = option.as_str() else { return };
        let inner = match name.strip_prefix('/') {
            Some(name) => option_file("", name),
            None => option_file(group, name),
        };
        let Some(inner) = inner.filter(|inner| depth < MAX_DEPTH && self.visited.insert(inner.clone())) else { return };
        let source = match self.files.read(&self.folder.join(&inner), Some(&option.span)) {
            Ok(source) => source,
            Err(error) if error.kind == ErrorKind::NotFound => {
                self.config.without_file.insert(group.to_owned(), option.clone());
                return;
            }
            Err(error) => return self.diagnostics.push(error.into_warning()),
        };
        let group = inner.parent().and_then(Path::to_str).unwrap_or_default();
        let package = match package(&source) {
            Some("_global_") => String::new(),
            Some("_group_") | None => group.replace('/', "."),
            Some(package) => package.trim_start_matches("_global_.").to_owned(),
        };
        if (package.is_empty() || package.split('.').next() == Some("hydra"))
            && let Some(file) = parse_yaml(&source, &mut self.diagnostics)
        {
            self.visit_file(&file, group, &package, depth + 1);
        }
    }

    /// Merges the files of a defaults list in order. The file itself comes at `_self_`, or else last.
    fn visit_file(&mut self, file: &Node, group: &str, package: &str, depth: usize) {
        let is_self = |entry: &Node| entry.as_str() == Some("_self_");
        for entry in defaults(file) {
            match entry.entries() {
                Some(entries) => entries.iter().for_each(|(key, option)| self.visit_entry(key, option, group, depth)),
                None if is_self(entry) => self.merge(file, package),
                None => self.visit_option(group, entry, depth),
            }
        }
        if !defaults(file).iter().any(is_self) {
            self.merge(file, package);
        }
    }

    /// Follows an entry such as `override /hydra/sweeper: optuna`, in a file of the group `parent`.
    fn visit_entry(&mut self, key: &str, option: &Node, parent: &str, depth: usize) {
        let name = key.rsplit(' ').next().unwrap_or(key);
        let is_absolute = parent.is_empty() || name.starts_with('/') || name.starts_with("hydra/");
        let group = if is_absolute { name.trim_start_matches('/').to_owned() } else { format!("{parent}/{name}") };
        if key.starts_with("override ") {
            self.overridden.insert(group, option.clone());
        } else {
            self.visit_group(&group, option, depth);
        }
    }

    fn merge(&mut self, file: &Node, package: &str) {
        let mut own = file.clone();
        let Some(entries) = own.entries_mut() else { return };
        entries.shift_remove("defaults");
        tree::merge(&mut self.config.root, tree::nested(package, own));
    }
}
