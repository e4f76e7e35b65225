//! What is added to a Job after its template and patch.

use super::{names, patch, tree};
use crate::model::error::Diagnostic;
use crate::model::run::{Header, Recipient};
use crate::model::value::{KeyPath, Table, Value, text};
use crate::planner::plan::Batch;

/// All annotations of an object may take 262,144 bytes.
const MAX_ANNOTATION_BYTES: usize = 260_000;
const MAX_OFFER_BYTES: usize = 50_000;

/// What Karpenter, its older releases and the Cluster Autoscaler heed on a pod.
pub const STAY: [(&str, &str); 3] = [
    ("karpenter.sh/do-not-disrupt", "true"),
    ("karpenter.sh/do-not-evict", "true"),
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
];

/// Returns the labels of every object and pod of a launch.
pub fn labels(header: &Header) -> Table {
    Table::from_iter([
        (names::LAUNCH_LABEL, header.id.as_str().into()),
        (names::MANAGED_LABEL.0, names::MANAGED_LABEL.1.into()),
        (names::SWEEP_LABEL, names::label_value(&header.sweep).into()),
        (names::USER_LABEL, names::label_value(&header.user).into()),
    ])
}

/// Returns those, the user's own, and the one that tells the targets apart.
pub fn all_labels(Batch { plan, header, .. }: &Batch) -> Table {
    let mut labels = patch::merge_tables(&labels(header), &texts(&plan.spec.labels));
    names::target_label(plan.spec.target).into_iter().for_each(|(key, target)| labels.insert(key, target.into()));
    labels
}

/// Returns the user's labels or annotations, as a table.
pub fn texts(entries: &indexmap::IndexMap<String, String>) -> Table {
    entries.iter().map(|(key, value)| (key, value.as_str().into())).collect()
}

/// Adds to the labels or annotations at `path`. The API server takes only strings there, so numbers become strings.
pub fn add(object: &mut Table, path: &KeyPath, additions: &[&Table]) -> Option<()> {
    let existing = object.at(path).and_then(Value::as_table).cloned().unwrap_or_default();
    let entries = existing.iter().chain(additions.iter().flat_map(|table| table.iter()));
    let as_text = |value: &Value| if value.as_str().is_some() { value.clone() } else { text::plain(value).into() };
    object.set(path, entries.map(|(key, value)| (key, as_text(value))).collect::<Table>().into()).ok()
}

/// Returns the name of the runner's container, from the spec of a Job that already has sweep's annotations.
pub fn runner_name(job_spec: &Table) -> String {
    let annotations = tree::table_at(job_spec, "template.metadata.annotations");
    annotations.get(names::RUNNER_CONTAINER).and_then(Value::as_str).unwrap_or_default().to_owned()
}

/// Returns that container.
pub fn runner_container(job_spec: &Table) -> Option<Table> {
    let (name, containers) = (runner_name(job_spec), tree::list_at(job_spec, "template.spec.containers"));
    let is_runner = |container: &&Table| container.get("name").and_then(Value::as_str) == Some(&name);
    containers.iter().filter_map(Value::as_table).find(is_runner).cloned()
}

/// Adds the annotations of a Job that hands over its runs. With the message, any command can finish the hand-over.
pub fn describe_offer(annotations: &mut Table, recipient: Recipient, message: String) {
    annotations.insert(names::HANDED_TO, recipient.to_string().into());
    annotations.insert(names::OFFER_BYTES, message.len().to_string().into());
    if message.len() <= MAX_OFFER_BYTES {
        annotations.insert(names::OFFER, message.into());
    }
}

/// Moves the Job's `ttl` into an annotation, where `expiry` finds it.
pub fn defer_ttl(job: &mut Table) {
    if let Some(ttl) = tree::take(job, "spec.ttlSecondsAfterFinished") {
        tree::set_key(job, "metadata.annotations", names::DEFERRED_TTL, text::plain(&ttl).into());
    }
}

pub fn check_size(job: &Table) -> Result<(), Diagnostic> {
    let bytes = |(key, value): (&str, &Value)| key.len() + value.as_str().map_or(0, str::len);
    if tree::table_at(job, "metadata.annotations").iter().map(bytes).sum::<usize>() > MAX_ANNOTATION_BYTES {
        return Err(Diagnostic::error("a Job's annotations may take 256 KiB in all").hint("shorten [annotations]"));
    }
    Ok(())
}
