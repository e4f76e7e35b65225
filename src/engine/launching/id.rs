//! The id of a new launch: the one that the user chose, or two words that are not in use.

use crate::engine::find::LAST;
use crate::engine::instance::Engine;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::model::run::{Destination, check_launch_id};
use crate::targets::target::{Target, Which};

pub fn check_chosen_id(id: &str) -> Result<()> {
    if id == LAST {
        let error = Diagnostic::error("`last` always means your latest launch");
        return Err(Error::usage(error.hint("choose another id")));
    }
    check_launch_id(id).map_err(Error::usage)
}

pub fn invent_id() -> String {
    petname::petname(2, "-").filter(|name| check_launch_id(name).is_ok()).unwrap_or_else(invent_id)
}

pub fn unused_id(engine: &Engine, target: &dyn Target) -> Result<String> {
    loop {
        let id = invent_id();
        if engine.ledger()?.entries_with_id(&id)?.is_empty() && target.list(Which::Launch(&id))?.is_empty() {
            return Ok(id);
        }
    }
}

pub fn refuse_id_in_use(id: &str, target: &dyn Target, destination: &Destination) -> Result<()> {
    if target.list(Which::Launch(id))?.is_empty() {
        return Ok(());
    }
    let error = Diagnostic::error(format!("the launch id `{id}` is in use on {destination}"));
    Err(error.kind(ErrorKind::Conflict).hint(format!("choose another, or `sweep delete {id}` first")).into())
}
