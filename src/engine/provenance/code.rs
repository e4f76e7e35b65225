//! Finds a launch's code again: its snapshot, or the commit that is known to be what it ran.

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::launched::{Launched, load_recipe};
use crate::engine::ledger::Ledger;
use crate::engine::project::{Cache, Snapshot};
use crate::model::error::{Diagnostic, ErrorKind, Result, grouped};
use crate::model::run::Fetch;
use crate::model::value::hex;
use crate::planner::spec::Code;

impl Launched<'_> {
    pub(super) fn snapshot_sha256(&self) -> Option<String> {
        let in_ledger =
            || self.site.engine.read_ledger(|ledger| ledger.snapshot_of(&self.site.destination, self.header()));
        self.header().snapshot_sha256().map(str::to_owned).or_else(in_ledger)
    }

    /// Returns the commit, if its files are those that the runs had, or that their image was built from.
    pub(super) fn exact_commit(&self) -> Option<&str> {
        let (header, origin) = (self.header(), &self.header().origin);
        let used_the_work_tree = header.project.is_some() || origin.built.is_some();
        let is_exact =
            matches!(origin.fetch, Some(Fetch::Git { .. })) || (used_the_work_tree && origin.dirty == Some(false));
        header.git.as_ref().filter(|_| is_exact).map(|git| git.commit.as_str())
    }

    /// Returns the first copy that has this hash, and where it was.
    pub(super) fn fetch_snapshot(&self, sha256: &str) -> Result<(Snapshot, String)> {
        let (site, header) = (&self.site, self.header());
        type Fetcher<'f> = Box<dyn Fn() -> Result<Option<Vec<u8>>> + 'f>;
        let mut places: Vec<(String, Fetcher<'_>)> =
            vec![("the ledger".to_owned(), Box::new(|| Ok(site.engine.read_ledger(|ledger| ledger.snapshot(sha256)))))];
        if header.snapshot.is_some() && site.has(header) {
            places.push((site.destination.to_string(), Box::new(|| site.connection.target.snapshot(header))));
        }
        for cache in self.caches(sha256) {
            places.push((format!("the cache at {}", cache.url), Box::new(move || Ok(cache.get(sha256)?))));
        }

        let mut error =
            Diagnostic::error(format!("the snapshot of `{}` cannot be had", header.id)).kind(ErrorKind::NotFound);
        for (place, fetch) in places {
            error = error.hint(match fetch() {
                Ok(Some(bytes)) if hex(&Sha256::digest(&bytes)) == sha256 => {
                    return Ok((Snapshot::from_archive(&bytes)?, place));
                }
                Ok(Some(_)) => format!("what {place} has does not match its checksum"),
                Ok(None) => format!("{place} does not have it"),
                Err(failure) => failure.diagnostics.first().map(|cause| cause.message.clone()).unwrap_or_default(),
            });
        }
        let limit = grouped(Ledger::MAX_SNAPSHOT_BYTES as u128);
        let kept =
            format!("after `delete`, only the machine that launched it has it, and only if it had up to {limit} bytes");
        Err(error.hint(kept).maybe_hint(self.hint_at_commit()).into())
    }

    fn caches(&self, sha256: &str) -> Vec<Cache> {
        let Some(Fetch::Cache { urls, .. }) = &self.header().origin.fetch else { return Vec::new() };
        // The hash becomes a part of a URL.
        if !sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Vec::new();
        }
        let loaded = self.site.any_recipe(self.header()).ok().flatten().and_then(|recipe| load_recipe(&recipe).ok());
        let settings = loaded.map(|loaded| Code::peek(&loaded.root).cache).unwrap_or_default();
        urls.iter().filter_map(|url| Cache::new(&settings, url).ok()).unique_by(|cache| cache.url.clone()).collect()
    }

    pub(super) fn hint_at_commit(&self) -> Option<String> {
        let changes = match self.header().origin.dirty {
            Some(true) => ", with uncommitted changes",
            Some(false) => ", with no changes",
            None => "",
        };
        Some(format!("the work tree was at the commit {}{changes}", self.header().git.as_ref()?.short_commit()))
    }
}
