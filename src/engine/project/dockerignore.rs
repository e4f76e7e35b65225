//! Which files of a build's context count as ignored. There is one rule, whatever the engine: a file is ignored only if
//! a plain glob hides it in every ignore file that is there.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::files::rules_text;
use super::pattern::{Pattern, with_plain_braces};

const DOCKERIGNORE: &str = ".dockerignore";
const CONTAINERIGNORE: &str = ".containerignore";

/// Each ignore file, with its rules.
pub struct Ignored(Vec<(PathBuf, DockerRules)>);

impl Ignored {
    pub fn read(context: &Path, dockerfile: Option<&Path>) -> Self {
        let beside = |file: &Path| {
            [DOCKERIGNORE, CONTAINERIGNORE].map(|name| PathBuf::from(format!("{}{name}", file.display())))
        };
        let preferred = dockerfile.into_iter().flat_map(beside).chain([context.join(CONTAINERIGNORE)]);
        let files = preferred.filter(|file| file.exists()).chain([context.join(DOCKERIGNORE)]);
        Self(files.map(|file| (file.clone(), DockerRules::parse(&rules_text(&file)))).collect())
    }

    /// Returns the first ignore file that lets this path of the context through.
    pub fn let_through_by(&self, path: &Path, is_folder: bool) -> Option<&Path> {
        self.0.iter().find(|(_, rules)| !rules.cover(path, is_folder)).map(|(file, _)| file.as_path())
    }
}

/// The lines of one file. Unlike git's, they all start at the top.
pub struct DockerRules(Vec<Rule>);

struct Rule {
    /// `None` if the line is no plain glob. It then hides nothing, and as an exception it lets everything through.
    pattern: Option<Pattern>,
    is_exception: bool,
}

impl DockerRules {
    pub fn parse(text: &str) -> Self {
        let rule = |line: &str| match line.trim().strip_prefix('!') {
            Some(glob) => Rule { pattern: pattern(glob.trim()), is_exception: true },
            None => Rule { pattern: pattern(line), is_exception: false },
        };

        Self(
            text.lines()
                .map(str::trim_end)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .map(rule)
                .collect(),
        )
    }

    /// The last line that applies decides. A folder is entered if an exception may lie in it.
    pub fn cover(&self, path: &Path, is_folder: bool) -> bool {
        let applies = |rule: &&Rule| match &rule.pattern {
            Some(pattern) => pattern.covers(path) || (rule.is_exception && is_folder && pattern.may_reach(path)),
            None => rule.is_exception,
        };
        self.0.iter().rfind(applies).is_some_and(|rule| !rule.is_exception)
    }
}

/// A plain glob is a path with `*`, `?` and `[a-z]` in its names, and `**` in place of folders.
fn pattern(glob: &str) -> Option<Pattern> {
    let names = glob.split('/').filter(|name| !["", "."].contains(name)).collect_vec();
    let is_plain = |name: &&str| *name == "**" || !(name.contains("**") || name.contains(['!', '(', ')', '+', '|']));
    if !names.iter().all(is_plain) || names.contains(&"..") {
        return None;
    }
    Pattern::compile(&with_plain_braces(&names.join("/"))).ok()
}
