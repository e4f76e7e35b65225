//! The commands by which other tools reach a launch.

use itertools::Itertools;

use super::client::Client;
use super::render::{Kind, Manifest, names};
use super::{jobset, kinds, runai};
use crate::model::run::Destination;
use crate::model::value::text::shell_words;
use crate::planner::plan::Batch;

/// Returns the target's kinds, as kubectl takes them.
pub fn plurals(client: &Client) -> String {
    let kinds = client.served.get().map_or(kinds::of_target(client.target()), Vec::as_slice);
    kinds.iter().map(|kind| kinds::resource_of(*kind).plural()).join(",")
}

pub fn kubectl_flags(destination: &Destination) -> String {
    let context = destination.context.iter().flat_map(|context| ["--context", context]);
    shell_words(context.chain(["-n", &destination.namespace]))
}

pub fn kubectl(destination: &Destination, id: &str, kind: Kind) -> Vec<String> {
    let (kubectl, labels) =
        (format!("kubectl {}", kubectl_flags(destination)), format!("-l {}={id}", names::LAUNCH_LABEL));
    vec![
        format!("{kubectl} describe {} {labels}", kinds::resource_of(kind).plural()),
        format!("{kubectl} logs {labels} --tail=-1"),
        format!("{kubectl} exec -it \"$({kubectl} get pods {labels} -o name | head -n 1)\" -- sh"),
    ]
}

/// Returns the commands for a submitted batch. Those that need an object's name use that of `first`.
pub fn of_submitted(destination: &Destination, batch: &Batch, first: &Manifest) -> Vec<String> {
    runai::commands(&batch.plan.spec, destination, &first.name).unwrap_or_else(|| {
        let mut commands = kubectl(destination, &batch.header.id, first.kind);
        if first.kind == Kind::JobSet {
            commands.extend(jobset::console_link(destination, &first.name));
        }
        commands
    })
}
