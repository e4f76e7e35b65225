//! Whether the objects that a sweep names are there, and fit for use.

use futures::future::join_all;
use itertools::Itertools;
use serde_json::Value;

use super::unknown::unknown;
use crate::planner::plan::Batch;
use crate::planner::spec::Volume;
use crate::targets::finding::{Finding, Severity};
use crate::targets::kubernetes::client::{CORE, Client, Request, Resource};
use crate::targets::kubernetes::failure::Failure;
use crate::targets::kubernetes::{kueue, secrets};

const PRIORITY_CLASSES: Resource = Resource::Other("apis/scheduling.k8s.io/v1", "priorityclasses");

struct NamedObject<'a> {
    subject: &'static str,
    /// The key of the sweep file that names it.
    key: &'static str,
    plural: &'static str,
    name: &'a str,
}

pub async fn diagnose(client: &Client, batch: &Batch) -> Vec<Finding> {
    let (objects, secrets, queue) =
        tokio::join!(built_in(client, batch), of_secrets(client, batch), of_kueue(client, batch));
    [objects, secrets, queue].concat()
}

async fn built_in(client: &Client, batch: &Batch) -> Vec<Finding> {
    let (spec, settings) = (&batch.plan.spec, &batch.plan.spec.kubernetes);
    let core = |plural| Resource::Other(CORE, plural);
    let mut wanted = Vec::new();
    let mut add = |subject, key, name, request| {
        wanted.push((NamedObject { subject, key, plural: Request::resource(&request).plural(), name }, request));
    };
    let name = client.destination.namespace.as_str();
    add("namespace", "kubernetes.namespace", name, Request::get(core("namespaces"), name).in_cluster());
    if let Some(name) = settings.service_account.as_ref().map(|name| &name.0) {
        add("account", "kubernetes.service_account", name, Request::get(core("serviceaccounts"), name));
    }
    if let Some(name) = settings.priority.as_ref().map(|name| &name.0) {
        add("priority", "kubernetes.priority", name, Request::get(PRIORITY_CLASSES, name).in_cluster());
    }
    for volume in spec.mounts.iter().map(|mount| &mount.source).unique() {
        if let Volume::Claim(name) = volume {
            add("volume", "mounts", name, Request::get(core("persistentvolumeclaims"), name));
        }
    }
    for name in settings.image_pull_secrets.iter().flat_map(|list| &list.0).map(|name| &name.0) {
        add("secret", "kubernetes.image_pull_secrets", name, Request::get(Resource::Secrets, name).only_metadata());
    }
    join_all(wanted.into_iter().map(async |(named, request)| named.judge(client.fetch(&request).await, batch))).await
}

async fn of_secrets(client: &Client, batch: &Batch) -> Vec<Finding> {
    let look_up = async |secret: secrets::Required<'_>| match secret.lack(client).await {
        Ok(None) => Severity::Fine.on("secret", format!("`{}` exists", secret.name)),
        Ok(Some(lack)) => Finding::from_diagnostic("secret", lack),
        Err(failure) => unknown("secret", &format!("`{}`", secret.name), &failure),
    };
    join_all(secrets::required(batch).map(look_up)).await
}

async fn of_kueue(client: &Client, batch: &Batch) -> Vec<Finding> {
    let settings = &batch.plan.spec.kubernetes;
    if (settings.queue.is_some() || settings.queue_priority.is_some()) && kueue::is_absent(client).await {
        let finding = Severity::Problem.on("CRD", "Kueue is not installed, so no queue holds anything back");
        return vec![finding.remedy("take out `kubernetes.queue`; `max_parallel` limits a sweep without it")];
    }
    let mut findings = Vec::new();
    if let Some(name) = &settings.queue {
        let named = NamedObject { subject: "queue", key: "kubernetes.queue", plural: "localqueues", name: &name.0 };
        let queue = kueue::queue(client, named.name).await;
        findings.push(match queue.as_ref().ok().and_then(|queue| kueue::condition(queue, "Active", "False")) {
            Some(inactive) => {
                let why = inactive["message"].as_str().unwrap_or_default();
                Severity::Warning
                    .on("queue", format!("`{}` admits nothing: {why}", named.name))
                    .remedy(kueue::IF_INACTIVE)
            }
            None => named.judge(queue, batch),
        });
    }
    if let Some(name) = &settings.queue_priority {
        let (key, plural) = ("kubernetes.queue_priority", "workloadpriorityclasses");
        let named = NamedObject { subject: "priority", key, plural, name: &name.0 };
        findings.push(named.judge(kueue::priority(client, named.name).await, batch));
    }
    findings
}

impl NamedObject<'_> {
    fn judge(&self, answer: Result<Value, Failure>, batch: &Batch) -> Finding {
        let Self { subject, key, plural, name } = *self;
        let object = match answer {
            Ok(object) => object,
            Err(failure) if failure.code() == Some(404) => {
                let finding = Severity::Problem.on(subject, format!("`{name}` does not exist"));
                return finding.remedy(format!("create it, or check `{key}` against `kubectl get {plural}`"));
            }
            Err(failure) => return unknown(subject, &format!("`{name}`"), &failure),
        };
        let is_for_one_node = |mode: &Value| mode.as_str().is_some_and(|mode| mode.starts_with("ReadWriteOnce"));
        let modes = object["spec"]["accessModes"].as_array();
        match object["status"]["phase"].as_str() {
            Some(phase @ ("Terminating" | "Lost")) => {
                Severity::Problem.on(subject, format!("`{name}` is {phase}")).remedy(format!("change `{key}`"))
            }
            Some("Pending") => Severity::Warning
                .on(subject, format!("`{name}` has no volume yet"))
                .remedy(format!("`kubectl describe pvc {name}` says whether it only waits for its first pod")),
            _ if modes.is_some_and(|modes| modes.iter().all(is_for_one_node)) && batch.plan.containers.len() > 1 => {
                Severity::Warning
                    .on(subject, format!("`{name}` can be mounted on only one node at a time"))
                    .remedy("use a ReadWriteMany claim, or max_parallel = 1")
            }
            _ => Severity::Fine.on(subject, format!("`{name}` exists")),
        }
    }
}
