//! What a launch records of where its code and its image came from.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Git {
    pub commit: String,
    /// This is `HEAD` when no branch is checked out.
    pub branch: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// Whether the work tree differed from its commit. A client dry run does not know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dirty: Option<bool>,
    /// Whether `--allow-dirty` was given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_dirty: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetch: Option<Fetch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub built: Option<Built>,
}

/// Code that the runner gets by itself. No URL here holds a credential.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fetch {
    /// The launch's commit. `folder` is the project root within the repository.
    Git { url: String, folder: String },
    /// A snapshot, from the first of these caches that has it. A Service's URLs are looked up anew for a retry.
    Cache { sha256: String, urls: Vec<String>, by_service: bool },
}

/// An image that `[build]` made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Built {
    /// The image's name, with its tag.
    pub name: String,
    /// The reference that containers start from. Unlike the tag, no later build can move it.
    pub pinned: String,
}

impl Git {
    pub fn short_commit(&self) -> &str {
        self.commit.get(..12).unwrap_or(&self.commit)
    }

    pub fn named_branch(&self) -> Option<&str> {
        Some(self.branch.as_str()).filter(|branch| *branch != "HEAD")
    }
}

impl Origin {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
