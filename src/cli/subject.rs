//! The flags with which `results` and `report` say whose results are wanted.

use std::path::Path;

use super::flags::AddressFlags;
use super::setup::open_engine;
use crate::analysis::results::Results;
use crate::engine::results::{Depth, results_of_file, results_of_launch};
use crate::engine::sweep::SweepOptions;
use crate::model::error::Result;
use crate::planner::plan::Plan;

#[derive(Debug, clap::Args)]
pub struct Subject {
    /// A launch id, the start of one, a sweep's name, or `last`; or a sweep file, for all its launches
    #[arg(value_name = "ID|FILE")]
    pub name: String,
    /// Change any key of the file, as in metrics.acc=max; of a launch, only its metrics
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
    /// Lay [profiles.NAME] over the file
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,
    /// Keep only the runs for which this holds, as in 'seed == 0'
    #[arg(long, value_name = "EXPR")]
    only: Vec<String>,
    #[command(flatten)]
    address: AddressFlags,
}

impl Subject {
    pub fn results(&self, depth: Depth) -> Result<(Results, Plan)> {
        let (profiles, sets, only) = (self.profiles.clone(), self.sets.clone(), self.only.clone());
        let options = SweepOptions { profiles, sets, only, address: self.address.partial() };
        let (engine, file) = (open_engine()?, Path::new(&self.name));
        if self.name.contains(['.', '/']) || file.is_file() {
            results_of_file(&engine, file, &options, depth)
        } else {
            results_of_launch(&engine, &self.name, &options, depth)
        }
    }
}
