//! `[kubernetes]`, `[labels]`, `[annotations]` and `[[mounts]]`, checked by the API server's own rules.

use indexmap::IndexMap;

use super::read::{At, Many, Named, Reader, Setting, choice, section};
use super::scalars::{Seconds, Text, Whole, checked_text};
use crate::model::error::Diagnostic;
use crate::model::value::{Table, is_dns_label, is_label_word};
use crate::planner::document::Node;

section! {
    /// Where and how Jobs are made.
    pub struct Kubernetes {
        /// The kubeconfig context. Default: the current one.
        context: Text,
        /// Default: the context's.
        namespace: ObjectName,
        /// A Kueue LocalQueue.
        queue: LabelValue,
        /// A Kueue WorkloadPriorityClass, which orders the queue.
        queue_priority: LabelValue,
        /// The pods' PriorityClass.
        priority: ObjectName,
        service_account: ObjectName,
        /// Labels that a node must have.
        node_selector: Labels,
        tolerations: Many<Toleration>,
        /// Secrets that hold registry credentials.
        image_pull_secrets: Many<ObjectName>,
        /// The pods' schedulerName.
        scheduler: ObjectName,
        /// Ask autoscalers, such as Karpenter, not to move a container that is running.
        do_not_evict: bool,
        /// How long a finished Job stays, with its logs. Default: until `sweep delete`.
        ttl: Seconds,
        /// One Job for each container, or one Indexed Job for all that are alike.
        layout: At<Layout>,
        /// The node label that `resources.accelerator` is matched against. Default: nvidia.com/gpu.product.
        accelerator_label: LabelKey,
        /// The resource that `resources.gpu` asks for. Default: nvidia.com/gpu.
        gpu_resource: LabelKey,
        /// A minijinja template that replaces or extends the built-in job.yaml.j2.
        template: At<String>,
        /// Merged into each Job; list items that have a name merge by name.
        patch: At<Table>,
    }
}

choice! {
    pub enum Layout {
        Jobs = "jobs",
        Indexed = "indexed",
    }
}

section! {
    /// As in a pod's spec.
    pub struct Toleration {
        key: LabelKey,
        operator: Operator,
        value: LabelValue,
        effect: Effect,
        seconds as "tolerationSeconds": Whole<0, { u32::MAX }>,
    }
}

choice! {
    pub enum Operator {
        Exists = "Exists",
        Equal = "Equal",
    }
}

choice! {
    pub enum Effect {
        NoSchedule = "NoSchedule",
        PreferNoSchedule = "PreferNoSchedule",
        NoExecute = "NoExecute",
    }
}

section! {
    /// A volume in every container.
    pub struct MountTable {
        /// The name of a PersistentVolumeClaim.
        pvc: ObjectName,
        /// A folder of the node.
        host_path: AbsolutePath,
        /// Where it appears in the container.
        path: AbsolutePath,
        read_only: bool,
    }
}

#[derive(Clone, Debug, schemars::JsonSchema)]
#[schemars(with = "MountTable")]
pub struct Mount {
    pub source: Volume,
    pub path: String,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Volume {
    Claim(String),
    HostPath(String),
}

impl Setting for Mount {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let table: MountTable = reader.read_whole(node)?;
        let (source, path) = match (table.pvc, table.host_path, table.path) {
            (Some(claim), None, Some(path)) => (Volume::Claim(claim.0), path.0),
            (None, Some(folder), Some(path)) => (Volume::HostPath(folder.0), path.0),
            _ => {
                return Err(Diagnostic::error("a mount needs `path`, and one of `pvc` and `host_path`")
                    .at(&node.span)
                    .hint("for example: { pvc = \"datasets\", path = \"/data\" }"));
            }
        };
        Ok(Self { source, path, read_only: table.read_only.unwrap_or(false) })
    }
}

checked_text!(
    ObjectName,
    "string",
    is_subdomain,
    "a valid Kubernetes name",
    "use lower-case letters, digits, - and ., with a letter or digit at each end"
);
checked_text!(
    LabelKey,
    "string",
    is_label_key,
    "a valid label name",
    "use up to 63 letters, digits, -, _ and ., after an optional prefix such as example.com/"
);
checked_text!(
    LabelValue,
    ["string", "number", "boolean"],
    |text: &str| text.is_empty() || is_label_word(text),
    "a valid label value",
    "use up to 63 letters, digits, -, _ and ., with a letter or digit at each end; `| slug` makes one, and [annotations] take any text"
);
checked_text!(
    AbsolutePath,
    "string",
    |text: &str| text.starts_with('/') && !text.contains(':'),
    "a valid absolute path",
    "start it with /, and use no colon"
);
checked_text!(
    Image,
    "string",
    |text: &str| !text.is_empty()
        && !text.contains("://")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c)),
    "a valid image",
    "write it as for `docker pull`, such as python:3.13-slim; `| slug` makes a branch's name fit in a tag"
);

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

fn is_label_key(text: &str) -> bool {
    text.split_once('/').map_or(is_label_word(text), |(prefix, name)| is_subdomain(prefix) && is_label_word(name))
}

#[derive(Clone, Debug, Default, schemars::JsonSchema)]
#[schemars(with = "Named<LabelValue>")]
pub struct Labels(pub IndexMap<String, String>);

#[derive(Clone, Debug, Default, schemars::JsonSchema)]
#[schemars(with = "Named<LabelValue>")]
pub struct Annotations(pub IndexMap<String, String>);

impl Setting for Labels {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        read_metadata(node, reader, |value: LabelValue| value.0).map(Self)
    }
}

impl Setting for Annotations {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        read_metadata(node, reader, |value: Text| value.0).map(Self)
    }
}

fn read_metadata<T: Setting>(
    node: &Node,
    reader: &mut Reader<'_>,
    text: fn(T) -> String,
) -> Result<IndexMap<String, String>, Diagnostic> {
    let entries = Named::<At<T>>::read(node, reader)?.0;
    for (key, value) in &entries {
        reader.diagnostics.keep(LabelKey::new(key).map_err(|error| error.at(&value.key)));
        if is_sweeps_own(key) {
            let error =
                Diagnostic::error(format!("sweep sets `{key}` itself, to find the launch again")).at(&value.key);
            reader.diagnostics.push(error.hint("choose another name; `--launch-id` names the launch"));
        }
    }
    Ok(entries.into_iter().map(|(key, value)| (key, text(value.value))).collect())
}

/// Whether a label or annotation is one of those by which a launch is found again.
pub fn is_sweeps_own(key: &str) -> bool {
    ["launch-id", "app.kubernetes.io/managed-by"].contains(&key) || key.starts_with("sweep-planner/")
}
