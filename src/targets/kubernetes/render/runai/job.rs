//! A plain Job for the scheduler of Run:ai or KAI.

use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::{KeyPath, Table};
use crate::planner::expr::table;
use crate::planner::plan::Batch;
use crate::planner::spec::{Resources, Spec};
use crate::targets::kubernetes::render::devices;
use crate::targets::kubernetes::render::form::{Form, Unit};
use crate::targets::kubernetes::render::tree::{self, int, set, set_key};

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
}
