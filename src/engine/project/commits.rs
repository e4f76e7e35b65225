//! Reads the files of an earlier commit, and checks one out into a folder of its own.

use std::path::{Path, PathBuf};

use super::code_files::CodeFiles;
use super::files::COPY_MARK;
use super::git::{ask, git};
use crate::model::error::Diagnostic;

/// Git runs no program that a URL names under these.
const PROTOCOLS: &str = "https:http:ssh:git:file";

/// A launch's commit goes on git's command line, and anyone who can edit the launch may have written it.
fn is_hash(commit: &str) -> bool {
    matches!(commit.len(), 40 | 64) && commit.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A commit that a repository on this machine has.
pub struct LocalCommit {
    work_tree: PathBuf,
    hash: String,
}

impl LocalCommit {
    /// Looks in the repositories around `folders`.
    pub fn find(hash: &str, folders: &[PathBuf]) -> Option<Self> {
        let has_it = |folder: &&PathBuf| ask(folder, &["cat-file", "-e", &format!("{hash}^{{commit}}")]).is_some();
        let folder = folders.iter().filter(|_| is_hash(hash)).find(has_it)?;
        Some(Self { work_tree: ask(folder, &["rev-parse", "--show-toplevel"])?.into(), hash: hash.to_owned() })
    }

    /// Each file has git's own hash, so the list can be compared only with another commit's.
    pub fn files(&self) -> Option<CodeFiles> {
        let file = |entry: &str| {
            let (about, path) = entry.split_once('\t')?;
            Some((path.into(), (about.rsplit(' ').next()?.to_owned(), about.starts_with("100755"))))
        };
        let listed = ask(&self.work_tree, &["ls-tree", "-r", "-z", &self.hash])?;
        listed.split_terminator('\0').map(file).collect::<Option<_>>().map(CodeFiles)
    }

    pub fn content(&self, path: &Path) -> Option<Vec<u8>> {
        let (mut git, object) = (git(&self.work_tree), format!("{}:{}", self.hash, path.to_str()?));
        let output = git.env("GIT_ALLOW_PROTOCOL", "").args(["cat-file", "blob", &object]).output().ok()?;
        output.status.success().then_some(output.stdout)
    }
}

pub struct CheckedOut {
    /// The repository or the URL that had the commit.
    pub source: String,
    pub lacks_submodules: bool,
}

/// Makes the empty `folder` a repository at this commit. It comes from this machine if it can, and else from `url`.
pub fn check_out(
    commit: &str,
    local: Option<&LocalCommit>,
    url: Option<&str>,
    folder: &Path,
) -> Result<CheckedOut, Diagnostic> {
    let run = |args: &[&str]| {
        let mut git = git(folder);
        // These would lead git to another repository than the new one.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        git.env("GIT_ALLOW_PROTOCOL", PROTOCOLS).args(args).output().is_ok_and(|output| output.status.success())
    };
    if !is_hash(commit) {
        return Err(Diagnostic::error("the launch's commit is not a hash"));
    }
    if !run(&["init", "--quiet"]) {
        return Err(Diagnostic::error("`git init` fails").hint("install git"));
    }
    let has_fetched = |source: &&str| {
        // An old server gives only its branches and tags.
        let all = ["fetch", "--quiet", "--tags", "--", source, "+refs/heads/*:refs/remotes/origin/*"];
        (run(&["fetch", "--quiet", "--depth=1", "--", source, commit]) || run(&all))
            && run(&["checkout", "--quiet", "--detach", commit])
    };
    let mut sources = local.and_then(|local| local.work_tree.to_str()).into_iter().chain(url);
    let Some(source) = sources.find(has_fetched) else {
        let tried =
            url.map(|url| format!("git cannot fetch it from {url} either; it may need a login, or have lost it"));
        return Err(Diagnostic::error(format!("no repository here has the commit {commit}"))
            .maybe_hint(tried)
            .hint("run this in a clone that has the commit"));
    };
    // The mark that the folder gets must not count as an uncommitted change.
    let info = folder.join(".git/info");
    _ = std::fs::create_dir_all(&info).and_then(|()| std::fs::write(info.join("exclude"), COPY_MARK));
    // A submodule's URL may be relative to this one.
    run(&["remote", "add", "--", "origin", url.unwrap_or(source)]);
    let lacks_submodules =
        folder.join(".gitmodules").exists() && !run(&["submodule", "--quiet", "update", "--init", "--recursive"]);
    Ok(CheckedOut { source: source.to_owned(), lacks_submodules })
}
