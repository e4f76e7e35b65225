//! A container as a JobSet. A set fails and restarts as a whole, so independent containers get one each.

mod pathways;
mod policies;
mod rendezvous;
mod workers;

pub use workers::{JOB_INDEX, JOB_NAME, RESTART};
use workers::{WORKER, from_annotation, is_gang};

use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::value::{Table, Value};
use crate::planner::expr::table;
use crate::planner::plan::Batch;
use crate::planner::spec::jobset::Topology;
use crate::planner::spec::{Resources, Spec};
use crate::targets::kubernetes::render::form::{Form, Unit};
use crate::targets::kubernetes::render::manifest::Kind;
use crate::targets::kubernetes::render::tree::{self, int, list, present, set, set_key};
use crate::targets::kubernetes::render::{layout, names, patch};

/// Gives each Job a node pool of its own, which is one slice.
const EXCLUSIVE: (&str, &str) = ("alpha.jobset.sigs.k8s.io/exclusive-topology", "cloud.google.com/gke-nodepool");

/// GKE's topology add-on lifts the scheduling gates whose names start with this.
pub const TOPOLOGY_GATE: &str = "gke.io/topology-aware-auto-";
pub const IF_GATED: &str = "only GKE's topology add-on lifts this gate; without it, set jobset.topology = \"none\"";

pub(super) struct JobSetForm;

fn topology(spec: &Spec, resources: &Resources) -> Topology {
    match spec.jobset.topology {
        _ if resources.nodes == 1 || resources.tpu.is_some() => Topology::None,
        Some(chosen) => chosen,
        None if !resources.gpu_machine().is_some_and(|machine| machine.wants_topology) => Topology::None,
        None if spec.kubernetes.queue.is_some() => Topology::Kueue,
        None => Topology::Gate,
    }
}

impl Form for JobSetForm {
    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) {
        if let Some((setting, span)) = layout::needs_indexing(&batch.plan) {
            let error = Diagnostic::error(format!("the jobset target cannot honour {setting}")).at(span);
            diagnostics
                .push(error.hint("each container is a JobSet of its own; a `kubernetes.queue` lets them take turns, and `refill = true` gives each a queue of runs on one node"));
        }
        let spec = &batch.plan.spec;
        let lacks_tpu = spec.variants.iter().any(|variant| variant.shape.resources.tpu.is_none());
        if let Some(pathways) = spec.jobset.pathways.as_ref().filter(|_| lacks_tpu) {
            let error = Diagnostic::error("Pathways drives only TPUs").at(&pathways.key);
            diagnostics.push(error.hint("set `resources.accelerator` to a type such as v5litepod-16"));
        }
    }

    fn kind(&self, _: &Spec) -> Kind {
        Kind::JobSet
    }

    fn uid_label(&self) -> &'static str {
        "jobset.sigs.k8s.io/jobset-uid"
    }

    fn runner_resources(&self, spec: &Spec, resources: &Resources) -> Resources {
        match spec.jobset.pathways {
            Some(_) => Resources { accelerator: None, tpu: None, ..resources.clone() },
            None => resources.clone(),
        }
    }

    fn adjust(&self, spec: &Spec, resources: &Resources, variables: &mut Table) {
        let own = [from_annotation("sweep_slice", JOB_INDEX), from_annotation("sweep_restart", RESTART)];
        tree::append(variables, "container.env", own);
        // Slices reach each other over the nodes' own network.
        if resources.slices > 1 || spec.jobset.pathways.is_some() {
            set(variables, "kubernetes.host_network", Value::Bool(true));
        }
        if let Some(pathways) = &spec.jobset.pathways {
            set(variables, "kubernetes.node_selector", pathways::head_selector(pathways).into());
        }
    }

    fn instruct(&self, unit: &Unit<'_>, input: &mut String) {
        rendezvous::write(unit, input);
    }

    fn customize_job(&self, unit: &Unit<'_>, mut job: Table) -> Table {
        let spec = &unit.batch.plan.spec;
        match topology(spec, unit.resources) {
            Topology::Kueue => {
                let key = "kueue.x-k8s.io/podset-preferred-topology";
                set_key(&mut job, "spec.template.metadata.annotations", key, "kubernetes.io/hostname".into());
            }
            Topology::Gate => {
                let gate = table([("name", format!("{TOPOLOGY_GATE}{}", unit.name).into())]);
                tree::append(&mut job, "spec.template.spec.schedulingGates", [gate]);
            }
            Topology::None => {}
        }
        if let Some(pathways) = &spec.jobset.pathways {
            tree::append(&mut job, "spec.template.spec.initContainers", pathways::head_servers(unit, pathways));
        }
        job
    }

    fn wrap(&self, unit: &Unit<'_>, mut job: Table, _: &str) -> Result<Table> {
        let (spec, resources) = (&unit.batch.plan.spec, unit.resources);
        let mut object = Table::from_iter([
            ("apiVersion", "jobset.x-k8s.io/v1alpha2".into()),
            ("kind", "JobSet".into()),
            ("metadata", tree::table_at(&job, "metadata").into()),
        ]);
        for path in ["spec.suspend", "spec.ttlSecondsAfterFinished"] {
            tree::take(&mut job, path).into_iter().for_each(|value| set(&mut object, path, value));
        }
        set_key(&mut job, "spec.template.metadata.labels", names::OWNER_LABEL, unit.name.into());
        let mut runners = tree::table_at(&job, "spec");
        if is_gang(spec, resources) {
            let max_restarts = spec.kubernetes.max_restarts();
            policies::fail_together(&mut runners, max_restarts);
            set(&mut object, "spec.failurePolicy", policies::restart_together(spec.retries, max_restarts));
            let workers = if spec.jobset.pathways.is_some() { 1 } else { resources.workers() };
            set_key(&mut object, "metadata.annotations", names::WORKERS, workers.to_string().into());
        }
        let mut success = Table::from_iter([("operator", "All".into())]);
        let jobs = match &spec.jobset.pathways {
            Some(settings) => {
                success.insert("targetReplicatedJobs", list([pathways::HEAD.into()]));
                set(&mut object, "spec.startupPolicy.startupPolicyOrder", "InOrder".into());
                let servers = pathways::worker_job(unit, settings, &runners);
                list([
                    replicated(pathways::HEAD, 1, 1, runners, Some("kubernetes.io/hostname")),
                    replicated(WORKER, resources.slices, resources.nodes, servers, Some(EXCLUSIVE.1)),
                ])
            }
            None => {
                if resources.tpu.is_some() && resources.nodes > 1 {
                    set_key(&mut object, "metadata.annotations", EXCLUSIVE.0, EXCLUSIVE.1.into());
                }
                list([replicated(WORKER, resources.slices, resources.nodes, runners, None)])
            }
        };
        // These are the webhook's defaults, and the controller needs them.
        let network = [("enableDNSHostnames", Value::Bool(true)), ("publishNotReadyAddresses", Value::Bool(true))];
        set(&mut object, "spec.network", table(network));
        set(&mut object, "spec.successPolicy", success.into());
        set(&mut object, "spec.replicatedJobs", jobs);

        let Some(changes) = &spec.jobset.patch else { return Ok(object) };
        let patched = patch::merge_tables(&object, changes);
        if policies::essentials(&patched) != policies::essentials(&object) {
            let error = Diagnostic::error(
                "this patch changes the JobSet's name, sweep's own labels or annotations, what its workers run, or when it has succeeded",
            );
            return Err(error.at(&changes.key).hint("leave those as `--dry-run` shows them without it").into());
        }
        Ok(patched)
    }
}

/// A Job inherits no labels from its set, so it gets those of its pods.
fn replicated(name: &str, replicas: u32, pods: u32, mut spec: Table, exclusive_over: Option<&str>) -> Value {
    spec.insert("completionMode", "Indexed".into());
    spec.insert("completions", int(pods));
    spec.insert("parallelism", int(pods));
    let metadata = present([
        ("labels", tree::table_at(&spec, "template.metadata.labels").into()),
        ("annotations", exclusive_over.map_or(Value::Null, |domain| table([(EXCLUSIVE.0, domain.into())]))),
    ]);
    let template = table([("metadata", metadata.into()), ("spec", spec.into())]);
    table([("name", name.into()), ("replicas", int(replicas)), ("template", template)])
}
