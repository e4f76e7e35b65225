//! `[kubernetes]`, `[labels]`, `[annotations]` and `[[mounts]]`, checked by the API server's own rules.

use super::names::{LabelKey, LabelValue, Labels, ObjectName};
use super::read::{At, Many, choice, section};
use super::scalars::{Seconds, Text, Whole};
use crate::model::value::Table;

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
        /// How often a container that is evicted, preempted or rejected by its node is replaced. Default: 10.
        max_restarts: Whole<0, 100_000>,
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

impl Kubernetes {
    pub fn max_restarts(&self) -> u32 {
        self.max_restarts.map_or(10, |limit| limit.0)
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
