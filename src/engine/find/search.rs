//! The targets on which a command looks for launches, when no sweep file says where they are.

use itertools::Itertools;

use super::address::PartialAddress;
use crate::engine::disk::Disk;
use crate::engine::instance::{Connection, Engine};
use crate::model::error::Diagnostics;
use crate::planner::document::parse_toml;
use crate::planner::load::Files;
use crate::planner::spec::{Facts, TargetName};
use crate::targets::address::Address;
use crate::targets::registry;

/// This machine's targets come first, since looking there asks no one. Then comes the usual target. Unless `wanted`
/// names a target, the usual one's neighbours follow, which are asked for only once the search gets that far.
pub fn targets_to_search<'e>(
    engine: &'e Engine,
    wanted: &PartialAddress,
) -> impl Iterator<Item = Connection> + use<'e> {
    let usual = engine.connect(&usual_address(engine, wanted));
    let on_this_machine = registry::definitions()
        .filter(|definition| definition.is_on_this_machine() && definition.name != usual.address.target)
        .map(|definition| engine.connect(&Address { target: definition.name, ..Address::default() }))
        .filter(|connection| connection.target.destination().is_ok_and(|here| wanted.admits(&here)))
        .collect_vec();
    let with_neighbours = wanted.target.is_none().then(|| usual.clone());
    let neighbours = with_neighbours.into_iter().flat_map(move |Connection { address, target }| {
        target.neighbours().into_iter().map(move |target| engine.connect(&Address { target, ..address.clone() }))
    });
    on_this_machine.into_iter().chain([usual]).chain(neighbours)
}

/// Where `wanted` is silent, the user's own config decides.
fn usual_address(engine: &Engine, wanted: &PartialAddress) -> Address {
    let source = engine.user_config.as_ref().and_then(|path| Disk.read(path, None).ok());
    let config = source.and_then(|source| parse_toml(&source, &mut Diagnostics::default()));
    let names_a_cluster = wanted.context.is_some() || wanted.namespace.is_some();
    let configured = (config.as_ref())
        .and_then(|config| TargetName::from_word(config.get("target")?.as_str()?))
        .filter(|target| !(names_a_cluster && registry::definition(*target).is_on_this_machine()));
    let facts = Facts::without_launch(engine.user.clone(), None);
    wanted.complete(wanted.target.or(configured).unwrap_or_default(), config.as_ref(), &facts)
}
