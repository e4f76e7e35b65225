//! The chosen files beneath the project root as one reproducible archive.

use std::cell::OnceCell;
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::code_files::CodeFiles;
use super::files::files;
use super::pattern::Pattern;
use crate::model::error::{Diagnostic, Diagnostics, grouped};
use crate::model::value::hex;
use crate::planner::spec::Code;

/// The files are held in memory, and `plan` reads them too. More than this is refused without being read.
const MAX_CONTENT: u64 = 256_000_000;

/// An archive lands in a ConfigMap and in a dry run's output, where these must never be.
const CREDENTIALS: &str = "**/{.git,.ssh,.aws,.kube,.gnupg,.docker,.azure,.config,gcloud,.*_history,.netrc,_netrc,.pypirc,.npmrc,.git-credentials,\
    .env,.env.*,.envrc,*.pem,*.key,*.p12,*.pfx,id_rsa*,id_ecdsa*,id_ed25519*,kubeconfig,*.kubeconfig,credentials,credentials.json,token}";

pub struct Snapshot {
    /// Relative path, content and whether it is executable, sorted by path.
    files: Vec<(PathBuf, Vec<u8>, bool)>,
    archive: OnceCell<Result<Archive, Diagnostic>>,
}

/// A gzipped tar with no owners and no times in it.
#[derive(Clone)]
pub struct Archive {
    pub bytes: Vec<u8>,
    pub sha256: String,
}

impl Snapshot {
    /// `never` has the full paths that are left out, whatever the globs say.
    pub fn take(
        root: &Path,
        code: &Code,
        never: &[PathBuf],
        diagnostics: &mut Diagnostics,
    ) -> Result<Self, Diagnostic> {
        let chosen = choose(root, code, never, diagnostics)?;
        if chosen.iter().map(|(_, metadata)| metadata.len()).sum::<u64>() > MAX_CONTENT {
            let error = format!("the snapshot is too large: its files may take {} bytes", grouped(MAX_CONTENT.into()));
            let sizes = chosen.iter().map(|(path, metadata)| (path, metadata.len()));
            return Err(with_largest(Diagnostic::error(error), sizes).hint("narrow `code.include`, or use a volume"));
        }
        let read = |(path, metadata): (PathBuf, std::fs::Metadata)| {
            let content = std::fs::read(root.join(&path)).map_err(|error| unreadable(&path, &error))?;
            Ok((path, content, metadata.permissions().mode() & 0o100 != 0))
        };
        Ok(Self { files: chosen.into_iter().map(read).try_collect()?, archive: OnceCell::new() })
    }

    /// Reads an archive. Anyone who can edit a launch may have made it, so it may hold only plain files beneath the root.
    pub fn from_archive(bytes: &[u8]) -> Result<Self, Diagnostic> {
        // Each file also takes a header and some padding.
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(bytes).take(2 * MAX_CONTENT));
        let read = |entry: io::Result<tar::Entry<'_, _>>| {
            let (mut entry, mut content) = (entry?, Vec::new());
            let path = entry.path()?.into_owned();
            let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
            if !entry.header().entry_type().is_file() || !path.components().all(is_plain) {
                return Err(io::Error::other(format!("`{}` is not a plain file of a project", path.display())));
            }
            entry.read_to_end(&mut content)?;
            if content.len() as u64 != entry.size() {
                return Err(io::Error::other("it is cut short, or larger than a snapshot can be"));
            }
            Ok((path, content, entry.header().mode()? & 0o100 != 0))
        };
        let files: io::Result<Vec<_>> = archive.entries().and_then(|entries| entries.map(read).collect());
        let mut files = files.map_err(|error| Diagnostic::error(format!("cannot unpack the snapshot: {error}")))?;
        files.sort();
        Ok(Self { files, archive: OnceCell::new() })
    }

    /// Writes the files beneath a folder that has none of them yet. Returns how many there are.
    pub fn write_to(&self, folder: &Path) -> io::Result<usize> {
        for (path, content, is_executable) in &self.files {
            let path = folder.join(path);
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mode = if *is_executable { 0o777 } else { 0o666 };
            std::fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(content)?;
        }
        Ok(self.files.len())
    }

    /// Returns how many bytes its files have.
    pub fn size(&self) -> usize {
        self.files.iter().map(|(_, content, _)| content.len()).sum()
    }

    pub fn content(&self, path: &Path) -> Option<&[u8]> {
        self.files.iter().find(|(own, ..)| own == path).map(|(_, content, _)| &content[..])
    }

    /// `path` is relative to the root.
    pub fn contains(&self, path: &Path) -> bool {
        self.content(path).is_some()
    }

    /// Their hash stays the same whichever compressor made the archive.
    pub fn code_files(&self) -> CodeFiles {
        let mut files = CodeFiles::default();
        self.files.iter().for_each(|(path, content, is_executable)| files.add(path, content, *is_executable));
        files
    }

    pub fn name_largest_files(&self, diagnostic: Diagnostic) -> Diagnostic {
        with_largest(diagnostic, self.files.iter().map(|(path, content, _)| (path, content.len() as u64)))
    }

    pub fn archive(&self) -> Result<&Archive, Diagnostic> {
        self.archive.get_or_init(|| self.compress()).as_ref().map_err(Clone::clone)
    }

    fn compress(&self) -> Result<Archive, Diagnostic> {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default()));
        for (path, content, executable) in &self.files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(if *executable { 0o755 } else { 0o644 });
            header.set_uid(0);
            header.set_gid(0);
            // Python's packaging tools refuse a date before 1980.
            header.set_mtime(1_000_000_000);
            archive.append_data(&mut header, path, &content[..]).map_err(|error| unreadable(path, &error))?;
        }
        let bytes = archive
            .into_inner()
            .and_then(|encoder| encoder.finish())
            .map_err(|error| unreadable(Path::new("."), &error))?;
        Ok(Archive { sha256: hex(&Sha256::digest(&bytes)), bytes })
    }
}

fn choose(
    root: &Path,
    code: &Code,
    never: &[PathBuf],
    diagnostics: &mut Diagnostics,
) -> Result<Vec<(PathBuf, std::fs::Metadata)>, Diagnostic> {
    let include: Vec<Pattern> = code.include.iter().map(Pattern::new).try_collect()?;
    let exclude: Vec<Pattern> = code.exclude.iter().map(Pattern::new).try_collect()?;
    let credentials = Pattern::compile(CREDENTIALS).map_err(|error| Diagnostic::error(error.to_string()))?;
    let is_wanted = |path: &Path, _| {
        !never.contains(&root.join(path))
            && (include.is_empty() || include.iter().any(|pattern| pattern.may_reach(path)))
            && !exclude.iter().any(|pattern| pattern.covers(path))
    };

    let (mut chosen, mut left_out) = (Vec::new(), Vec::new());
    for found in files(root, &is_wanted) {
        let path = &*found.map_err(|(folder, error)| unreadable(&folder, &error))?;
        if !(include.is_empty() || include.iter().any(|pattern| pattern.covers(path))) {
            continue;
        }
        let real = root.join(path).canonicalize().ok();
        let inside = real.as_deref().and_then(|real| real.strip_prefix(root).ok());
        let why = match (inside, root.join(path).metadata()) {
            (Some(real), _) if never.contains(&root.join(real)) => "it links to a secret, or to what runs write",
            (Some(real), _) if credentials.covers(path) || credentials.covers(real) => "it looks like a credential",
            (Some(_), Ok(metadata)) if metadata.is_file() => {
                chosen.push((path.to_owned(), metadata));
                continue;
            }
            (Some(_), _) => "it is not a regular file",
            (None, _) => "it links to nothing beneath the root",
        };
        left_out.push(format!("{}: {why}", path.display()));
    }
    if !left_out.is_empty() {
        let warning = Diagnostic::warning("the snapshot leaves out some files");
        diagnostics
            .push(left_out.into_iter().take(10).fold(warning, Diagnostic::hint).hint("`code.exclude` silences this"));
    }
    let unused =
        include.iter().zip(&code.include).find(|(pattern, _)| !chosen.iter().any(|(path, _)| pattern.covers(path)));
    if unused.is_some() || chosen.is_empty() {
        return Err(Diagnostic::error(format!("this finds no file for the snapshot beneath {}", root.display()))
            .at(unused.map(|(_, written)| &written.span))
            .hint("globs start at `code.root`, `**/` crosses folders, and what git ignores is never taken"));
    }
    Ok(chosen)
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot put `{}` in the snapshot: {error}", path.display()))
        .hint("add it to `code.exclude`")
}

fn with_largest<'a>(diagnostic: Diagnostic, files: impl Iterator<Item = (&'a PathBuf, u64)>) -> Diagnostic {
    let largest = files
        .k_largest_by_key(5, |(_, size)| *size)
        .map(|(path, size)| format!("{} has {} bytes", path.display(), grouped(size.into())));
    largest.fold(diagnostic, Diagnostic::hint)
}
