//! The chosen files beneath the project root as one reproducible archive.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::error::{Diagnostic, Diagnostics, grouped};
use crate::spec::{At, Code};
use crate::value::{Value, hex, write_canonical};

/// What one ConfigMap can carry.
const MAX_ARCHIVE: usize = 1_000_000;
/// Source code shrinks to about a fifth, so more than this is refused without being read.
const MAX_CONTENT: u64 = 32_000_000;

/// An archive lands in a ConfigMap and in a dry run's output, where these must never be.
const CREDENTIALS: &str = "**/{.git,.ssh,.aws,.kube,.gnupg,.docker,.azure,.config,gcloud,.*_history,.netrc,_netrc,.pypirc,.npmrc,.git-credentials,\
    .env,.env.*,.envrc,*.pem,*.key,*.p12,*.pfx,id_rsa*,id_ecdsa*,id_ed25519*,kubeconfig,*.kubeconfig,credentials,credentials.json,token}";

pub struct Snapshot {
    /// Relative path, content and whether it is executable, sorted by path.
    files: Vec<(PathBuf, Vec<u8>, bool)>,
}

impl Snapshot {
    /// `results` are folders that runs write to. Taken along, they would make every finished run stale.
    pub fn take(
        root: &Path,
        code: &Code,
        results: Vec<PathBuf>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self, Diagnostic> {
        let chosen = choose(root, code, results, diagnostics)?;
        if chosen.iter().map(|(_, metadata)| metadata.len()).sum::<u64>() > MAX_CONTENT {
            return Err(too_large(chosen.iter().map(|(path, metadata)| (path, metadata.len()))));
        }
        let read = |(path, metadata): (PathBuf, std::fs::Metadata)| {
            let content = std::fs::read(root.join(&path)).map_err(|error| unreadable(&path, &error))?;
            Ok((path, content, metadata.permissions().mode() & 0o100 != 0))
        };
        Ok(Self { files: chosen.into_iter().map(read).try_collect()? })
    }

    /// `path` is relative to the root.
    pub fn contains(&self, path: &Path) -> bool {
        self.files.iter().any(|(own, ..)| own == path)
    }

    /// A hash of the files themselves, which stays the same whichever compressor made the archive.
    pub fn fingerprint(&self) -> String {
        let file = |(path, content, executable): &(PathBuf, Vec<u8>, bool)| {
            Value::from_iter([
                (*path.to_string_lossy()).into(),
                hex(&Sha256::digest(content)).into(),
                Value::Bool(*executable),
            ])
        };
        let mut bytes = Vec::new();
        write_canonical(&mut bytes, &self.files.iter().map(file).collect());
        hex(&Sha256::digest(bytes))
    }

    /// A gzipped tar with no owners and no times in it.
    pub fn archive(&self) -> Result<Vec<u8>, Diagnostic> {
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
        if bytes.len() > MAX_ARCHIVE {
            return Err(too_large(self.files.iter().map(|(path, content, _)| (path, content.len() as u64))));
        }
        Ok(bytes)
    }
}

fn choose(
    root: &Path,
    code: &Code,
    results: Vec<PathBuf>,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<(PathBuf, std::fs::Metadata)>, Diagnostic> {
    let include: Vec<Pattern> = code.include.iter().map(Pattern::new).try_collect()?;
    let exclude: Vec<Pattern> = code.exclude.iter().map(Pattern::new).try_collect()?;
    let credentials = Pattern::compile(CREDENTIALS).map_err(|error| Diagnostic::error(error.to_string()))?;
    let (wanted, unwanted, base) = (include.clone(), exclude, root.to_owned());
    let mut walk = ignore::WalkBuilder::new(root);
    // Ignore files above the root count only as far up as git itself would look.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    walk.require_git(in_repository).parents(in_repository);
    walk.hidden(false).ignore(false).sort_by_file_path(Path::cmp).filter_entry(move |entry| {
        let path = entry.path().strip_prefix(&base).unwrap_or(entry.path());
        let may_be_wanted = wanted.is_empty() || wanted.iter().any(|pattern| pattern.may_reach(path));
        entry.file_name() != ".git"
            && !results.iter().any(|folder| folder == entry.path())
            && may_be_wanted
            && !unwanted.iter().any(|pattern| pattern.covers(path))
    });

    let (mut chosen, mut left_out) = (Vec::new(), Vec::new());
    for entry in walk.build() {
        let entry = entry.map_err(|error| {
            Diagnostic::error(format!("cannot take the snapshot: {error}")).hint("add it to `code.exclude`")
        })?;
        let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
        if entry.file_type().is_some_and(|kind| kind.is_dir())
            || !(include.is_empty() || include.iter().any(|pattern| pattern.covers(path)))
        {
            continue;
        }
        let real = entry.path().canonicalize().ok();
        let inside = real.as_deref().and_then(|real| real.strip_prefix(root).ok());
        let why = match (inside, entry.path().metadata()) {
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

#[derive(Clone)]
struct Pattern {
    glob: GlobMatcher,
    /// The folders before its first wildcard.
    stem: PathBuf,
}

impl Pattern {
    fn new(written: &At<String>) -> Result<Self, Diagnostic> {
        let refuse = |message: String| Diagnostic::error(message).at(&written.span);
        if written.starts_with('/') || written.split('/').any(|part| part == "..") {
            return Err(refuse("a glob cannot leave the project root".to_owned()).hint("move `code.root` up instead"));
        }
        let pattern = written.trim_start_matches("./").trim_end_matches('/');
        Self::compile(if ["", "."].contains(&pattern) { "**" } else { pattern })
            .map_err(|error| refuse(error.to_string()).hint("write a glob such as src/**/*.py"))
    }

    fn compile(pattern: &str) -> Result<Self, globset::Error> {
        let stem = pattern.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect();
        Ok(Self { glob: GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher(), stem })
    }

    /// Whether it names this path or a folder around it.
    fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|path| !path.as_os_str().is_empty() && self.glob.is_match(path))
    }

    fn may_reach(&self, path: &Path) -> bool {
        self.stem.starts_with(path) || path.starts_with(&self.stem)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot put `{}` in the snapshot: {error}", path.display()))
        .hint("add it to `code.exclude`")
}

fn too_large<'a>(files: impl Iterator<Item = (&'a PathBuf, u64)>) -> Diagnostic {
    let largest = files
        .k_largest_by_key(5, |(_, size)| *size)
        .map(|(path, size)| format!("{} has {} bytes", path.display(), grouped(size.into())));
    let error = Diagnostic::error(format!(
        "the snapshot is too large: compressed, it may take {} bytes",
        grouped(MAX_ARCHIVE as u128)
    ));
    largest.fold(error, Diagnostic::hint).hint("narrow `code.include`, or put the code in the image")
}
