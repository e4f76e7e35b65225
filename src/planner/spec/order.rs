//! The order in which `[derived]` formulas from several layers are computed.

use super::keyed::Keyed;
use crate::model::error::Diagnostic;
use crate::model::value::KeyPath;

/// `layers` has each layer's keys in file order, weakest first. A formula waits for the keys that it reads,
/// unless its own layer gives them later. Where two write the same value, the stronger comes last.
pub fn across_layers(keys: &[Keyed], layers: &[Vec<KeyPath>]) -> Result<Vec<Keyed>, Diagnostic> {
    if layers.iter().filter(|layer| !layer.is_empty()).count() < 2 {
        return Ok(keys.to_vec());
    }
    let position_in = |layer: usize, key: &Keyed| layers[layer].iter().position(|path| *path == key.path);
    let home = |key| (0..layers.len()).rev().find_map(|layer| Some((layer, position_in(layer, key)?)));
    let homes: Vec<_> = keys.iter().map(home).collect();
    let reads = |reader: usize, read: usize| keys[reader].reads(&keys[read].path);
    let reads_old_value = |reader: usize, read: usize| {
        homes[reader]
            .is_some_and(|(layer, position)| position_in(layer, &keys[read]).is_some_and(|other| other > position))
    };
    let waits_for = |one: usize, other: usize| match (reads(one, other), reads(other, one)) {
        (false, false) => keys[one].path.overlaps(&keys[other].path) && homes[one] > homes[other],
        (forth, back) => (forth && !reads_old_value(one, other)) || (back && reads_old_value(other, one)),
    };
    let all = 0..keys.len();
    let awaited = |one| all.clone().filter(|&other| other != one && waits_for(one, other)).collect();
    let awaited: Vec<Vec<usize>> = all.clone().map(awaited).collect();
    let (mut is_done, mut ordered) = (vec![false; keys.len()], Vec::new());
    while let Some(next) = all.clone().find(|&at| !is_done[at] && awaited[at].iter().all(|&other| is_done[other])) {
        is_done[next] = true;
        ordered.push(keys[next].clone());
    }
    if ordered.len() == keys.len() {
        return Ok(ordered);
    }
    let error = Diagnostic::error("these [derived] formulas come from different layers and wait for each other");
    let stuck = all.filter(|&at| !is_done[at]).take(8);
    let error = stuck.fold(error, |error, at| error.label(&keys[at].formula.span, "this cannot come first"));
    Err(error.hint("write them in one table, in the order that you mean"))
}
