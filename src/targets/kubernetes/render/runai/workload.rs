//! A TrainingWorkload or InteractiveWorkload of `run.ai/v2alpha1`. It has no pod template: each setting is a field.

use itertools::Itertools;

use super::rules::{INPUT, WORK};
use super::start;
use crate::model::error::{Diagnostic, Diagnostics, Result, Span};
use crate::model::value::{Table, Value};
use crate::planner::expr::table;
use crate::planner::plan::Batch;
use crate::planner::spec::runai::ServiceType;
use crate::planner::spec::{Spec, Volume};
use crate::targets::kubernetes::render::folders::RUNNER_OPTIONS;
use crate::targets::kubernetes::render::form::{Form, Unit};
use crate::targets::kubernetes::render::manifest::Kind;
use crate::targets::kubernetes::render::tree::{self, flag, int, optional, present};
use crate::targets::kubernetes::render::{context, layout, names, patch, pieces};
use crate::targets::runner::{RunnerOptions, Script};

/// A variable whose value starts with this is read from a Secret.
const FROM_SECRET: &str = "SECRET:";

pub struct WorkloadForm;

/// Returns the settings for which a workload has no documented field.
pub fn unsupported_settings(batch: &Batch) -> Vec<&'static str> {
    let (spec, settings) = (&batch.plan.spec, &batch.plan.spec.kubernetes);
    let found = [
        ("`kubernetes.queue`", settings.queue.is_some() || settings.queue_priority.is_some()),
        ("`kubernetes.priority`", settings.priority.is_some()),
        ("`kubernetes.service_account`", settings.service_account.is_some()),
        ("`kubernetes.node_selector`", settings.node_selector.is_some()),
        ("`kubernetes.tolerations`", settings.tolerations.is_some()),
        ("`kubernetes.scheduler`", settings.scheduler.is_some()),
        ("`kubernetes.ttl`", settings.ttl.is_some()),
        ("`kubernetes.max_restarts`", settings.max_restarts.is_some()),
        ("`kubernetes.gpu_resource`", settings.gpu_resource.is_some()),
        ("`kubernetes.template`", settings.template.is_some()),
        ("`kubernetes.patch`", settings.patch.is_some()),
        ("several `image_pull_secrets`", settings.image_pull_secrets.as_ref().is_some_and(|names| names.0.len() > 1)),
        ("`resources.accelerator`", spec.variants.iter().any(|variant| variant.shape.resources.accelerator.is_some())),
        ("`resources.disk`", spec.variants.iter().any(|variant| variant.shape.resources.disk.is_some())),
        ("`host_path` mounts", spec.mounts.iter().any(|mount| matches!(mount.source, Volume::HostPath(_)))),
        (
            "a cluster's optional secrets",
            spec.secrets.iter().any(|secret| secret.optional && !secret.is_from_this_machine()),
        ),
    ];
    let found = found.into_iter().filter(|(_, is_used)| *is_used).map(|(setting, _)| setting);
    found.chain(layout::needs_indexing(&batch.plan).map(|(setting, _)| setting)).collect()
}

fn scalar(value: Value) -> Value {
    if value == Value::Null { value } else { table([("value", value)]) }
}

fn items<K: AsRef<str>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    let mut items = Table::default();
    entries.into_iter().for_each(|(key, value)| items.insert(key.as_ref(), scalar(value)));
    if items.is_empty() { Value::Null } else { table([("items", items.into())]) }
}

fn numbered(stem: &str, values: impl IntoIterator<Item = Value>) -> Value {
    items(values.into_iter().enumerate().map(|(number, value)| (format!("{stem}--{number}"), value)))
}

impl Form for WorkloadForm {
    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) {
        let (spec, beyond) = (&batch.plan.spec, unsupported_settings(batch));
        super::rules::check_fraction(spec, diagnostics);
        if !beyond.is_empty() {
            let chosen_by = spec.runai.form.as_ref().map(|form| &form.span);
            let chosen_by = chosen_by.or(super::job::unsupported_settings(spec).next().map(|(_, span)| span));
            let error = Diagnostic::error(format!("a Run:ai workload cannot honour {}", beyond.join(", ")))
                .label(chosen_by, "asks for workloads");
            diagnostics.push(
                error.hint("leave one of the two out; `runai.patch` sets any field that your cluster's workloads have"),
            );
        }
    }

    fn kind(&self, spec: &Spec) -> Kind {
        super::rules::workload_kind(spec)
    }

    fn runner_options(&self) -> RunnerOptions<'static> {
        RunnerOptions { work: Some(WORK), input: INPUT, ..RUNNER_OPTIONS }
    }

    fn wrap(&self, unit: &Unit<'_>, job: Table, input: &str) -> Result<Table> {
        let (batch, spec) = (unit.batch, &unit.batch.plan.spec);
        // The kubelet would rewrite a `$`, and nothing says whether Run:ai guards it.
        let is_plain =
            |(_, value): &(&str, &str)| !value.is_empty() && !value.contains('$') && !value.starts_with(FROM_SECRET);
        let (plain, exported): (Vec<_>, Vec<_>) = Script::new(batch).container_env().into_iter().partition(is_plain);
        let start = start::pack(batch, input, &exported);
        let secrets = spec.secrets.iter().map(|secret| {
            let (name, key) = context::secret_reference(unit.secret, secret);
            (secret.name.clone(), format!("{FROM_SECRET}{name},{key}"))
        });
        let plain = plain.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        let environment = plain.chain(secrets).chain(start.variables).map(|(name, value)| (name, value.into()));
        let (command, arguments) = match spec.container.keep_entrypoint {
            true => (Value::Null, format!("/bin/sh {}", start.arguments)),
            false => ("/bin/sh".into(), start.arguments),
        };
        let of_pod = |field: &str| tree::table_at(&job, &format!("spec.template.metadata.{field}"));
        let (mut labels, annotations) = (of_pod("labels"), of_pod("annotations"));
        labels.insert(names::OWNER_LABEL, unit.name.into());
        let annotations = annotations.iter().filter(|(key, _)| *key != names::RUNNER_CONTAINER);

        let scalars = [("name", unit.name.into()), ("command", command), ("arguments", arguments.into())];
        let scalars = scalars.into_iter().chain(node(unit)).chain(container(unit)).chain(identity(spec));
        let lists = [
            ("environment", items(environment)),
            ("labels", items(labels.iter().map(|(key, value)| (key, value.clone())))),
            ("annotations", items(annotations.map(|(key, value)| (key, value.clone())))),
        ];
        let fields = scalars.map(|(field, value)| (field, scalar(value))).chain(lists).chain(attachments(batch));
        let object = Table::from_iter([
            ("apiVersion", "run.ai/v2alpha1".into()),
            ("kind", if spec.interactive { "InteractiveWorkload" } else { "TrainingWorkload" }.into()),
            ("metadata", tree::table_at(&job, "metadata").into()),
            ("spec", present(fields).into()),
        ]);
        match &spec.runai.patch {
            Some(changes) => patched(object, changes, &changes.key),
            None => Ok(object),
        }
    }
}

/// A patch may add to the metadata, by which the launch is found again, and replaces none of it.
fn patched(mut workload: Table, changes: &Table, span: &Span) -> Result<Table> {
    let ours = ["spec.name", "spec.command", "spec.arguments", "spec.completions", "metadata.namespace"];
    let is_stray = changes.keys().any(|key| !["spec", "metadata"].contains(&key));
    if is_stray || ours.iter().any(|path| tree::get(changes, path).is_some()) {
        let error = Diagnostic::error("this patch changes the workload's name, its kind or what it runs").at(span);
        return Err(error.hint("write other fields, as in patch.spec.tty.value = true").into());
    }
    let metadata = patch::merge_tables(&tree::table_at(changes, "metadata"), &tree::table_at(&workload, "metadata"));
    let fields = patch::merge_tables(&tree::table_at(&workload, "spec"), &tree::table_at(changes, "spec"));
    workload.insert("metadata", metadata.into());
    workload.insert("spec", fields.into());
    Ok(workload)
}

fn node(unit: &Unit<'_>) -> [(&'static str, Value); 9] {
    let (spec, resources, settings) = (&unit.batch.plan.spec, unit.resources, &unit.batch.plan.spec.runai);
    let gpu = settings.gpu_fraction.as_ref().map_or(resources.gpu.to_string(), |fraction| fraction.0.to_string());
    let pools = settings.node_pools.as_ref().map(|pools| pools.0.iter().map(|pool| &pool.0).join(" "));
    // If the limit were left out, it would be six.
    let backoff = (!spec.interactive).then(|| int(settings.backoff_limit.map_or(0, |limit| limit.0)));
    [
        ("gpu", gpu.into()),
        ("cpu", optional(resources.cpu)),
        ("cpuLimit", optional(resources.cpu_limit)),
        ("memory", optional(resources.memory)),
        ("memoryLimit", optional(resources.memory_limit)),
        ("nodeType", optional(settings.node_type.as_ref().map(|name| &name.0))),
        ("nodePools", optional(pools.filter(|pools| !pools.is_empty()))),
        ("backoffLimit", backoff.unwrap_or(Value::Null)),
        ("preemptible", flag(spec.interactive && settings.preemptible == Some(true))),
    ]
}

fn container(unit: &Unit<'_>) -> [(&'static str, Value); 6] {
    let (plan, settings) = (&unit.batch.plan, &unit.batch.plan.spec.container);
    let pull_secret = plan.spec.kubernetes.image_pull_secrets.as_ref().and_then(|names| Some(&names.0.first()?.0));
    [
        ("image", optional(plan.shape_of(unit.container).image.as_ref())),
        ("imagePullPolicy", optional(settings.pull.map(|pull| pull.policy()))),
        ("imagePullSecrets", optional(pull_secret)),
        ("hostIpc", flag(settings.host_ipc)),
        ("hostNetwork", flag(settings.host_network)),
        ("largeShm", flag(!settings.host_ipc)),
    ]
}

fn identity(spec: &Spec) -> [(&'static str, Value); 6] {
    let identity = &spec.identity;
    let has_ids = identity.uid.or(identity.gid).is_some() || !identity.groups.is_empty();
    [
        ("runAsUser", flag(has_ids)),
        ("runAsUid", identity.uid.map_or(Value::Null, int)),
        ("runAsGid", identity.gid.map_or(Value::Null, int)),
        ("supplementalGroups", optional(Some(identity.groups.iter().join(";")).filter(|ids| !ids.is_empty()))),
        ("username", optional(identity.user.as_ref())),
        // An entrypoint that makes the account does so through `su`.
        ("allowPrivilegeEscalation", flag(spec.container.keep_entrypoint && identity.user.is_some())),
    ]
}

/// Returns the fields for volumes and ports.
fn attachments(batch: &Batch) -> [(&'static str, Value); 5] {
    let spec = &batch.plan.spec;
    let claims = spec.mounts.iter().filter_map(|mount| {
        let Volume::Claim(claim) = &mount.source else { return None };
        Some(table([
            ("claimName", claim.as_str().into()),
            ("existingPvc", Value::Bool(true)),
            ("path", mount.path.as_str().into()),
            ("readOnly", Value::Bool(mount.read_only)),
        ]))
    });
    let code = pieces::of(&batch.header)
        .into_iter()
        .map(|piece| (piece.volume, table([("name", piece.config_map.into()), ("mountPath", piece.folder.into())])));
    let scratch = spec.scratch_home().into_iter().chain(spec.interactive.then_some(WORK));
    let ports = &spec.container.ports;
    let port = |port: &u16| table([("container", int((*port).into())), ("external", int((*port).into()))]);
    let service = spec.runai.service_type.as_deref().unwrap_or(&ServiceType::ClusterIp);
    [
        ("pvcs", numbered("pvc", claims)),
        ("configMapVolumes", items(code)),
        ("emptyDirVolumes", numbered("scratch", scratch.map(|path| table([("path", path.into())])))),
        ("ports", numbered("port", ports.iter().map(port))),
        ("serviceType", scalar(optional(Some(service).filter(|_| !ports.is_empty())))),
    ]
}
