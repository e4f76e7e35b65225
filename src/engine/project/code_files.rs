//! The files that count as a project's code: when one of them changes, finished runs are stale.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::files::{files, start_of};
use super::{git, root};
use crate::model::value::{Value, hex, write_canonical};

const SOURCE_EXTENSIONS: &str =
    "py pyx sh bash r R jl lua m rs c cc cpp cu cuh h hpp go java js ts gin pl rb do sql scala f90 ipynb";
/// Programs write such files too, so they count only if git has them or the sweep names them.
const CONFIG_EXTENSIONS: &str = "yaml yml json jsonnet toml cfg ini";
/// Other people's code, and copies that runs leave.
const FOREIGN_FOLDERS: [&str; 5] = ["site-packages", "node_modules", "__pycache__", "wandb", "target"];
/// A folder with more entries holds data.
const MOST_IN_A_FOLDER: usize = 2000;
const MOST_FOLDERS: usize = 5000;
const LARGEST_SOURCE: u64 = 4 << 20;

/// The SHA-256 of each file and whether it is executable, by its path beneath the root.
#[derive(Clone, Default)]
pub struct CodeFiles(pub BTreeMap<PathBuf, (String, bool)>);

impl CodeFiles {
    pub fn add(&mut self, path: &Path, content: &[u8], is_executable: bool) {
        self.0.insert(path.to_owned(), (hex(&Sha256::digest(content)), is_executable));
    }

    /// Adds the file that a word at the start of a command names, whatever its language.
    pub fn add_script(&mut self, top: &Path, word: &Path, never: &[PathBuf]) {
        let path: PathBuf = word.components().filter(|part| *part != Component::CurDir).collect();
        let is_beneath = path.components().all(|part| matches!(part, Component::Normal(_)));
        if is_beneath && path.extension().is_some() && !never.contains(&top.join(&path)) {
            self.add_if_small(top, &path);
        }
    }

    fn add_if_small(&mut self, top: &Path, path: &Path) {
        let file = top.join(path);
        if file.metadata().is_ok_and(|own| own.is_file() && own.len() <= LARGEST_SOURCE) {
            self.add(path, &start_of(&file, LARGEST_SOURCE), false);
        }
    }

    /// Returns the source files of a project that runs start in. `never` has full paths, and `is_named` tells whether the
    /// sweep names a file.
    pub fn of_live_project(top: &Path, never: &[PathBuf], is_named: &dyn Fn(&Path) -> bool) -> Self {
        let folders = Cell::new(0);
        let is_wanted = |path: &Path, is_folder: bool| {
            let (name, whole) = (path.file_name().unwrap_or_default().to_string_lossy(), top.join(path));
            if never.contains(&whole) {
                return false;
            }
            if !is_folder {
                return true;
            }
            folders.set(folders.get() + 1);
            let is_foreign =
                name.starts_with('.') || FOREIGN_FOLDERS.contains(&&*name) || whole.join("pyvenv.cfg").exists();
            let is_small = || fs::read_dir(&whole).is_ok_and(|mut entries| entries.nth(MOST_IN_A_FOLDER).is_none());
            !is_foreign && folders.get() <= MOST_FOLDERS && is_small()
        };
        let tracked = root::work_tree(top).map(git::tracked_files).unwrap_or_default();
        let mut code = Self::default();
        for path in files(top, &is_wanted).into_iter().flatten() {
            let is_among =
                |extensions: &str| extensions.split(' ').any(|own| path.extension().is_some_and(|its| its == own));
            // A sweep may just as well name a JSON file, or one without an extension, for its runs to write.
            let is_input = || is_named(&path) && !is_among("json");
            let is_config = is_among(CONFIG_EXTENSIONS) && (tracked.contains(&top.join(&path)) || is_input());
            let is_executable = || top.join(&path).metadata().is_ok_and(|own| own.mode() & 0o100 != 0);
            let is_program = || path.extension().is_none() && is_named(&path) && is_executable();
            if is_among(SOURCE_EXTENSIONS) || is_config || is_program() {
                code.add_if_small(top, &path);
            }
        }
        // Many programs copy their source beside their logs, so of equal files only the one nearest the root counts.
        let by_depth = code.0.into_iter().sorted_by_key(|(path, _)| path.components().count());
        Self(
            by_depth
                .unique_by(|(path, (sha256, _))| (path.file_name().map(ToOwned::to_owned), sha256.clone()))
                .collect(),
        )
    }

    /// Leaves out sweep files, and configs that `results --best` has written, unless the sweep names them.
    /// `beside` is the sweep file's folder.
    pub fn without_sweep_files(mut self, top: &Path, beside: &Path, is_named: &dyn Fn(&Path) -> bool) -> Self {
        let belongs_to_sweep = |path: &Path| {
            let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
            // Deeper in the project, such a file is the program's own.
            let is_beside =
                path.parent().is_some_and(|folder| folder.as_os_str().is_empty() || top.join(folder) == beside);
            let is_best_config =
                is_beside && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"best"));
            (is_best_config && ["toml", "yaml", "yml", "json"].contains(&extension))
                || (extension == "toml" && is_sweep_file(&top.join(path)))
        };
        self.0.retain(|path, _| !belongs_to_sweep(path) || is_named(path));
        self
    }

    /// This is stored, so it must never change.
    pub fn fingerprint(&self) -> String {
        let file = |(path, (sha256, is_executable)): (&PathBuf, &(String, bool))| {
            Value::from_iter([(*path.to_string_lossy()).into(), sha256.as_str().into(), Value::Bool(*is_executable)])
        };
        let mut bytes = Vec::new();
        write_canonical(&mut bytes, &self.0.iter().map(file).collect());
        hex(&Sha256::digest(bytes))
    }

    /// Keeps the list, so that the files that differ from it can be named later. Without it they only go unnamed.
    pub fn remember(&self, state_dir: &Path) {
        let file = state_dir.join("code").join(self.fingerprint());
        if !file.exists()
            && let Ok(text) = serde_json::to_vec(&self.0)
        {
            _ = fs::create_dir_all(state_dir.join("code")).and_then(|()| fs::write(file, text));
        }
    }

    /// Returns the files that differ from those with this fingerprint, if this machine has launched them.
    pub fn changed_since(&self, fingerprint: &str, state_dir: &Path) -> Option<Vec<PathBuf>> {
        Some(self.differing_from(&Self::remembered(fingerprint, state_dir)?))
    }

    pub fn remembered(fingerprint: &str, state_dir: &Path) -> Option<Self> {
        let name = Some(fingerprint).filter(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        serde_json::from_slice(&fs::read(state_dir.join("code").join(name)).ok()?).ok().map(Self)
    }

    pub fn differing_from(&self, old: &Self) -> Vec<PathBuf> {
        let removed = old.0.keys().filter(|path| !self.0.contains_key(*path));
        self.0.keys().filter(|path| old.0.get(*path) != self.0.get(*path)).chain(removed).cloned().collect()
    }
}

fn is_sweep_file(file: &Path) -> bool {
    let Ok(table) = toml::from_slice::<toml::Table>(&start_of(file, LARGEST_SOURCE)) else { return false };
    let has_any = |keys: &[&str]| keys.iter().any(|key| table.contains_key(*key));
    has_any(&["command", "extends"])
        && has_any(&["grid", "zip", "random", "overrides", "base", "metrics", "image", "target", "code"])
}
