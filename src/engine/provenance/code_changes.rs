//! How the code of two launches differs, or that of a launch and the project as it is now.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use super::launched::Launched;
use crate::engine::project::{CodeFiles, LocalCommit, Snapshot};
use crate::engine::sweep::{Sweep, has_its_own_files};
use crate::planner::spec::CodeSource;

/// Further files, and larger ones, are only named.
const MOST_PATCHES: usize = 200;
const LARGEST_PATCHED: usize = 1_000_000;

#[derive(Default)]
pub struct CodeChanges {
    /// It is `None` if that cannot be told.
    pub is_same: Option<bool>,
    pub files: Vec<FileChange>,
    /// What the files do not tell.
    pub remarks: Vec<String>,
}

pub struct FileChange {
    pub path: PathBuf,
    pub status: FileStatus,
    /// A unified diff, if both texts can be had.
    pub patch: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileStatus {
    Added,
    Removed,
    Changed,
}

/// All that is known of one side's code. A launch often has several of these, and may have none.
#[derive(Default)]
pub(super) struct KnownCode {
    /// The version of `Header::code`, if that is all there is to know.
    version: Option<String>,
    built_image: Option<String>,
    /// The files that the version is a hash of. Unlike a snapshot's, they are without sweep files.
    counted: Option<CodeFiles>,
    snapshot: Option<Snapshot>,
    commit: Option<LocalCommit>,
    /// Where the files are, if they are the project's as it is now.
    folder: Option<PathBuf>,
    /// What can be said of it where its files cannot be compared.
    words: String,
    is_only_the_images: bool,
}

impl KnownCode {
    /// `other_version` saves fetching a snapshot that has the same files.
    pub(super) fn of_launch(launched: &Launched<'_>, other_version: Option<&str>) -> Self {
        let (header, state_dir) = (launched.header(), &launched.site.engine.environment.state_dir);
        let own_part = header.code.as_deref().and_then(|version| version.split('+').next());
        let is_a_commit = header.git.as_ref().is_some_and(|git| Some(&*git.commit) == own_part);
        // Runs of this machine had the uncommitted changes too, of which a commit says nothing.
        let is_in_doubt = is_a_commit && launched.exact_commit().is_none();
        let sha256 = launched.snapshot_sha256();
        let is_needed = header.code.as_deref() != other_version;
        let words = match (&sha256, launched.exact_commit()) {
            (Some(sha256), _) => format!("the snapshot {sha256:.12}"),
            (None, Some(commit)) => format!("the commit {commit:.12}"),
            (None, None) if header.project.is_some() => "the project's files as they were then".to_owned(),
            (None, None) => "the image's code".to_owned(),
        };
        Self {
            version: header.code.clone().filter(|_| !is_in_doubt),
            built_image: header.origin.built.as_ref().map(|built| built.pinned.clone()),
            counted: own_part.and_then(|fingerprint| CodeFiles::remembered(fingerprint, state_dir)),
            snapshot: sha256.filter(|_| is_needed).and_then(|sha256| Some(launched.fetch_snapshot(&sha256).ok()?.0)),
            commit: launched.exact_commit().and_then(|commit| LocalCommit::find(commit, &launched.project_folders())),
            folder: None,
            words: format!("`{}` had {words}", header.id),
            is_only_the_images: header.code.is_none() && header.project.is_none(),
        }
    }

    pub(super) fn of_project(sweep: Sweep) -> Self {
        let (version, has_image) = (sweep.sources.version(), has_its_own_files(sweep.spec()));
        let git = sweep.spec().facts.git.as_ref().filter(|_| sweep.spec().code.source == CodeSource::Git);
        let words = match (git, &version) {
            (Some(git), _) => format!("the commit {}", git.short_commit()),
            (None, None) if has_image => "the image's code".to_owned(),
            (None, _) => "the project's files".to_owned(),
        };
        Self {
            commit: git.and_then(|git| LocalCommit::find(&git.commit, std::slice::from_ref(&sweep.project))),
            is_only_the_images: version.is_none() && has_image,
            version,
            built_image: None,
            counted: sweep.sources.files,
            snapshot: sweep.sources.snapshot,
            folder: Some(sweep.project),
            words: format!("the file has {words}"),
        }
    }

    /// Returns the file's content, if that can be had as the list of `files` knows it.
    fn content(&self, path: &Path, is_by_commit: bool) -> Option<Vec<u8>> {
        if is_by_commit {
            return self.commit.as_ref()?.content(path);
        }
        if let Some(snapshot) = &self.snapshot {
            return snapshot.content(path).map(<[u8]>::to_vec);
        }
        // A work tree with no changes had the commit's files. The hash tells whether the path means the same one there.
        let content = match &self.folder {
            Some(folder) => std::fs::read(folder.join(path)).ok()?,
            None => self.commit.as_ref()?.content(path)?,
        };
        let mut found = CodeFiles::default();
        found.add(path, &content, false);
        (found.0[path].0 == self.counted.as_ref()?.0.get(path)?.0).then_some(content)
    }
}

pub(super) fn code_changes(old: &KnownCode, new: &KnownCode) -> CodeChanges {
    let mut changes = CodeChanges::default();
    if let Some((old, new)) = old.built_image.as_ref().zip(new.built_image.as_ref()).filter(|(old, new)| old != new) {
        changes.remarks.push(format!("the built image was {old}, and then {new}"));
    }
    if old.is_only_the_images && new.is_only_the_images {
        changes.remarks.push("it is the image's, and a tag may have moved".to_owned());
        return changes;
    }
    if old.version.is_some() && old.version == new.version {
        return CodeChanges { is_same: Some(true), ..changes };
    }
    let both = |list: fn(&KnownCode) -> Option<CodeFiles>| Some((list(old)?, list(new)?));
    let by_content = both(|own| own.counted.clone()).or_else(|| both(|own| Some(own.snapshot.as_ref()?.code_files())));
    let is_by_commit = by_content.is_none();
    let Some((old_files, new_files)) = by_content.or_else(|| both(|own| own.commit.as_ref()?.files())) else {
        changes.remarks.push(format!("{}, and {}; this machine cannot compare their files", old.words, new.words));
        return changes;
    };
    for (position, path) in new_files.differing_from(&old_files).into_iter().sorted().enumerate() {
        let status = match (old_files.0.contains_key(&path), new_files.0.contains_key(&path)) {
            (false, _) => FileStatus::Added,
            (_, false) => FileStatus::Removed,
            _ => FileStatus::Changed,
        };
        let text = |side: &KnownCode, is_absent: bool| {
            let content = if is_absent { Vec::new() } else { side.content(&path, is_by_commit)? };
            String::from_utf8(content).ok().filter(|text| text.len() <= LARGEST_PATCHED && !text.contains('\0'))
        };
        let texts = || text(old, status == FileStatus::Added).zip(text(new, status == FileStatus::Removed));
        let texts = if position < MOST_PATCHES { texts() } else { None };
        let patch = texts.map(|(old, new)| unified(&old, &new)).filter(|patch| !patch.is_empty());
        if let (Some((_, was)), Some((_, is))) = (old_files.0.get(&path), new_files.0.get(&path))
            && was != is
        {
            changes.remarks.push(format!("{} is {} executable", path.display(), if *is { "now" } else { "no longer" }));
        }
        changes.files.push(FileChange { path, status, patch });
    }
    let build = |own: &KnownCode| Some(own.version.as_ref()?.split_once('+')?.1.to_owned());
    if build(old) != build(new) {
        changes.remarks.push("the files that the image is built from differ".to_owned());
    }
    CodeChanges { is_same: Some(changes.files.is_empty() && build(old) == build(new)), ..changes }
}

/// After the time limit the diff is still right, but longer than it need be.
fn unified(old: &str, new: &str) -> String {
    similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new).unified_diff().to_string()
}
