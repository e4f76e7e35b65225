//! The flags with which `results` and `report` say whose results are wanted.

use std::path::Path;

use super::flags::AddressFlags;
use super::setup::open_engine;
use crate::analysis::results::Results;
use crate::engine::results::{Depth, results_of_launches};
use crate::engine::stages::results_of_file;
use crate::engine::sweep::SweepOptions;
use crate::model::error::{Diagnostic, Error, Result};
use crate::planner::plan::Plan;

#[derive(Clone, Debug, clap::Args)]
pub struct Subject {
    /// A launch id, the start of one, a sweep's name, or `last`; or a sweep file, for all its launches
    #[arg(value_name = "ID|FILE")]
    pub name: String,
    /// Further launches, whose runs are ranked together with its own
    #[arg(value_name = "ID")]
    pub more: Vec<String>,
    /// With a file, also the runs that it no longer makes
    #[arg(long, conflicts_with = "more")]
    pub all: bool,
    /// Change any key of the file, as in metrics.acc=max; of a launch, only its metrics
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub sets: Vec<String>,
    /// Lay [profiles.NAME] over the file
    #[arg(long = "profile", value_name = "NAME")]
    pub profiles: Vec<String>,
    /// Keep only the runs for which this holds, as in 'seed == 0'
    #[arg(long, value_name = "EXPR")]
    pub only: Vec<String>,
    #[command(flatten)]
    address: AddressFlags,
}

/// Returns whether an `ID|FILE` is the latter.
pub fn names_a_file(typed: &str) -> bool {
    typed.contains(['.', '/']) || Path::new(typed).is_file()
}

impl Subject {
    pub fn results(&self, depth: Depth) -> Result<(Results, Plan)> {
        let (profiles, sets, only) = (self.profiles.clone(), self.sets.clone(), self.only.clone());
        let options = SweepOptions { profiles, sets, only, address: self.address.partial() };
        let (engine, file) = (open_engine()?, Path::new(&self.name));
        match (names_a_file(&self.name), self.all) {
            (true, _) if self.more.is_empty() => results_of_file(&engine, file, &options, self.all, depth),
            (false, false) => {
                results_of_launches(&engine, &[std::slice::from_ref(&self.name), &self.more].concat(), &options, depth)
            }
            (true, _) => Err(Error::usage(
                Diagnostic::error("a file stands for all its launches").hint("name one file, or several launches"),
            )),
            (false, true) => {
                Err(Error::usage(Diagnostic::error("`--all` needs a sweep file").hint("or name each launch")))
            }
        }
    }
}
