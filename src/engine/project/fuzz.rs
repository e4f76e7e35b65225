//! This folder's parsers, for `src/fuzz.rs`.

use std::path::Path;

use super::pattern::Pattern;
use super::{build, dockerignore, files, git, secrets};
use crate::model::error::Diagnostics;
use crate::model::value::url::Url;
use crate::planner::spec::Code;

/// Parses a git remote, or a cache's address. What containers get of it has no login.
pub fn url(text: &str, diagnostics: &mut Diagnostics) {
    let public = git::public_url(text, &Code::default(), diagnostics);
    if let Some((written, public)) = Url::parse(text).zip(diagnostics.keep(public)) {
        assert!(public.starts_with(written.origin().trim_end_matches('/')), "{public}");
        assert!(!written.host.contains('@'), "{public}");
    }
}

pub fn secret(text: &str) {
    let password = secrets::netrc_password(text, "example.com");
    if !text.contains('\r') {
        assert_eq!(password, secrets::netrc_password(&text.replace('\n', "\r\n"), "example.com"));
    }
    assert!(text.contains(&secrets::without_trailing_blanks(text.to_owned())));
}

/// Parses a `.gitignore`, a `.dockerignore`, and a glob of `code.include`.
pub fn ignore(text: &str) {
    let (git, engine) = (files::parse_gitignore(Path::new("/top"), text), dockerignore::DockerRules::parse(text));
    let glob = Pattern::compile(text).ok();
    for (path, is_folder) in [("src", true), ("src/é.py", false), ("data/a b/.env", false)] {
        let path = Path::new(path);
        _ = git.matched(Path::new("/top").join(path), is_folder);
        engine.cover(path, is_folder);
        _ = glob.as_ref().map(|glob| (glob.covers(path), glob.may_reach(path)));
    }
}

/// Parses what a build prints.
pub fn digest(text: &str) {
    assert!(build::find_digest(text).is_none_or(|digest| digest.len() == 71 && text.contains(&digest)));
}
