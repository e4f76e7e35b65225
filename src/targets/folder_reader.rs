//! Lists and reads run folders through any target's `Shell`. The other side of this is `templates/folders.sh`.
//!
//! All of a request is sent before its answer is read, and it is one line, which a shell reads whole before it runs
//! any of it. So neither side can block the other.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::environment::Interrupt;
use super::folder_answers::Answers;
use super::folders::{Folders, Place};
use crate::model::error::{Diagnostic, ErrorKind, Result};

const SCRIPT: &str = include_str!("../../templates/folders.sh");
/// As in the script.
const BLOCK: u64 = 256 << 10;
/// This many paths of the greatest length still fit on any system's command line.
pub const PATHS_AT_ONCE: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device.
    Special,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
    pub size: u64,
    pub modified: SystemTime,
    pub permissions: u32,
}

impl Entry {
    pub(super) fn parse(field: &[u8]) -> Option<Self> {
        let (facts, path) = field.split_at(field.iter().position(|byte| *byte == b'|')?);
        let (mode, size, seconds, exact_time) = str::from_utf8(facts).ok()?.splitn(4, ' ').collect_tuple()?;
        let mode = u32::from_str_radix(mode, 16).ok()?;
        let kind = match mode >> 12 {
            0o10 => Kind::File,
            0o04 => Kind::Folder,
            0o12 => Kind::Link,
            _ => Kind::Special,
        };
        let nanoseconds = exact_time.split_once('.').and_then(|(_, fraction)| fraction.get(..9)?.parse().ok());
        let since_1970 = Duration::new(seconds.parse::<i64>().ok()?.max(0).unsigned_abs(), nanoseconds.unwrap_or(0));
        Some(Self {
            path: OsStr::from_bytes(&path[1..]).into(),
            kind,
            size: size.parse().ok()?,
            modified: SystemTime::UNIX_EPOCH.checked_add(since_1970)?,
            permissions: mode & 0o777,
        })
    }
}

/// What one folder holds.
#[derive(Debug, Default)]
pub struct Listing {
    pub exists: bool,
    /// Their paths are relative to the folder, and are made of plain names only. No link is followed.
    pub entries: Vec<Entry>,
    /// What could not be listed, in the words of the tools.
    pub complaints: Vec<String>,
}

pub struct FolderReader<'a> {
    answers: Answers<'a>,
}

impl<'a> FolderReader<'a> {
    /// The caller defers interrupts, since a target may have to remove what it has made for this.
    pub fn open(
        folders: &'a dyn Folders,
        place: &Place<'_>,
        interrupt: &'a dyn Interrupt,
        on_wait: &dyn Fn(Diagnostic),
    ) -> Result<Self> {
        let shell = folders.open_shell(place, interrupt, on_wait)?;
        match Self::greet(Answers::new(shell)) {
            // The launch's container may have ended just now, and folders in `output` do not need it.
            Err(error)
                if error.kind == ErrorKind::Unreachable && place.launch.and(place.spec.output.as_ref()).is_some() =>
            {
                Self::open(folders, &Place { launch: None, container_id: None, ..*place }, interrupt, on_wait)
            }
            greeted => greeted,
        }
    }

    pub fn greet(mut answers: Answers<'a>) -> Result<Self> {
        // The first field takes whatever a login has printed.
        let start = format!("sweep_end={}\n{SCRIPT}\nsweep_field ''; sweep_greet\n", answers.end_word());
        answers.ask(start.as_bytes())?;
        answers.text()?;
        let missing = answers.text()?;
        if !missing.is_empty() {
            let missing = missing.split_whitespace().join(", ");
            let error = Diagnostic::error(format!("the run folders cannot be read without these tools: {missing}"));
            return Err(error.hint("both busybox and a slim Debian have them").into());
        }
        Ok(Self { answers })
    }

    /// Returns the time where the folders are, in whole seconds.
    pub fn now(&mut self) -> Result<Option<SystemTime>> {
        self.answers.ask(b"sweep_now\n")?;
        let seconds = self.answers.text()?.parse().ok();
        Ok(seconds.and_then(|seconds| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))))
    }

    /// Lists each folder down to `depth`, where 1 is what it holds itself, or else all the way down.
    pub fn list(&mut self, folders: &[PathBuf], depth: Option<u32>) -> Result<Vec<Listing>> {
        let limit = depth.map(|depth| format!(" -maxdepth {depth}")).unwrap_or_default();
        let mut listings = Vec::new();
        for some in folders.chunks(PATHS_AT_ONCE) {
            // With the dot, a folder that is a link is followed.
            self.ask(some.iter().map(|folder| call("sweep_find", [&*folder.join(".")], &limit)))?;
            for folder in some {
                let (found, complaints) = self.entries()?;
                let entries = found.iter().filter_map(|entry| {
                    let path = beneath(&as_argument(folder), &entry.path).filter(|path| *path != Path::new(""))?;
                    Some(Entry { path, ..entry.clone() })
                });
                listings.push(Listing { exists: !found.is_empty(), entries: entries.collect(), complaints });
            }
        }
        Ok(listings)
    }

    /// Returns what is at each path, if anything can be seen there. A link is not followed.
    pub fn stat(&mut self, paths: &[PathBuf]) -> Result<Vec<Option<Entry>>> {
        let mut all = Vec::new();
        for some in paths.chunks(PATHS_AT_ONCE) {
            self.ask([call("sweep_stat", some.iter().map(PathBuf::as_path), "")])?;
            let found: HashMap<_, _> = self.entries()?.0.into_iter().map(|entry| (entry.path.clone(), entry)).collect();
            all.extend(some.iter().map(|path| found.get(&as_argument(path)).cloned()));
        }
        Ok(all)
    }

    /// Returns each path as it is once all its links are followed.
    pub fn resolve(&mut self, paths: &[PathBuf]) -> Result<Vec<Option<PathBuf>>> {
        let mut all = Vec::new();
        for some in paths.chunks(PATHS_AT_ONCE) {
            self.ask([call("sweep_resolve", some.iter().map(PathBuf::as_path), "")])?;
            for _ in some {
                all.push(self.answers.field()?.strip_suffix(b"\n").map(|path| OsStr::from_bytes(path).into()));
            }
        }
        Ok(all)
    }

    /// Streams the files that `stat` has returned, one after the other. `on_piece` gets a file's position and the
    /// next of its bytes, at least once for each file. A file that has grown since may be cut off anywhere after its old size.
    ///
    /// Returns for each file why it could not be read, if so.
    pub fn read(
        &mut self,
        files: &[Entry],
        on_piece: &mut dyn FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<Vec<Option<String>>> {
        let mut failures = Vec::new();
        for some in files.chunks(PATHS_AT_ONCE) {
            self.ask(
                some.iter().map(|file| call("sweep_read", [&*file.path], &format!(" {}", file.size / BLOCK + 2))),
            )?;
            for _ in some {
                let position = failures.len();
                self.answers.stream(&mut |piece| on_piece(position, piece))?;
                failures.push(cause(&self.answers.text()?));
            }
        }
        Ok(failures)
    }

    fn ask(&mut self, calls: impl IntoIterator<Item = Vec<u8>>) -> Result<()> {
        let mut line = calls.into_iter().collect_vec().join(&b';');
        line.push(b'\n');
        self.answers.ask(&line)
    }

    fn entries(&mut self) -> Result<(Vec<Entry>, Vec<String>)> {
        let (mut entries, mut complaints) = (Vec::new(), Vec::new());
        loop {
            let field = self.answers.field()?;
            match Entry::parse(&field) {
                Some(entry) => entries.push(entry),
                None if field.is_empty() => break,
                None => complaints.push(format!("`stat` has printed {}", field.escape_ascii())),
            }
        }
        // A run may remove its files at any time.
        let said = self.answers.text()?;
        complaints.extend(said.lines().filter(|line| !line.ends_with("No such file or directory")).map(str::to_owned));
        Ok((entries, complaints))
    }
}

/// Returns `path` relative to `folder`, if it lies in there by plain names alone.
pub fn beneath(folder: &Path, path: &Path) -> Option<PathBuf> {
    let parts = path.strip_prefix(folder).ok()?.components();
    parts.map(|part| if let Component::Normal(name) = part { Some(name) } else { None }).collect()
}

/// No tool can take the result for an option.
fn as_argument(path: &Path) -> PathBuf {
    if path.has_root() || path.starts_with(".") { path.to_owned() } else { Path::new(".").join(path) }
}

/// Names need not be UTF-8, so this quotes bytes.
fn call<'p>(function: &str, paths: impl IntoIterator<Item = &'p Path>, rest: &str) -> Vec<u8> {
    let mut words = function.as_bytes().to_vec();
    for path in paths.into_iter().map(as_argument) {
        let pieces = path.as_os_str().as_bytes().split(|byte| *byte == b'\'').collect_vec();
        words.extend([b" '", &pieces.join(&br"'\''"[..])[..], b"'"].concat());
    }
    [&words, rest.as_bytes()].concat()
}

/// Returns the system's words in what `dd` has said, as in "dd: can't open 'x': Permission denied".
fn cause(said: &str) -> Option<String> {
    match said.rsplit_once(": ") {
        Some((_, end)) => end.lines().next().map(str::to_owned),
        None => said.lines().next().map(str::to_owned),
    }
}
