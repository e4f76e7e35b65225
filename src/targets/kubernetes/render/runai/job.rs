//! A plain Job for the scheduler of Run:ai or KAI.

use crate::model::error::{Diagnostic, Diagnostics, Result, Span};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::expr::table;
use crate::planner::plan::Batch;
use crate::planner::spec::{Resources, Spec};
use crate::targets::kubernetes::render::form::{Form, Unit};
use crate::targets::kubernetes::render::tree::{self, int, set, set_key};
use crate::targets::kubernetes::render::{devices, metadata, restarts};

/// The exit code after TERM, which is also the runner's.
const STOPPED: i32 = 143;
/// The exit code after KILL. The kubelet also gives it to a container that was deleted before it started.
const KILLED: i32 = 137;
/// The init container during which the image is pulled.
const PULL: &str = "sweep-pull";

pub struct JobForm;

/// Returns the settings that only a workload can honour.
pub fn unsupported_settings(spec: &Spec) -> impl Iterator<Item = (&'static str, &Span)> {
    let settings = &spec.runai;
    let pools = settings.node_pools.as_ref().filter(|pools| pools.0.len() > 1);
    let found = [
        pools.map(|pools| ("several `node_pools`", &pools.span)),
        settings.service_type.as_ref().map(|kind| ("`service_type`", &kind.key)),
        settings.patch.as_ref().map(|patch| ("`runai.patch`", &patch.key)),
    ];
    found.into_iter().flatten()
}

impl Form for JobForm {
    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) {
        super::rules::check_fraction(&batch.plan.spec, diagnostics);
        for (setting, span) in unsupported_settings(&batch.plan.spec) {
            let error = Diagnostic::error(format!("a plain Job cannot honour {setting}")).at(span);
            diagnostics.push(error.hint("leave it out, or set runai.form = \"workloads\""));
        }
    }

    fn adjust(&self, spec: &Spec, resources: &Resources, variables: &mut Table) {
        if spec.kubernetes.scheduler.is_none() {
            set(variables, "kubernetes.scheduler", "runai-scheduler".into());
        }
        if let Some(node_type) = &spec.runai.node_type {
            set_key(variables, "kubernetes.node_selector", "run.ai/type", node_type.0.as_str().into());
        }
        // A pod that asks for a part of a GPU may not ask for a whole one too.
        for bound in ["requests", "limits"].into_iter().filter(|_| spec.runai.gpu_fraction.is_some()) {
            variables
                .unset(&KeyPath::parse("container.resources").child(bound).child(devices::request(spec, resources).0));
        }
        let mount = table([("name", "sweep".into()), ("mountPath", super::rules::WORK.into())]);
        tree::append(variables, "container.volume_mounts", [mount]);
    }

    fn customize_job(&self, unit: &Unit<'_>, mut job: Table) -> Table {
        let (spec, settings) = (&unit.batch.plan.spec, &unit.batch.plan.spec.runai);
        let [project, pool, preemptible] = match spec.is_for_kai() {
            true => ["kai.scheduler/queue", "kai.scheduler/node-pool", "build-preemptible"],
            false => ["project", "runai/node-pool", "interactive-preemptible"],
        };
        let class = if settings.preemptible == Some(true) { preemptible } else { "build" };
        let labels = [
            (project, settings.project.as_ref().map(|name| name.0.as_str())),
            (pool, settings.node_pools.as_ref().and_then(|pools| Some(pools.0.first()?.0.as_str()))),
            ("priorityClassName", Some(class).filter(|_| spec.interactive && spec.kubernetes.priority.is_none())),
        ];
        for (key, value) in labels.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            set_key(&mut job, "metadata.labels", key, value.into());
            set_key(&mut job, "spec.template.metadata.labels", key, value.into());
        }
        if let Some(fraction) = &settings.gpu_fraction {
            set_key(&mut job, "spec.template.metadata.annotations", "gpu-fraction", fraction.0.to_string().into());
        }
        if let Some(limit) = settings.backoff_limit {
            let is_indexed = tree::get(&job, "spec.completionMode").is_some();
            set(&mut job, if is_indexed { "spec.backoffLimitPerIndex" } else { "spec.backoffLimit" }, int(limit.0));
        }
        job
    }

    /// These schedulers preempt by deleting the pod, which would otherwise pass for its failure. The rules name their
    /// containers, since a sidecar ends with these codes in every pod.
    fn wrap(&self, _: &Unit<'_>, mut job: Table, _: &str) -> Result<Table> {
        let spec = tree::table_at(&job, "spec");
        let rules = [
            restarts::on_exit("Count", &metadata::runner_name(&spec), [STOPPED]),
            restarts::on_exit("Count", PULL, [KILLED, STOPPED]),
        ];
        let puller = metadata::runner_container(&spec).map(|runner| puller(&runner));
        prepend(&mut job, "spec.podFailurePolicy.rules", rules);
        prepend(&mut job, "spec.template.spec.initContainers", puller);
        Ok(job)
    }
}

/// Returns an init container that does nothing. A runner that is preempted during its pull would get the same exit code
/// as one that has run out of memory, and only the first should be replaced. So this one waits for the image instead.
fn puller(runner: &Table) -> Value {
    let command = tree::list(["/bin/sh", "-c", ":"].map(Value::from));
    let copied = ["image", "imagePullPolicy", "resources", "securityContext"];
    let copied = copied.into_iter().filter_map(|field| Some((field, runner.get(field)?.clone())));
    [("name", PULL.into()), ("command", command)].into_iter().chain(copied).collect::<Table>().into()
}

fn prepend(job: &mut Table, path: &str, items: impl IntoIterator<Item = Value>) {
    let items = items.into_iter().chain(tree::list_at(job, path)).collect();
    set(job, path, items);
}
