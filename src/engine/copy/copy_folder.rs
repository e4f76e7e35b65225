//! One run's folder on this machine. All writing goes through here, and none of it follows a link.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

use crate::engine::project::COPY_MARK;
use crate::model::error::{Diagnostic, ErrorKind};
use crate::targets::folder_reader::Entry;

/// A file has a name that starts so until it is whole.
const UNFINISHED: &str = ".sweep-part-";

/// The content of `COPY_MARK`, which says whose files the folder has, and is locked while they are written. It is a
/// stored format.
#[derive(Debug, Serialize, Deserialize)]
pub struct Mark {
    version: u32,
    run: String,
    /// `ID.CREATED` of the launch that wrote the files, if that is known.
    launch: Option<String>,
}

impl Mark {
    pub fn new(run: String, launch: Option<String>) -> Self {
        Self { version: 1, run, launch }
    }
}

pub struct CopyFolder {
    pub path: PathBuf,
    /// Where the files went that an earlier launch of the same run had left here.
    pub moved_aside: Option<PathBuf>,
    _lock: File,
}

impl CopyFolder {
    /// Makes the folder, or takes one that an earlier copy of the same run has made.
    pub fn open(path: &Path, mark: &Mark) -> Result<Self, Diagnostic> {
        let failed = |error: io::Error| Diagnostic::error(format!("cannot write to {}: {error}", path.display()));
        let refuse = |what: &str| {
            let error = Diagnostic::error(format!("{} {what}", path.display())).kind(ErrorKind::Conflict);
            error.hint("move that away, or choose another `--to`")
        };
        match fs::symlink_metadata(path) {
            Ok(found) if !found.is_dir() => return Err(refuse("is a file or a link")),
            Ok(_) => {}
            Err(_) => fs::create_dir_all(path).map_err(failed)?,
        }
        let names = || fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.file_name());
        if names().next().is_some() && !names().any(|name| name == COPY_MARK) {
            return Err(refuse("has files that `sweep cp` has not put there"));
        }
        let (flags, mode) =
            (OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::from_raw_mode(0o666));
        let mut lock =
            File::from(rustix::fs::open(path.join(COPY_MARK), flags, mode).map_err(|error| failed(error.into()))?);
        // A disk that has no locks is written to without one.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let error = Diagnostic::error(format!("another `sweep cp` is writing to {}", path.display()));
            return Err(error.kind(ErrorKind::Conflict));
        }
        let mut text = Vec::new();
        lock.read_to_end(&mut text).map_err(failed)?;
        match serde_json::from_slice::<Mark>(&text) {
            Err(_) if text.is_empty() && names().count() == 1 => {
                lock.write_all(&serde_json::to_vec(mark).unwrap_or_default()).map_err(failed)?;
            }
            Err(_) => return Err(refuse("does not say which run its files are from")),
            Ok(found) if found.run != mark.run => {
                return Err(refuse(&format!("has the files of another run, {}", found.run)));
            }
            Ok(found) if found.launch != mark.launch => {
                let aside = free_name(path, found.launch.as_deref());
                fs::rename(path, &aside).map_err(failed)?;
                return Ok(Self { moved_aside: Some(aside), ..Self::open(path, mark)? });
            }
            Ok(_) => {}
        }
        // A command that was killed has left these.
        for name in names().filter(|name| name.as_encoded_bytes().starts_with(UNFINISHED.as_bytes())) {
            _ = fs::remove_file(path.join(name));
        }
        Ok(Self { path: path.to_owned(), moved_aside: None, _lock: lock })
    }

    /// Makes a folder in it, and those on the way. `folder` has only plain names.
    pub fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let mut path = self.path.clone();
        for name in folder {
            path.push(name);
            match fs::symlink_metadata(&path) {
                Ok(found) if found.is_dir() => {}
                Ok(_) => return Err(io::Error::other(format!("{} is a file or a link, not a folder", path.display()))),
                Err(_) => fs::create_dir(&path)?,
            }
        }
        Ok(())
    }

    /// The file is removed again unless it is given to `finish_file`.
    pub fn begin_file(&self, permissions: u32) -> io::Result<NamedTempFile> {
        let permissions = Permissions::from_mode(permissions | 0o600);
        tempfile::Builder::new().prefix(UNFINISHED).permissions(permissions).tempfile_in(&self.path)
    }

    /// A link that has the name is replaced, and what it leads to stays as it is.
    pub fn finish_file(&self, unfinished: TempPath, name: &Path) -> io::Result<()> {
        self.make_folder(name.parent().unwrap_or(Path::new("")))?;
        Ok(unfinished.persist(self.path.join(name))?)
    }

    /// The link is relative, so it holds wherever the folder is moved. Both paths have only plain names.
    pub fn make_link(&self, name: &Path, end: &Path) -> io::Result<()> {
        let parent = name.parent().unwrap_or(Path::new(""));
        let shared = parent.iter().zip(end).take_while(|(one, other)| one == other).count();
        let way: PathBuf = parent.iter().skip(shared).map(|_| "..".as_ref()).chain(end.iter().skip(shared)).collect();
        let way = if way.as_os_str().is_empty() { PathBuf::from(".") } else { way };
        let link = |path: &Path| std::os::unix::fs::symlink(&way, path);
        self.finish_file(tempfile::Builder::new().prefix(UNFINISHED).make_in(&self.path, link)?.into_temp_path(), name)
    }
}

/// Returns whether `folder` has the file as it is now. A copy gets its original's time only once it is whole.
pub fn has_whole(folder: &Path, file: &Entry) -> bool {
    fs::symlink_metadata(folder.join(&file.path)).is_ok_and(|own| {
        own.is_file() && own.len() == file.size && own.modified().is_ok_and(|time| time == file.modified)
    })
}

/// Returns `PATH.LAUNCH`, with a number if that is taken.
fn free_name(path: &Path, launch: Option<&str>) -> PathBuf {
    let id = launch.and_then(|launch| launch.split(['.', '/']).next()).unwrap_or("earlier");
    let name =
        |number: u32| path.with_added_extension(if number == 1 { id.to_owned() } else { format!("{id}.{number}") });
    (1..).map(name).find(|name| fs::symlink_metadata(name).is_err()).unwrap_or_default()
}
