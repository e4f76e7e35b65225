//! `[runai]`.

use super::names::LabelValue;
use super::read::{At, Many, Reader, Setting, choice, schema, section};
use super::scalars::Whole;
use crate::model::error::Diagnostic;
use crate::model::value::Table;
use crate::planner::document::Node;

/// As `kubernetes.scheduler`, this makes Jobs for KAI rather than for Run:ai.
pub const KAI_SCHEDULER: &str = "kai-scheduler";

section! {
    /// What only the runai target has.
    pub struct Runai {
        /// The Run:ai project, or KAI's queue. A project's namespace is `runai-<project>`, unless
        /// `kubernetes.namespace` says otherwise.
        project: LabelValue,
        /// Default: workloads if the cluster serves them and they can honour the file, and otherwise Jobs.
        form: At<RunaiForm>,
        /// A group of nodes, as the administrator has labelled them.
        node_type: LabelValue,
        /// In order of preference.
        node_pools: At<Many<LabelValue>>,
        /// The part of its one GPU that a container asks for, such as 0.5.
        gpu_fraction: At<GpuFraction>,
        /// How often a container that fails is replaced. Default: 0.
        backoff_limit: Whole<0, 1000>,
        /// Let an interactive launch go over the project's quota, at the risk of being preempted.
        preemptible: bool,
        /// How a workload's `container.ports` are exposed. Default: ClusterIP.
        service_type: At<ServiceType>,
        /// Merged into each workload.
        patch: At<Table>,
    }
}

choice! {
    pub enum RunaiForm {
        Workloads = "workloads",
        Jobs = "jobs",
    }
}

choice! {
    pub enum ServiceType {
        ClusterIp = "ClusterIP",
        NodePort = "NodePort",
        LoadBalancer = "LoadBalancer",
    }
}

#[derive(Clone, Copy, Debug)]
pub struct GpuFraction(pub f64);

schema!(GpuFraction, { "type": "number", "minimum": 0.01, "maximum": 0.99 });

impl Setting for GpuFraction {
    fn read(node: &Node, _: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let number = node.scalar().and_then(|value| value.as_number());
        number.filter(|number| (0.01..=0.99).contains(number)).map(Self).ok_or_else(|| {
            Diagnostic::error("a part of a GPU is a number from 0.01 to 0.99")
                .at(&node.span)
                .hint("whole GPUs are `resources.gpu`")
        })
    }
}
