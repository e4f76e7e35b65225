//! Which code a launch ran, for reading and as JSON.

use serde_json::{Value, json};

use crate::model::run::{Fetch, Git, Header};

fn remote(header: &Header) -> Option<&str> {
    match &header.origin.fetch {
        Some(Fetch::Git { url, .. }) => Some(url),
        _ => None,
    }
}

pub fn lines(header: &Header) -> Vec<String> {
    let origin = &header.origin;
    let commit = header.git.as_ref().map(|git| {
        let branch = git.named_branch().map(|branch| format!(" on {branch}")).unwrap_or_default();
        let changes = match (origin.dirty, remote(header)) {
            (Some(true), Some(_)) => ", checked out without the uncommitted changes (--allow-dirty)",
            (_, Some(_)) => ", checked out",
            (Some(true), None) => ", with uncommitted changes",
            (_, None) => "",
        };
        format!("commit {}{branch}{changes}", git.short_commit())
    });
    let snapshot = header.snapshot_sha256().map(|sha256| format!("snapshot {sha256}"));
    let image = origin.built.as_ref().map(|built| format!("image {}", built.pinned));
    [commit, snapshot, image].into_iter().flatten().collect()
}

pub fn json(header: &Header) -> Value {
    let (git, origin) = (header.git.as_ref(), &header.origin);
    let from = match (&header.project, remote(header), header.snapshot_sha256()) {
        (Some(_), _, _) => "local",
        (None, Some(_), _) => "git",
        (None, None, Some(_)) => "snapshot",
        (None, None, None) => "image",
    };
    json!({
        "from": from,
        "commit": git.map(|git| &git.commit),
        "branch": git.and_then(Git::named_branch),
        "dirty": origin.dirty,
        "allow_dirty": origin.allow_dirty,
        "url": remote(header),
        "snapshot": header.snapshot_sha256(),
        "built_image": origin.built.as_ref().map(|built| &built.pinned),
    })
}
