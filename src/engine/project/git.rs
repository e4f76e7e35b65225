//! What git knows of the project: its commit, its changes, and the remote from which containers can get it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use itertools::Itertools;

use crate::model::error::{Diagnostic, Diagnostics, Result, count};
use crate::model::run::{Fetch, Git};
use crate::model::value::text::shell_words;
use crate::model::value::url::Url;
use crate::planner::spec::Code;

const MAX_NAMED: usize = 10;
/// How long a remote may take to list its branches and tags.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Repository {
    folder: PathBuf,
    pub head: Git,
}

impl Repository {
    /// Returns `None` without git, a repository or a commit.
    pub fn around(folder: &Path) -> Option<Self> {
        let text = ask(folder, &["rev-parse", "HEAD", "--abbrev-ref", "HEAD"])?;
        let (commit, branch) = text.split_once('\n')?;
        Some(Self { folder: folder.to_owned(), head: Git { commit: commit.to_owned(), branch: branch.to_owned() } })
    }

    /// Does the same as `around`, but fails if there is no repository.
    pub fn needed(folder: &Path, code: &Code) -> Result<Self, Diagnostic> {
        Self::around(folder).ok_or_else(|| {
            let (lack, remedy) = match () {
                () if ask(Path::new("."), &["--version"]).is_none() => ("git is not installed", "install it"),
                () if ask(folder, &["rev-parse", "--git-dir"]).is_some() => {
                    ("the repository has no commit yet", "commit and push")
                }
                () => ("the project is in no git repository", "see what `git status` says there"),
            };
            Diagnostic::error(format!("the code cannot come from git: {lack}"))
                .at(code.span.as_ref())
                .hint(format!("{remedy}, or send the files with from = \"snapshot\""))
        })
    }

    fn ask(&self, args: &[&str]) -> Option<String> {
        ask(&self.folder, args)
    }

    /// Returns `None` for a shallow clone, whose history begins later than its project's.
    pub fn first_commit(&self) -> Option<String> {
        self.ask(&["rev-parse", "--is-shallow-repository"]).filter(|is_shallow| is_shallow == "false")?;
        self.ask(&["rev-list", "--first-parent", "--max-parents=0", "HEAD"])
    }

    /// Returns the remotes, with the branch's own first and then `origin`.
    fn remotes(&self) -> Vec<String> {
        let own = self.ask(&["config", &format!("branch.{}.remote", self.head.branch)]);
        let all = self.ask(&["remote"]).unwrap_or_default();
        all.lines().map(str::to_owned).sorted_by_key(|name| (Some(name) != own.as_ref(), name != "origin")).collect()
    }

    /// Returns whether the commit was on that remote when this machine last heard from it.
    fn was_seen_on(&self, remote: &str) -> bool {
        let branches = format!("refs/remotes/{remote}/");
        self.ask(&["for-each-ref", "--count=1", "--contains", &self.head.commit, &branches])
            .is_some_and(|found| !found.is_empty())
    }

    /// Asks the remote itself, since a pushed tag and a shallow clone leave no trace of it here.
    fn is_a_tip_of(&self, remote: &str) -> bool {
        let mut git = git(&self.folder);
        git.args(["ls-remote", "--", remote]).env("GIT_TERMINAL_PROMPT", "0").stdout(Stdio::piped());
        let Ok(mut child) = git.spawn() else { return false };
        let ((sender, listed), stdout) = (mpsc::channel(), child.stdout.take());
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            _ = stdout.map(|mut stdout| stdout.read_to_end(&mut bytes));
            sender.send(bytes)
        });
        let tips = listed.recv_timeout(PATIENCE).unwrap_or_default();
        _ = (child.kill(), child.wait());
        String::from_utf8_lossy(&tips).lines().any(|line| line.starts_with(&self.head.commit))
    }

    fn remote_with_head(&self, remotes: &[String]) -> Option<String> {
        let seen = remotes.iter().find(|remote| self.was_seen_on(remote));
        seen.or_else(|| remotes.iter().find(|remote| self.is_a_tip_of(remote))).cloned()
    }

    /// Returns where containers will most likely get the commit. No remote is asked.
    pub fn likely_source(&self, code: &Code, diagnostics: &mut Diagnostics) -> Result<Fetch, Diagnostic> {
        let remotes = self.remotes();
        let remote = remotes.iter().find(|remote| remotes.len() > 1 && self.was_seen_on(remote)).or(remotes.first());
        self.source(remote.map(String::as_str), code, diagnostics)
    }

    /// Returns where containers can get the commit. The error says which push is missing.
    pub fn pushed_source(&self, code: &Code, diagnostics: &mut Diagnostics) -> Result<Fetch, Diagnostic> {
        let remotes = self.remotes();
        let Some(remote) = self.remote_with_head(if remotes.is_empty() { code.url.as_slice() } else { &remotes })
        else {
            let remote = remotes.first().or(code.url.as_ref()).map_or("origin", String::as_str);
            let what = self.head.named_branch().unwrap_or("HEAD:refs/heads/NAME");
            return Err(Diagnostic::error(format!("the commit {} is on no remote", self.head.short_commit()))
                .hint(format!("`{}` puts it there", shell_words(["git", "push", remote, what])))
                .hint("if it is there already, `git fetch` first; or add --set code.from=snapshot"));
        };
        self.warn_of_unpushed_submodules(diagnostics);
        // `likely_source` has given the notices.
        self.source(Some(&remote), code, &mut Diagnostics::default())
    }

    /// This is only a warning, since a submodule's commit may have been fetched by its hash, with no branch around it.
    fn warn_of_unpushed_submodules(&self, diagnostics: &mut Diagnostics) {
        let folders = self.ask(&["submodule", "--quiet", "foreach", "--recursive", "pwd"]).unwrap_or_default();
        for module in folders.lines().filter_map(|folder| Self::around(Path::new(folder))) {
            if module.remote_with_head(&module.remotes()).is_none() {
                let (commit, folder) = (module.head.short_commit(), module.folder.display());
                let warning = format!("the commit {commit} of the submodule {folder} seems to be on no remote");
                diagnostics.push(Diagnostic::warning(warning).hint("push it, or the runs will fail"));
            }
        }
    }

    fn source(&self, remote: Option<&str>, code: &Code, diagnostics: &mut Diagnostics) -> Result<Fetch, Diagnostic> {
        let url = match &code.url {
            Some(url) => url.clone(),
            None => {
                let written = remote.and_then(|remote| self.ask(&["remote", "get-url", "--", remote]));
                public_url(&written.unwrap_or_default(), code, diagnostics)?
            }
        };
        if let Some(credential) = code.credential.as_ref().filter(|_| !url.starts_with("https://")) {
            let warning = match url.starts_with("http://") {
                true => format!("the credential goes to {url} unencrypted"),
                false => format!("the credential serves https, and so not {url}"),
            };
            diagnostics.push(Diagnostic::warning(warning).at(&credential.span).hint("set `code.url` to an https URL"));
        }
        let folder = self.ask(&["rev-parse", "--show-prefix"]).unwrap_or_default();
        Ok(Fetch::Git { url, folder: folder.trim_end_matches('/').to_owned() })
    }

    /// Returns the paths that differ from the commit, untracked ones too. This runs the filters that the repository's
    /// config names, so it is no part of `plan`.
    pub fn changes(&self) -> Result<Vec<String>, Diagnostic> {
        let flags = ["--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none"];
        let output = git(&self.folder).arg("status").args(flags).output().ok().filter(|output| output.status.success());
        let output = output.ok_or_else(|| {
            Diagnostic::error(format!("`git status` fails in {}", self.folder.display()))
                .hint("run it there to see why")
        })?;
        let entries = String::from_utf8_lossy(&output.stdout);
        Ok(entries.split('\0').filter_map(|entry| entry.get(3..)).map(str::to_owned).collect())
    }
}

/// Returns the full path of each file in the index of the work tree at `top`.
pub(super) fn tracked_files(top: &Path) -> BTreeSet<PathBuf> {
    if !top.join(".git").exists() {
        return BTreeSet::new();
    }
    let listed = ask(top, &["ls-files", "-z"]).unwrap_or_default();
    listed.split_terminator('\0').map(|file| top.join(file)).collect()
}

/// Returns the user's own ignore file, which the repository's config or an included one may name too.
pub(super) fn users_ignore_file(top: &Path) -> Option<PathBuf> {
    let named = if top.join(".git").exists() { ask(top, &["config", "--path", "core.excludesFile"]) } else { None };
    named.map(|file| top.join(file)).or_else(ignore::gitignore::gitconfig_excludes_path)
}

/// Returns the path of `info/exclude`. A linked work tree or a submodule keeps it outside its own `.git`.
pub(super) fn exclude_file(top: &Path) -> PathBuf {
    let elsewhere =
        if top.join(".git").is_file() { ask(top, &["rev-parse", "--git-path", "info/exclude"]) } else { None };
    top.join(elsewhere.as_deref().unwrap_or(".git/info/exclude"))
}

pub fn uncommitted(level: fn(String) -> Diagnostic, changes: &[String]) -> Diagnostic {
    let more = changes.len().checked_sub(MAX_NAMED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    level(format!(
        "containers get the commit, without the changes to {}: {}",
        count(changes.len(), "file"),
        changes.iter().take(MAX_NAMED).chain(&more).join(", ")
    ))
}

/// Returns a remote's URL as containers can use it: they have none of the user's keys, and must not get the user's
/// login.
pub(super) fn public_url(written: &str, code: &Code, diagnostics: &mut Diagnostics) -> Result<String, Diagnostic> {
    let refuse = |why: &str| Diagnostic::error(why).at(code.span.as_ref());
    if written.is_empty() {
        return Err(refuse("the repository has no remote").hint("add one and push, or set from = \"snapshot\""));
    }
    // `helper::address` is for a program of this machine.
    let is_for_a_helper = written.split(['/', '[']).next().is_some_and(|start| start.contains("::"));
    let url = Url::parse(written).filter(|_| !is_for_a_helper).ok_or_else(|| {
        refuse("the remote is not a URL that containers can reach")
            .hint("set `code.url` to where they find it, or from = \"snapshot\"")
    })?;
    let public = url.public();
    if (url.is_ssh() || url.has_credential()) && code.credential.is_none() {
        let notice = Diagnostic::notice(format!("containers fetch from {public}, without your login"));
        diagnostics.push(notice.hint("a private repository needs `code.credential`; `code.url` chooses another URL"));
    }
    Ok(public)
}

pub(super) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder).args(["-c", "core.fsmonitor=false"]).env("GIT_OPTIONAL_LOCKS", "0");
    // A remote's URL, with its login, may be in what git says.
    git.stdin(Stdio::null()).stderr(Stdio::null());
    git
}

/// Runs a git command that only reads. With no protocol allowed, not even a partial clone that lacks an object can make
/// git start a program of its config, so a stranger's repository is safe.
pub(super) fn ask(folder: &Path, args: &[&str]) -> Option<String> {
    tracing::trace!(command = args.first(), "asking git");
    let output = git(folder).env("GIT_ALLOW_PROTOCOL", "").args(args).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}
