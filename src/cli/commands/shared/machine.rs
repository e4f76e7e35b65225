//! What commands take from this machine: the user, their settings, and the ledger.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;

use etcetera::BaseStrategy;

use super::sweep::NO_ID;
use crate::cli::ui;
use crate::engine::ledger::Ledger;
use crate::model::error::{Diagnostic, Result};
use crate::planner::spec::Facts;

pub struct Machine {
    pub state_dir: PathBuf,
    pub user_config: Option<PathBuf>,
    pub user: String,
    ledger: OnceCell<Result<Ledger, Diagnostic>>,
    has_warned: Cell<bool>,
}

impl Machine {
    pub fn new() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let folders = etcetera::choose_base_strategy().ok();
        let state_dir = variable("SWEEP_STATE_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(folders.as_ref()?.state_dir()?.join("sweep")));
        let state_dir = state_dir.and_then(|folder| std::path::absolute(folder).ok());
        let login = ["USER", "LOGNAME"].into_iter().find_map(variable).map(|name| name.to_string_lossy().into_owned());
        let uid = rustix::process::getuid();
        Ok(Self {
            state_dir: state_dir.ok_or_else(|| {
                Diagnostic::error("there is no home directory to keep state in").hint("set SWEEP_STATE_DIR")
            })?,
            user_config: folders.map(|folders| folders.config_dir().join("sweep/config.toml")),
            user: login
                .unwrap_or_else(|| if uid.is_root() { "root".to_owned() } else { format!("uid-{}", uid.as_raw()) }),
            ledger: OnceCell::new(),
            has_warned: Cell::new(false),
        })
    }

    /// What templates may know before there is a launch, and with no look at git.
    pub fn facts(&self) -> Facts {
        Facts { launch_id: NO_ID.to_owned(), user: self.user.clone(), git: None }
    }

    /// For what must not go on without the ledger.
    pub fn ledger(&self) -> Result<&Ledger, Diagnostic> {
        self.ledger.get_or_init(|| Ledger::open(&self.state_dir)).as_ref().map_err(Clone::clone)
    }

    /// For what can go on without it: its trouble becomes one warning.
    pub fn try_ledger<T>(&self, work: impl FnOnce(&Ledger) -> Result<T, Diagnostic>) -> Option<T> {
        let warn = |error: Diagnostic| {
            if !self.has_warned.replace(true) {
                ui::report(&[error.into_warning()]);
            }
        };
        self.ledger().and_then(work).map_err(warn).ok()
    }

    /// Reads, and makes no ledger where there is none.
    pub fn read_ledger<T: Default>(&self, work: impl FnOnce(&Ledger) -> Result<T, Diagnostic>) -> T {
        Ledger::path(&self.state_dir).exists().then(|| self.try_ledger(work)).flatten().unwrap_or_default()
    }
}
