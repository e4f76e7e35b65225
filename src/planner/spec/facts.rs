//! What templates know of the launch.

use crate::model::run::Git;
use crate::model::value::Table;
use crate::planner::expr::table;

/// What templates know besides the config. It comes from outside, so that planning stays pure.
#[derive(Clone, Debug)]
pub struct Facts {
    pub launch_id: String,
    pub user: String,
    pub git: Option<Git>,
}

impl Facts {
    /// `launch`, `user` and `git`, as templates see them.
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
