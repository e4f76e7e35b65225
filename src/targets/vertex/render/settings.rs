//! What a sweep's settings mean for its jobs: their machine, labels and time limit.

use indexmap::IndexMap;

use super::machines::{self, Machine};
use super::names;
use crate::model::error::{Diagnostic, Result};
use crate::planner::plan::{Container, Plan};
use crate::planner::spec::vertex::{LabelKey, LabelValue};
use crate::planner::spec::{Seconds, Spec};

pub const MAX_LABELS: usize = 64;

pub const DEFAULT_TIMEOUT: u64 = 7 * 86_400;

/// The time allowed for pulling the image, fetching the code and running `setup`.
pub const PREPARING_SECONDS: u64 = 6 * 3600;

pub fn machine_of(plan: &Plan, container: &Container) -> Result<Machine, Diagnostic> {
    match plan.spec.vertex.machine_type {
        Some(_) => machines::choose(&plan.spec.vertex, &plan.shape_of(container).resources),
        None => machines::choose(&plan.spec.vertex, &plan.resources_of(container)),
    }
}

/// Returns the `[labels]` that Google Cloud accepts, with `[vertex.labels]` laid over them.
pub fn user_labels(spec: &Spec) -> IndexMap<&str, &str> {
    let fits = |(key, value): &(&String, &String)| {
        LabelKey::new(key).is_ok() && LabelValue::new(value).is_ok() && !names::OWN_LABELS.contains(&key.as_str())
    };
    let own = spec.vertex.labels.iter().flat_map(|labels| &labels.0).map(|(key, value)| (key, &value.0));
    spec.labels.iter().filter(fits).chain(own).map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

/// Returns how many runs may follow one another in the container.
fn turns(container: &Container) -> u64 {
    let at_once = container.runs.len() - container.waiting;
    (container.runs.len().div_ceil(at_once) + usize::from(container.waiting > 0 && at_once > 1)) as u64
}

/// Returns how long all attempts of the container's runs may take, if that has a limit, or else how long they should.
pub fn needed_seconds(spec: &Spec, container: &Container) -> Option<u64> {
    let of_a_run = |timeout: Seconds| (u64::from(timeout.0) + u64::from(spec.grace.0)) * (u64::from(spec.retries) + 1);
    spec.timeout.map(|timeout| of_a_run(timeout) * turns(container)).or(container.seconds)
}

pub fn job_seconds(spec: &Spec, container: &Container) -> u64 {
    let needed = needed_seconds(spec, container).map_or(0, |needed| needed + PREPARING_SECONDS);
    let needed = needed.max(DEFAULT_TIMEOUT * turns(container));
    spec.vertex.timeout.as_ref().map_or(needed, |timeout| timeout.0.into())
}

/// The boot disk also holds the system and the image, so `resources.disk` comes on top of its usual size.
pub fn boot_disk_gb(plan: &Plan, container: &Container) -> Option<u64> {
    let wanted = plan.resources_of(container).disk.map(|disk| 100 + disk.0.div_ceil(1_000_000_000));
    plan.spec.vertex.disk_gb.map(|size| size.0.into()).or(wanted)
}
