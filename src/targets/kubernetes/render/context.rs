//! The variables of a Job's template. They are promised to users' templates.

use super::tree::{flag, int, optional, present};
use super::{devices, volumes};
use crate::model::run::record::FAILURE_CODES;
use crate::model::value::{Table, Value};
use crate::planner::expr::table;
use crate::planner::plan::Batch;
use crate::planner::spec::{Identity, Resources, Secret, SecretSource, Shape, Spec};
use crate::targets::runner::needs_job_uid;

/// One argument may hold 131,071 bytes, so the runner's input is cut into pieces.
const PIECE: usize = 100_000;
/// Time for the runner to report after it has killed its runs.
const REPORTING_SECONDS: u32 = 10;

/// The kubelet turns `$$` into `$` and expands `$(NAME)` in a container's command, arguments and variables.
pub fn escape(text: &str) -> String {
    text.replace('$', "$$")
}

/// `runner` is the script, or a command that reads it.
fn runner_words(runner: &str) -> impl Iterator<Item = Value> {
    ["/bin/sh".into(), "-c".into(), escape(runner).into(), "sweep".into()].into_iter()
}

/// A `command` would replace the image's entrypoint, so where that is kept, the runner is among the arguments.
pub fn args(spec: &Spec, runner: &str, mut input: &str) -> Value {
    let pieces = std::iter::from_fn(|| {
        let (piece, rest) = input.split_at(input.floor_char_boundary(PIECE));
        input = rest;
        (!piece.is_empty()).then(|| escape(piece).into())
    });
    spec.container.keep_entrypoint.then(|| runner_words(runner)).into_iter().flatten().chain(pieces).collect()
}

/// Returns the template's `job`, without its name. `indexed` has the completions and the parallelism.
pub fn job(spec: &Spec, indexed: Option<(usize, usize)>) -> Table {
    let (completions, parallelism) = indexed.unwrap_or((1, 1));
    Table::from_iter([
        ("name", Value::Null),
        ("indexed", Value::Bool(indexed.is_some())),
        ("completions", Value::Int(completions as i64)),
        ("parallelism", Value::Int(parallelism as i64)),
        ("failure_codes", FAILURE_CODES.map(|code| Value::Int(code.into())).collect()),
        ("termination_grace", int(spec.grace.0 + REPORTING_SECONDS)),
    ])
}

pub fn resources(resources: &Resources) -> Value {
    table([
        ("gpu", int(resources.gpu)),
        ("cpu", optional(resources.cpu)),
        ("memory", optional(resources.memory)),
        ("shm", optional(resources.shm.or(resources.memory))),
        ("disk", optional(resources.disk)),
        ("accelerator", optional(resources.accelerator.as_ref())),
    ])
}

pub fn kubernetes(spec: &Spec, resources: &Resources) -> Value {
    let settings = &spec.kubernetes;
    let selector = settings.node_selector.iter().flat_map(|labels| &labels.0).map(|(key, value)| (key.as_str(), value));
    let selector = selector.map(|(key, value)| (key, value.as_str().into())).collect();
    let selector = super::patch::merge_tables(&selector, &devices::node_selector(spec, resources));
    let tolerations = settings.tolerations.iter().flat_map(|list| &list.0).map(|toleration| {
        Value::from(present([
            ("key", optional(toleration.key.as_ref().map(|key| &key.0))),
            ("operator", optional(toleration.operator)),
            ("value", optional(toleration.value.as_ref().map(|value| &value.0))),
            ("effect", optional(toleration.effect)),
            ("tolerationSeconds", toleration.seconds.map_or(Value::Null, |seconds| int(seconds.0))),
        ]))
    });
    let secrets = settings
        .image_pull_secrets
        .iter()
        .flat_map(|list| &list.0)
        .map(|name| table([("name", name.0.as_str().into())]));
    table([
        ("queue", optional(settings.queue.as_ref().map(|name| &name.0))),
        ("priority", optional(settings.priority.as_ref().map(|name| &name.0))),
        ("service_account", optional(settings.service_account.as_ref().map(|name| &name.0))),
        ("scheduler", optional(settings.scheduler.as_ref().map(|name| &name.0))),
        ("node_selector", selector.into()),
        ("tolerations", tolerations.chain(devices::tolerations(spec, resources)).collect()),
        ("image_pull_secrets", secrets.collect()),
        ("security_context", security_context(&spec.identity)),
        ("host_ipc", Value::Bool(spec.container.host_ipc)),
        ("host_network", Value::Bool(spec.container.host_network)),
        ("ttl", settings.ttl.map_or(Value::Null, |ttl| int(ttl.0))),
    ])
}

fn security_context(identity: &Identity) -> Value {
    let id = |id: Option<u32>| id.map_or(Value::Null, int);
    let groups = identity.groups.iter().map(|group| int(*group));
    let groups = if identity.groups.is_empty() { Value::Null } else { groups.collect() };
    present([("runAsUser", id(identity.uid)), ("runAsGroup", id(identity.gid)), ("supplementalGroups", groups)]).into()
}

pub fn variable(name: &str, value: &str) -> Value {
    table([("name", name.into()), ("value", escape(value).into())])
}

/// Returns a variable whose value is a field of its pod.
pub fn field_variable(name: &str, path: &str) -> Value {
    table([("name", name.into()), ("valueFrom", table([("fieldRef", table([("fieldPath", path.into())]))]))])
}

/// Returns the Secret that has the value, and its key there. `own` is the Secret with this machine's values.
pub fn secret_reference<'a>(own: &str, secret: &'a Secret) -> (String, &'a String) {
    match &secret.source {
        SecretSource::Cluster { secret, key } => (secret.clone(), key),
        _ => (own.to_owned(), &secret.name),
    }
}

fn secret_variable(own: &str, secret: &Secret) -> Value {
    let (name, key) = secret_reference(own, secret);
    // The launch's own Secret comes after its first Job, whose pod must wait for it. So that is never
    // optional, and a value that is left out is empty in it.
    let optional = flag(secret.optional && !secret.is_from_this_machine());
    let source = present([("name", name.into()), ("key", key.as_str().into()), ("optional", optional)]);
    table([("name", secret.name.as_str().into()), ("valueFrom", table([("secretKeyRef", source.into())]))])
}

/// Returns the container's variables, of which `env` are the plain ones.
pub fn env(batch: &Batch, env: &[(&str, &str)], uid_label: &str, own_secret: &str) -> Value {
    let env = env.iter().map(|(name, value)| variable(name, value));
    let uid = field_variable("sweep_job", &format!("metadata.labels['{uid_label}']"));
    let env = env.chain(needs_job_uid(&batch.header).then_some(uid));
    env.chain(batch.plan.spec.secrets.iter().map(|secret| secret_variable(own_secret, secret))).collect()
}

/// Returns the template's `container`, without its arguments. `files` are as for `volumes::of_pod`.
pub fn container(
    batch: &Batch,
    shape: &Shape,
    resources: &Resources,
    env: Value,
    runner: &str,
    files: &[(String, String)],
) -> Table {
    let spec = &batch.plan.spec;
    let (device, number) = devices::request(spec, resources);
    let number = if number > 0 { number.to_string().into() } else { Value::Null };
    let amounts = |cpu, memory| {
        let disk = ("ephemeral-storage", optional(resources.disk));
        present([("cpu", optional(cpu)), ("memory", optional(memory)), disk, (device, number.clone())])
    };
    let bounds = [
        ("requests", amounts(resources.cpu, resources.memory)),
        ("limits", amounts(resources.cpu_limit, resources.memory_limit)),
    ];
    let bounds =
        bounds.into_iter().filter(|(_, amounts)| !amounts.is_empty()).map(|(bound, amounts)| (bound, amounts.into()));
    let ports = spec.container.ports.iter().map(|port| table([("containerPort", Value::Int((*port).into()))]));
    let (volumes, mounts) = volumes::of_pod(batch, resources, files);
    Table::from_iter([
        ("image", optional(shape.image.as_ref())),
        ("pull_policy", optional(spec.container.pull.map(|pull| pull.policy()))),
        ("ports", ports.collect()),
        ("command", if spec.container.keep_entrypoint { Value::from_iter([]) } else { runner_words(runner).collect() }),
        ("args", Value::Null),
        ("env", env),
        ("resources", bounds.collect::<Table>().into()),
        ("volume_mounts", mounts.into_iter().collect()),
        ("volumes", volumes.into_iter().collect()),
    ])
}
