//! The targets on which a command looks for launches, when no sweep file says where they are.

use std::rc::Rc;

use super::flags::Where;
use super::machine::Machine;
use crate::model::error::Diagnostics;
use crate::model::run::Destination;
use crate::planner::document::parse_toml;
use crate::planner::load::read_source;
use crate::planner::spec::{Place, TargetName};
use crate::targets::{self, Address, Target, Which};

/// This machine's first, since looking there asks no one. Then the usual one, and unless the flags name a target,
/// its neighbours, which are asked for only once the search gets that far.
pub fn targets(machine: &Machine, flags: &Where) -> impl Iterator<Item = Rc<dyn Target>> {
    let address = usual_address(machine, flags);
    let here = TargetName::ON_THIS_MACHINE.into_iter().filter(|target| *target != address.target);
    let here = here.map(|target| targets::open(Where::default().address(machine, target, Place::default())));
    let here: Vec<_> = here.filter(|target| target.destination().is_ok_and(|here| flags.admits(&here))).collect();
    let usual: Rc<dyn Target> = targets::open(address).into();
    let widened = flags.target.is_none().then(|| usual.clone());
    let neighbours = widened.into_iter().flat_map(|usual| usual.neighbours(Which::All));
    here.into_iter().map(Rc::from).chain([usual]).chain(neighbours.map(Rc::from))
}

/// The flags, and where they are silent the user's own config.
fn usual_address(machine: &Machine, flags: &Where) -> Address {
    let source = machine.user_config.as_ref().and_then(|path| read_source(path, None).ok());
    let config = source.and_then(|source| parse_toml(&source, &mut Diagnostics::default()));
    let names_a_cluster = flags.context.is_some() || flags.namespace.is_some();
    let configured = config.as_ref().and_then(|config| TargetName::from_word(config.get("target")?.as_str()?));
    let configured = configured.filter(|target| !names_a_cluster || !TargetName::ON_THIS_MACHINE.contains(target));
    let target = flags.target.or(configured).unwrap_or_default();
    let place = config.map(|config| Place::read(&config, target, &machine.facts()));
    flags.address(machine, target, place.unwrap_or_default())
}

impl Where {
    /// `place`, where these flags do not say otherwise.
    pub fn address(&self, machine: &Machine, target: TargetName, place: Place) -> Address {
        Address {
            target,
            context: self.context.clone().or(place.context),
            namespace: self.namespace.clone().or(place.namespace),
            state_dir: machine.state_dir.clone(),
        }
    }

    pub fn admits(&self, destination: &Destination) -> bool {
        self.target.is_none_or(|target| target.to_string() == destination.target)
            && self.namespace.as_ref().is_none_or(|namespace| *namespace == destination.namespace)
            && (self.context.is_none() || self.context == destination.context)
    }
}
