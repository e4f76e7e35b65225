//! What an image is built from. Its digest is known only afterwards, so this says which finished runs are stale.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::dockerignore::Ignored;
use super::files::{files, start_of};
use crate::model::error::{Diagnostic, Result};
use crate::model::value::{Value, hex, write_canonical};
use crate::planner::spec::Build;

/// `plan` reads this much of each file. Of the rest, which is data rather than code, only the size counts.
const MAX_READ: u64 = 1 << 20;

pub(super) fn context(root: &Path, build: &Build) -> Result<PathBuf, Diagnostic> {
    let folder: PathBuf = root.join(&build.context).components().collect();
    if folder.is_dir() {
        return Ok(folder);
    }
    Err(Diagnostic::error(format!("there is no folder `{}` in {}", build.context, root.display()))
        .at(&build.span)
        .hint("`build.context` is relative to the project root"))
}

pub(super) fn dockerfile(root: &Path, build: &Build) -> Result<PathBuf, Diagnostic> {
    let context = context(root, build)?;
    let usual = || ["Dockerfile", "Containerfile"].map(|name| context.join(name)).to_vec();
    let files = build.dockerfile.as_ref().map_or_else(usual, |file| vec![root.join(&file.value)]);
    files.iter().find(|file| file.is_file()).cloned().ok_or_else(|| {
        Diagnostic::error(format!("there is no {} to build", files[0].display()))
            .at(build.dockerfile.as_ref().map_or(&build.span, |file| &file.span))
            .hint("name it in `build.dockerfile`, relative to the project root")
    })
}

pub struct BuildInputs<'a> {
    root: &'a Path,
    build: &'a Build,
    context: PathBuf,
    /// `None` if a script builds.
    dockerfile: Option<PathBuf>,
    ignored: Ignored,
}

impl<'a> BuildInputs<'a> {
    pub fn find(root: &'a Path, build: &'a Build) -> Result<Self, Diagnostic> {
        let context = context(root, build)?;
        let dockerfile = if build.script.is_some() { None } else { Some(dockerfile(root, build)?) };
        let ignored = Ignored::read(&context, dockerfile.as_deref());
        Ok(Self { root, build, context, dockerfile, ignored })
    }

    /// Refuses to hand a secret to the engine, since a `COPY . .` would put it in the image for all who can pull it.
    pub fn refuse_secrets(&self, secrets: impl Iterator<Item = PathBuf>) -> Option<Diagnostic> {
        let context = self.context.canonicalize().ok()?;
        let (mut exposed, mut ignore_file) = (Vec::new(), None);
        for secret in secrets {
            let Ok(path) = secret.strip_prefix(&context) else { continue };
            if let Some(file) = self.ignored.let_through_by(path, false) {
                exposed.push(format!("`{}`", path.display()));
                ignore_file.get_or_insert(file);
            }
        }
        let ignore_file = ignore_file?;
        // A script may build from somewhere else altogether.
        let level = if self.build.script.is_some() { Diagnostic::warning } else { Diagnostic::error };
        let exposed = exposed.iter().unique().join(", ");
        let found = level(format!("the build's context has a secret, which may end up in the image: {exposed}"));
        let remedy =
            format!("move it out of {}, or add it as the last line of {}", context.display(), ignore_file.display());
        Some(found.at(&self.build.span).hint(remedy))
    }

    /// Returns a hash of the settings, the Dockerfile, and the files of the context that no ignore file hides.
    pub fn fingerprint(&self, left_out: &[PathBuf]) -> String {
        let Self { root, build, context, dockerfile, ignored } = self;
        let is_wanted = |path: &Path, is_folder| {
            !left_out.contains(&context.join(path)) && ignored.let_through_by(path, is_folder).is_some()
        };
        let found = files(context, &is_wanted).into_iter().flatten().map(|file| context.join(file));
        // The engine reads through a link to the Dockerfile, and copies any other as a link.
        let dockerfile = dockerfile.iter().map(|file| file.canonicalize().unwrap_or_else(|_| file.clone()));
        let optional = |text: &Option<String>| text.as_deref().map_or(Value::Null, Value::from);
        let args = build.args.iter().flat_map(|(name, value)| [name, value]).map(|text| Value::from(text.as_str()));
        let settings = [&build.stage, &build.platform, &build.script].map(optional).into_iter().chain([args.collect()]);
        let mut bytes = Vec::new();
        write_canonical(
            &mut bytes,
            &settings.chain(dockerfile.chain(found).map(|file| describe(root, &file))).collect(),
        );
        hex(&Sha256::digest(bytes))
    }
}

fn describe(root: &Path, file: &Path) -> Value {
    let metadata = file.symlink_metadata().ok().filter(fs::Metadata::is_file);
    // What cannot be read is for the engine to complain of.
    let content = match fs::read_link(file) {
        Ok(link) => link.into_os_string().into_encoded_bytes(),
        Err(_) => start_of(file, MAX_READ),
    };
    let (size, mode) = metadata.map_or((0, 0), |metadata| (metadata.len(), metadata.permissions().mode()));
    Value::from_iter([
        (*file.strip_prefix(root).unwrap_or(file).to_string_lossy()).into(),
        hex(&Sha256::digest(content)).into(),
        Value::Int(size as i64),
        Value::Bool(mode & 0o100 != 0),
    ])
}
