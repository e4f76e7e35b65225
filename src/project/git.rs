//! The commit and branch that templates can use.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::run::Git;

/// `None` without git, a repository or a commit. `rev-parse` runs no hook, so a stranger's repository is safe.
pub fn git_facts(folder: &Path) -> Option<Git> {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder).args(["rev-parse", "HEAD", "--abbrev-ref", "HEAD"]);
    let output = git.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    let text = String::from_utf8_lossy(&output.stdout);
    let (commit, branch) = text.trim_end().split_once('\n')?;
    Some(Git { commit: commit.to_owned(), branch: branch.to_owned() })
}
