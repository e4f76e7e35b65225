//! Keys that are set, and do nothing on this target or without another key.

use super::resources::Resources;
use super::sweep::Spec;
use super::target_name::TargetName::{Docker, Jobset, Kubernetes, Local, Runai, Slurm, Vertex};
use crate::model::error::Diagnostic;

impl Spec {
    /// Returns a notice for each such key. Keys that describe a cluster, such as `gpu_resource`, are left alone, since a
    /// user's config has them for every sweep.
    pub fn idle_keys(&self) -> Vec<Diagnostic> {
        let any_node = |has: fn(&Resources) -> bool| self.variants.iter().any(|variant| has(&variant.shape.resources));
        let on = |target| self.target == target;
        let (has_shm, has_disk) = (any_node(|node| node.shm.is_some()), any_node(|node| node.disk.is_some()));
        let limits_cpu = any_node(|node| node.cpu_limit.is_some() && node.cpu_limit != node.cpu);
        let limits_memory = any_node(|node| node.memory_limit.is_some() && node.memory_limit != node.memory);
        let has_gpu_nodes = any_node(|node| node.nodes > 1 && node.tpu.is_none());
        let makes_shm = [Kubernetes, Jobset, Runai, Docker].contains(&self.target);
        let (jobset, runai, identity) = (&self.jobset, &self.runai, &self.identity);
        let uses_folder = !identity.links.is_empty() || self.container.keep_entrypoint;
        let keys = [
            ("resources.shm", "on Slurm", on(Slurm) && has_shm),
            ("resources.cpu_limit", "on Slurm", on(Slurm) && limits_cpu),
            ("resources.memory_limit", "on Slurm", on(Slurm) && limits_memory),
            ("resources.shm", "beside `container.host_ipc`", makes_shm && has_shm && self.container.host_ipc),
            ("resources.disk", "on the docker target", on(Docker) && has_disk),
            ("resources.disk", "beside `vertex.disk_gb`", on(Vertex) && has_disk && self.vertex.disk_gb.is_some()),
            (
                "jobset.topology",
                "unless a run has several GPU nodes",
                on(Jobset) && jobset.topology.is_some() && !has_gpu_nodes,
            ),
            (
                "jobset.tensorboard_region",
                "without `tensorboard`",
                on(Jobset) && jobset.tensorboard_region.is_some() && jobset.tensorboard.is_none(),
            ),
            (
                "runai.preemptible",
                "unless the launch is `interactive`",
                on(Runai) && runai.preemptible.is_some() && !self.interactive,
            ),
            (
                "runai.service_type",
                "without `container.ports`",
                on(Runai) && runai.service_type.is_some() && self.container.ports.is_empty(),
            ),
            (
                "identity.folder",
                "without `links` or `container.keep_entrypoint`",
                !on(Local) && !on(Slurm) && identity.folder.is_some() && !uses_folder,
            ),
        ];
        let idle = keys.into_iter().filter(|(.., is_idle)| *is_idle);
        idle.map(|(key, when, _)| Diagnostic::notice(format!("`{key}` does nothing {when}"))).collect()
    }
}
