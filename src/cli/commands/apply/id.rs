//! The id of a new launch: the one that the user chose, or two words that are not in use.

use std::collections::HashSet;

use crate::cli::commands::shared::find::LAST;
use crate::cli::commands::shared::history::History;
use crate::cli::commands::shared::machine::Machine;
use crate::model::error::{Diagnostic, Error, Result};
use crate::model::run::check_launch_id;
use crate::targets::{Target, Which};

pub fn check(chosen: &str) -> Result<()> {
    if chosen == LAST {
        let error = Diagnostic::error("`last` always means your latest launch");
        return Err(Error::usage(error.hint("choose another id")));
    }
    check_launch_id(chosen).map_err(Error::usage)
}

pub fn invent() -> String {
    petname::petname(2, "-").filter(|name| check_launch_id(name).is_ok()).unwrap_or_else(invent)
}

pub fn free(chosen: Option<&str>, machine: &Machine, target: &dyn Target, history: &History) -> Result<String> {
    if let Some(id) = chosen {
        if history.resumed.is_none() && !target.list(Which::Launch(id))?.is_empty() {
            let error = Diagnostic::error(format!("the launch id `{id}` is in use on {}", history.destination));
            return Err(error.hint(format!("choose another, or `sweep delete {id}` first")).into());
        }
        return Ok(id.to_owned());
    }
    let used: HashSet<String> = machine.ledger()?.entries()?.into_iter().map(|entry| entry.header.id).collect();
    loop {
        let id = invent();
        if !used.contains(&id) && target.list(Which::Launch(&id))?.is_empty() {
            return Ok(id);
        }
    }
}
