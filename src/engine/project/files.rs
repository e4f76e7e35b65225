//! The files beneath a folder that git would not ignore, less sweep's own reports and copies of run folders.
//!
//! The `ignore` crate's own walk follows an ignore file that links to a device, and drops files that were committed
//! in spite of a rule. So only its matcher is used.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use itertools::Itertools;

use super::git;
use super::pattern::with_plain_braces;
use super::root::work_tree;
use crate::model::error::Result;

const MAX_RULES: u64 = 1 << 20;

/// A page of `sweep report` begins with this. Such a page is not code: it would add 5 MB to a snapshot and make every
/// run stale.
pub const REPORT_START: &str = "<!doctype html>\n<!-- sweep report -->\n";

/// Each folder that `sweep cp` or `show --code` has filled has a file of this name. It is no code of the project around it.
pub const COPY_MARK: &str = ".sweep-copy";

/// A path beneath the top, or a folder that cannot be listed.
pub type Found = Result<PathBuf, (PathBuf, io::Error)>;

/// Returns everything but folders, in order. `is_wanted` is asked about each path beneath `top`, and told if it is a
/// folder.
pub fn files(top: &Path, is_wanted: &dyn Fn(&Path, bool) -> bool) -> Vec<Found> {
    let mut walk = Walk { top, is_wanted, found: Vec::new() };
    let mut rules = GitRules::new(work_tree(top).unwrap_or(top));
    let above = top.ancestors().skip(1).take_while(|folder| folder.starts_with(&rules.top)).collect_vec();
    rules.stack.extend(above.into_iter().rev().map(own_rules));
    walk.enter(top, &mut rules, false);
    walk.found
}

/// Reads up to `limit` bytes of a regular file. It goes by the stated size, since some in /proc never end.
pub fn start_of(file: &Path, limit: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(metadata) = file.metadata().ok().filter(fs::Metadata::is_file) {
        _ = fs::File::open(file).and_then(|file| file.take(limit.min(metadata.len())).read_to_end(&mut bytes));
    }
    bytes
}

fn is_report(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "html")
        && start_of(file, REPORT_START.len() as u64) == REPORT_START.as_bytes()
}

/// Returns the text of an ignore file, which is empty if there is no such file.
pub fn rules_text(file: &Path) -> String {
    String::from_utf8_lossy(&start_of(file, MAX_RULES)).into_owned()
}

struct Walk<'a> {
    top: &'a Path,
    is_wanted: &'a dyn Fn(&Path, bool) -> bool,
    found: Vec<Found>,
}

impl Walk<'_> {
    fn enter(&mut self, folder: &Path, rules: &mut GitRules, is_ignored: bool) {
        let top = self.top;
        let beneath = |path: &Path| path.strip_prefix(top).unwrap_or(path).to_owned();
        let entries = match fs::read_dir(folder).and_then(|entries| entries.collect::<io::Result<Vec<_>>>()) {
            Ok(entries) => entries,
            Err(error) => return self.found.push(Err((beneath(folder), error))),
        };
        rules.stack.push(own_rules(folder));
        for entry in entries.iter().sorted_by_cached_key(|entry| entry.file_name()) {
            let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            if entry.file_name() == ".git" || !(self.is_wanted)(&beneath(&path), is_folder) {
                continue;
            }
            match is_ignored || rules.ignore(&path, is_folder) {
                true if !rules.is_tracked(&path) => {}
                _ if is_report(&path) || path.ends_with(COPY_MARK) => {}
                _ if !is_folder => self.found.push(Ok(beneath(&path))),
                // What git has of it still counts, as in an ignored folder.
                _ if path.join(COPY_MARK).exists() => self.enter_if_tracked(&path, rules),
                _ if path.join(".git").exists() => self.enter(&path, &mut GitRules::new(&path), false),
                is_ignored => self.enter(&path, rules, is_ignored),
            }
        }
        rules.stack.pop();
    }

    fn enter_if_tracked(&mut self, folder: &Path, rules: &mut GitRules) {
        if rules.is_tracked(folder) {
            self.enter(folder, rules, true);
        }
    }
}

/// The ignore rules of one repository, or of a folder that is in none.
struct GitRules {
    top: PathBuf,
    /// The rules of each ignore file, weakest first.
    stack: Vec<Gitignore>,
    tracked: OnceCell<BTreeSet<PathBuf>>,
}

impl GitRules {
    fn new(top: &Path) -> Self {
        let files = git::users_ignore_file(top).into_iter().chain([git::exclude_file(top)]);
        Self { top: top.to_owned(), stack: files.map(|file| read(top, &file)).collect(), tracked: OnceCell::new() }
    }

    fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let mut matches = self.stack.iter().rev().map(|rules| rules.matched(path, is_folder));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }

    /// Returns whether git has this file, or one in this folder.
    fn is_tracked(&self, path: &Path) -> bool {
        let tracked = self.tracked.get_or_init(|| git::tracked_files(&self.top));
        tracked.range(path.to_owned()..).next().is_some_and(|file| file.starts_with(path))
    }
}

/// Reads the folder's own `.gitignore`. Like git, this follows no link.
fn own_rules(folder: &Path) -> Gitignore {
    let file = folder.join(".gitignore");
    if file.symlink_metadata().is_ok_and(|own| own.is_file()) { read(folder, &file) } else { Gitignore::empty() }
}

fn read(folder: &Path, file: &Path) -> Gitignore {
    parse_gitignore(folder, &rules_text(file))
}

pub(super) fn parse_gitignore(folder: &Path, text: &str) -> Gitignore {
    let mut rules = GitignoreBuilder::new(folder);
    for line in text.trim_start_matches('\u{feff}').lines() {
        // To git a line that is no pattern matches nothing.
        _ = rules.add_line(None, &with_plain_braces(line));
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
