//! What is sure to be kept from a build, whichever engine does it.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::files::rules_text;
use super::pattern::{Pattern, with_plain_braces};

const USUAL: &str = ".dockerignore";
const PODMANS: &str = ".containerignore";

/// An engine reads only one ignore file, and engines choose differently. So all of them have to agree.
pub struct Ignored(Vec<(PathBuf, Rules)>);

impl Ignored {
    pub fn read(context: &Path, dockerfile: Option<&Path>) -> Self {
        let beside = |file: &Path| [USUAL, PODMANS].map(|name| PathBuf::from(format!("{}{name}", file.display())));
        let preferred = dockerfile.into_iter().flat_map(beside).chain([context.join(PODMANS)]);
        let files = preferred.filter(|file| file.exists()).chain([context.join(USUAL)]);
        Self(files.map(|file| (file.clone(), Rules::parse(&rules_text(&file)))).collect())
    }

    /// The first ignore file that lets this path of the context through.
    pub fn let_through_by(&self, path: &Path, is_folder: bool) -> Option<&Path> {
        self.0.iter().find(|(_, rules)| !rules.cover(path, is_folder)).map(|(file, _)| file.as_path())
    }
}

/// The lines of one file. Unlike git's, they all start at the top.
pub struct Rules(Vec<Rule>);

struct Rule {
    /// `None` if the engines may take it in different ways.
    pattern: Option<Pattern>,
    is_exception: bool,
}

impl Rules {
    pub fn parse(text: &str) -> Self {
        let rule = |line: &str| match line.trim().strip_prefix('!') {
            Some(glob) => Rule { pattern: pattern(glob.trim()), is_exception: true },
            None => Rule { pattern: pattern(line), is_exception: false },
        };
        // A byte-order mark stays, since podman takes it for part of the first pattern.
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

/// podman keeps a slash that comes after blanks, and takes some signs as in a regular expression.
fn pattern(glob: &str) -> Option<Pattern> {
    let parts = glob.trim_start().split('/').filter(|part| !["", "."].contains(part)).collect_vec();
    let is_odd = |part: &&str| *part == ".." || part.contains("[!") || (part.contains("**") && *part != "**");
    let has_late_slash = glob.trim_start().starts_with('/') && !glob.starts_with('/');
    if parts.iter().any(is_odd) || has_late_slash || glob.contains(['(', ')', '+', '|']) {
        return None;
    }
    Pattern::compile(&with_plain_braces(&parts.join("/"))).ok()
}
