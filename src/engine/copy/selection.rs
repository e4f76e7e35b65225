//! Which of a folder's entries are copied, and where its links lead.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::engine::project::Pattern;
use crate::model::error::{Diagnostic, Error, Result};
use crate::targets::folder_reader::{Entry, FolderReader, Kind, beneath};

/// The runner's own files at the top of a run's folder start so, and so do this command's.
const PRIVATE: &str = ".sweep-";

/// The globs of `--include`. With none, everything is included.
pub struct Includes(Vec<Pattern>);

impl Includes {
    /// As in `.gitignore`, a glob without a slash matches at any depth.
    pub fn new(globs: &[String]) -> Result<Self> {
        let compile = |typed: &String| {
            let glob = typed.trim_end_matches('/');
            let anchored = glob.trim_start_matches("./").trim_start_matches('/');
            Pattern::compile(&if glob.contains('/') { anchored.to_owned() } else { format!("**/{glob}") }).map_err(
                |error| {
                    let error = Diagnostic::error(format!("`{typed}` is not a glob: {}", error.kind()));
                    Error::usage(error.hint("write one such as '*.ckpt' or 'logs/**/*.json'"))
                },
            )
        };
        globs.iter().map(compile).try_collect().map(Self)
    }

    pub fn is_everything(&self) -> bool {
        self.0.is_empty()
    }

    fn cover(&self, path: &Path) -> bool {
        self.is_everything() || self.0.iter().any(|pattern| pattern.covers(path))
    }
}

/// All its paths are relative to the run's folder.
#[derive(Default)]
pub struct Selection {
    pub folders: Vec<PathBuf>,
    pub files: Vec<Entry>,
    /// Each link, and the file or folder that it leads to in the end.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// What cannot be copied by its nature, and what it is.
    pub left_out: Vec<(PathBuf, &'static str)>,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        self.folders.is_empty() && self.files.is_empty() && self.links.is_empty()
    }
}

/// What an included link leads to is included too, so that `last.ckpt` can be opened.
pub fn select(
    reader: &mut FolderReader<'_>,
    folder: &Path,
    mut entries: Vec<Entry>,
    includes: &Includes,
) -> Result<Selection> {
    entries.retain(|entry| !entry.path.as_os_str().as_encoded_bytes().starts_with(PRIVATE.as_bytes()));
    entries.sort_by(|one, other| one.path.cmp(&other.path));
    let (mut selection, mut led_to) = (Selection::default(), HashSet::new());
    let mut rest = entries.iter().collect_vec();
    loop {
        let is_wanted = |entry: &mut &Entry| {
            includes.cover(&entry.path) || entry.path.ancestors().any(|path| led_to.contains(path))
        };
        let mut links = Vec::new();
        for entry in rest.extract_if(.., is_wanted) {
            match entry.kind {
                Kind::Folder => selection.folders.push(entry.path.clone()),
                Kind::File => selection.files.push(entry.clone()),
                Kind::Link => links.push(&entry.path),
                Kind::Special => selection.left_out.push((entry.path.clone(), "a pipe, a socket or a device")),
            }
        }
        if links.is_empty() {
            return Ok(selection);
        }
        let paths = [folder.to_owned()].into_iter().chain(links.iter().map(|link| folder.join(link))).collect_vec();
        let resolved = reader.resolve(&paths)?;
        for (link, end) in links.into_iter().zip(&resolved[1..]) {
            let inside = resolved[0].as_ref().zip(end.as_ref()).and_then(|(folder, end)| beneath(folder, end));
            match inside.filter(|end| entries.binary_search_by(|entry| entry.path.cmp(end)).is_ok()) {
                Some(end) => {
                    led_to.insert(end.clone());
                    selection.links.push((link.clone(), end));
                }
                None => selection.left_out.push((link.clone(), "a link to nothing inside the run's folder")),
            }
        }
    }
}
