//! What templates know of the launch.

use std::sync::Arc;

use crate::model::run::Git;
use crate::model::value::Table;
use crate::planner::expr::Scope;
use crate::planner::expr::table;

/// What templates know besides the config. It comes from outside, so that planning stays pure.
#[derive(Clone, Debug)]
pub struct Facts {
    pub launch_id: String,
    pub user: String,
    pub git: Option<Git>,
}

impl Facts {
    /// Stands for the launch id until there is one. Environment hashes are made with it, so it must never change.
    pub const NO_LAUNCH_ID: &str = "launch-id";

    pub fn without_launch(user: String, git: Option<Git>) -> Self {
        Self { launch_id: Self::NO_LAUNCH_ID.to_owned(), user, git }
    }

    pub(super) fn scope(&self) -> Scope {
        Scope { config: None, given: Arc::new(self.names()) }
    }

    /// Returns `launch`, `user` and `git`, as templates see them.
    pub fn names(&self) -> Table {
        let git = self
            .git
            .iter()
            .map(|git| ("git", table([("commit", (*git.commit).into()), ("branch", (*git.branch).into())])));
        [("launch", table([("id", (*self.launch_id).into())])), ("user", (*self.user).into())]
            .into_iter()
            .chain(git)
            .collect()
    }
}
