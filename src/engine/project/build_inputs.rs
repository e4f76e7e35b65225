//! What an image is built from. Its digest is known only afterwards, so this says which finished runs are stale.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::dockerignore::Ignored;
use super::files::{files, start_of};
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{Value, hex, write_canonical};
use crate::planner::spec::Build;

/// `plan` reads this much of each file. Of the rest, which is data rather than code, only the size counts.
const MAX_READ: u64 = 1 << 20;

pub(super) fn context(root: &Path, build: &Build) -> Result<PathBuf, Diagnostic> {
    Some(root.join(&build.context).components().collect::<PathBuf>()).filter(|folder| folder.is_dir()).ok_or_else(
        || {
            Diagnostic::error(format!("there is no folder `{}` in {}", build.context, root.display()))
                .at(&build.span)
                .hint("`build.context` is relative to the project root")
        },
    )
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

/// Refuses to hand one of `secrets` to the engine, since a `COPY . .` would put it in the image for all who can pull it.
pub fn check_build_context(
    root: &Path,
    build: &Build,
    secrets: impl Iterator<Item = PathBuf>,
    diagnostics: &mut Diagnostics,
) {
    // `build_fingerprint` says what is missing.
    let Some(context) = context(root, build).ok().and_then(|context| context.canonicalize().ok()) else { return };
    let ignored = Ignored::read(&context, dockerfile(root, build).ok().as_deref());
    let (mut inside, mut rules_file) = (Vec::new(), None);
    for secret in secrets {
        let Ok(path) = secret.strip_prefix(&context) else { continue };
        if let Some(file) = ignored.let_through_by(path, false) {
            inside.push(format!("`{}`", path.display()));
            rules_file.get_or_insert(file);
        }
    }
    let Some(rules_file) = rules_file else { return };
    // A script may build from somewhere else altogether.
    let level = if build.script.is_some() { Diagnostic::warning } else { Diagnostic::error };
    let said = level(format!(
        "the build's context has a secret, which may end up in the image: {}",
        inside.iter().unique().join(", ")
    ));
    let remedy =
        format!("move it out of {}, or add it as the last line of {}", context.display(), rules_file.display());
    diagnostics.push(said.at(&build.span).hint(remedy));
}

/// A hash of the settings, the Dockerfile, and the files of the context that neither git nor the engine ignores.
pub fn build_fingerprint(root: &Path, build: &Build, left_out: &[PathBuf]) -> Result<String, Diagnostic> {
    let context = context(root, build)?;
    let dockerfile = build.script.is_none().then(|| dockerfile(root, build)).transpose()?;
    let rules = Ignored::read(&context, dockerfile.as_deref());
    let is_wanted = |path: &Path, is_folder| {
        !left_out.contains(&context.join(path)) && rules.let_through_by(path, is_folder).is_some()
    };
    let found = files(&context, &is_wanted).into_iter().flatten().map(|file| context.join(file));
    // The engine reads through a link to the Dockerfile, and copies any other as a link.
    let dockerfile = dockerfile.map(|file| file.canonicalize().unwrap_or(file));
    let files = dockerfile.into_iter().chain(found);
    let optional = |text: &Option<String>| text.as_deref().map_or(Value::Null, Value::from);
    let args = build.args.iter().flat_map(|(name, value)| [name, value]).map(|text| Value::from(text.as_str()));
    let settings = [&build.stage, &build.platform, &build.script].map(optional).into_iter().chain([args.collect()]);
    let mut bytes = Vec::new();
    write_canonical(&mut bytes, &settings.chain(files.map(|file| describe(root, &file))).collect());
    Ok(hex(&Sha256::digest(bytes)))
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
