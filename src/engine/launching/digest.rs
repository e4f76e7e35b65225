//! A hash of all that a launch's first batch was made from. It tells whether a repeated `--launch-id` means the
//! same launch.

use sha2::{Digest, Sha256};

use crate::model::run::{Git, Member};
use crate::model::value::{Value, hex, write_canonical};
use crate::planner::plan::Batch;

/// What the digest covers.
pub struct Ingredients<'a> {
    pub recipe: &'a str,
    pub git: Option<&'a Git>,
    /// The SHA-256 of the code snapshot. Unlike the runs' environment hashes, it covers the sweep file too.
    pub snapshot: Option<&'a str>,
    pub members: &'a [Member],
}

impl<'a> Ingredients<'a> {
    pub fn of(batch: &'a Batch) -> Self {
        let snapshot = batch.header.snapshot_sha256();
        Self { recipe: &batch.recipe, git: batch.plan.spec.facts.git.as_ref(), snapshot, members: &batch.members }
    }

    pub fn digest(&self) -> String {
        let (commit, branch) = self.git.map(|git| (git.commit.as_str(), git.branch.as_str())).unzip();
        let texts =
            [Some(self.recipe), commit, branch, self.snapshot].map(|text| text.map_or(Value::Null, Value::from));
        let mut bytes = Vec::new();
        write_canonical(&mut bytes, &texts.into_iter().collect());
        self.with_members(Sha256::new_with_prefix(bytes))
    }

    /// Whether a stored digest, of either version, is of these ingredients.
    pub fn give(&self, stored: &str) -> bool {
        stored == self.digest() || stored == self.digest_of_version_1()
    }

    fn digest_of_version_1(&self) -> String {
        let git = self.git.map_or("None".to_owned(), |Git { commit, branch }| {
            format!(r#"Some(Git {{ commit: "{commit}", branch: "{}" }})"#, branch.replace('"', "\\\""))
        });
        self.with_members(Sha256::new_with_prefix([self.recipe, &git, self.snapshot.unwrap_or_default()].concat()))
    }

    fn with_members(&self, mut hasher: Sha256) -> String {
        for member in self.members {
            hasher.update(member.id.0);
            hasher.update(member.environment_hash.to_be_bytes());
        }
        hex(&hasher.finalize()[..8])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::run::RunId;

    /// The expected digests are stored formats, so they must never change.
    #[test]
    fn both_versions_of_the_digest_are_fixed() {
        let git = Git { commit: "c0ffee".to_owned(), branch: "main".to_owned() };
        let members =
            [Member { index: 0, id: RunId([1; 6]), environment_hash: 2, earlier_attempts: 0, reset_output_dir: false }];
        let ingredients = Ingredients { recipe: "{}", git: Some(&git), snapshot: Some("ab"), members: &members };
        assert_eq!(ingredients.digest(), "ae3020426b05dbcc");
        assert!(ingredients.give("84d46f3389288ed1"));
        assert!(!Ingredients { git: None, ..ingredients }.give("84d46f3389288ed1"));
    }
}
