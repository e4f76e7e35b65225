//! Asks a cluster about each thing that a launch needs. It changes nothing, and what it may not see is `unknown`.

pub(super) mod room;

use std::collections::BTreeMap;

use futures::future::join_all;
use http::Method;
use itertools::Itertools;
use serde_json::{Value, json};

use super::check::KUEUE_VERSIONS;
use super::client::{Client, Request, Resource};
use super::failure::Failure;
use super::{kinds, secrets};
use crate::error::Result;
use crate::plan::Launch;
use crate::render::kubernetes::{Kind, Manifest};
use crate::spec::{SecretSource, Volume};
use crate::target::finding::{Finding, Verdict};

/// The minor versions that first had a pod failure policy, and a backoff limit for each index.
const OLDEST: (u32, u32) = (26, 29);
const CORE: &str = "api/v1";

pub async fn examine(client: &Client, launch: &Launch, manifests: &[Manifest]) -> Result<Vec<Finding>> {
    let version = client.fetch::<Value>(&Request::path("version")).await.map_err(|failure| client.error(failure))?;
    let samples = manifests.iter().filter(|manifest| manifest.is_sample);
    let samples: Vec<Value> = samples.filter_map(|sample| serde_json::from_str(&sample.json).ok()).collect();
    let pods = samples.iter().flat_map(pods_in).collect_vec();
    let used = manifests.iter().map(|manifest| manifest.kind).dedup().collect_vec();
    let doctor = Doctor { client, launch };
    let (named, kinds, rights, room) = tokio::join!(
        doctor.named_objects(),
        join_all(used.iter().filter(|kind| ![Kind::Job, Kind::ConfigMap].contains(kind)).map(|kind| doctor.crd(*kind))),
        doctor.rights(&used),
        doctor.room(&pods, manifests)
    );
    let is_indexed = samples.iter().any(|sample| sample["spec"]["backoffLimitPerIndex"].is_number());
    Ok([vec![server(&version, is_indexed)], kinds, rights, named, room].concat())
}

/// The pod specs anywhere in an object.
fn pods_in(object: &Value) -> Vec<&Value> {
    match object {
        Value::Object(fields) if fields.contains_key("containers") => vec![object],
        Value::Object(fields) => fields.values().flat_map(pods_in).collect(),
        Value::Array(items) => items.iter().flat_map(pods_in).collect(),
        _ => Vec::new(),
    }
}

fn server(version: &Value, is_indexed: bool) -> Finding {
    let name = format!("Kubernetes {}", version["gitVersion"].as_str().unwrap_or("of an unknown version"));
    let needed = if is_indexed { OLDEST.1 } else { OLDEST.0 };
    // Managed clusters write "29+".
    match version["minor"].as_str().and_then(|minor| minor.trim_end_matches('+').parse::<u32>().ok()) {
        Some(minor) if minor >= needed => Verdict::Fine.on("server", name),
        Some(_) => Verdict::Problem
            .on("server", format!("{name} is older than 1.{needed}"))
            .remedy("upgrade the cluster; kubernetes.layout = \"jobs\" needs only 1.26"),
        None => Verdict::Unknown.on("server", name),
    }
}

fn unknown(subject: &'static str, what: &str, failure: &Failure) -> Finding {
    let why = if failure.lacks_rights() { "you may not look" } else { failure.message() };
    Verdict::Unknown.on(subject, format!("{what}: {why}"))
}

/// An object that the sweep names.
struct Named<'a> {
    subject: &'static str,
    request: Request<'a>,
    name: &'a str,
    /// The key of the sweep file that names it.
    key: &'static str,
}

struct Doctor<'a> {
    client: &'a Client,
    launch: &'a Launch,
}

impl<'a> Doctor<'a> {
    async fn crd(&self, kind: Kind) -> Finding {
        let (resource, name) = (kinds::resource_of(kind), kinds::name_of(kind));
        match self.client.send(&Request::get(resource, "").with("limit", 1).only_metadata()).await {
            Ok(_) => Verdict::Fine.on("CRD", format!("{name} is installed")),
            Err(failure) if failure.code() == Some(404) => {
                Finding::from_diagnostic("CRD", kinds::naming_absence(kind, failure).explain(&self.client.destination))
            }
            Err(failure) => unknown("CRD", name, &failure),
        }
    }

    async fn rights(&self, used: &[Kind]) -> Vec<Finding> {
        const ALL: &[&str] = &["create", "get", "list", "watch", "patch", "delete"];
        let (needed, useful) = (Verdict::Problem, Verdict::Warning);
        let tops =
            used.iter().filter(|kind| **kind != Kind::ConfigMap).map(|kind| (kinds::resource_of(*kind), ALL, needed));
        let config_maps = if used.contains(&Kind::ConfigMap) { needed } else { useful };
        let secret = (Resource::Secrets, &["create", "patch"][..], needed);
        let wanted = tops.chain(secrets::is_needed(self.launch).then_some(secret)).chain([
            (Resource::Pods, &ALL[1..], needed),
            (Resource::Other(CORE, "pods/log"), &["get"], needed),
            (Resource::ConfigMaps, &["create", "get", "list", "patch", "delete"], config_maps),
            (Resource::Events, &["list"], useful),
        ]);
        let check = async |(resource, verbs, verdict): (Resource, &[&str], Verdict)| {
            let answers = join_all(verbs.iter().map(|verb| self.may(verb, resource))).await;
            let denied = match answers.into_iter().collect::<Result<Vec<bool>, _>>() {
                Ok(allowed) => {
                    verbs.iter().zip(allowed).filter(|(_, allowed)| !allowed).map(|(verb, _)| verb).join(", ")
                }
                Err(failure) => return Some(unknown("rights", resource.plural(), &failure)),
            };
            let cost = if verdict == useful { ", so `status` and `cancel` can do less" } else { "" };
            let finding = verdict.on("rights", format!("you may not {denied} {}{cost}", resource.plural()));
            (!denied.is_empty())
                .then(|| finding.remedy("ask for the Roles in docs/targets/kubernetes.md, or choose another `-n`"))
        };
        let lacks = join_all(wanted.map(check)).await.into_iter().flatten().collect_vec();
        if lacks.is_empty() { vec![Verdict::Fine.on("rights", "you have all that this sweep needs")] } else { lacks }
    }

    async fn may(&self, verb: &str, resource: Resource) -> Result<bool, Failure> {
        let (plural, subresource) = resource.plural().split_once('/').unwrap_or((resource.plural(), ""));
        let path = resource.group();
        let attributes = json!({
            "namespace": self.client.destination.namespace,
            "verb": verb,
            "group": path.strip_prefix("apis/").and_then(|path| path.split('/').next()).unwrap_or_default(),
            "resource": plural,
            "subresource": subresource,
        });
        let review = json!({ "spec": { "resourceAttributes": attributes } }).to_string();
        let reviews = Resource::Other("apis/authorization.k8s.io/v1", "selfsubjectaccessreviews");
        let answer: Value =
            self.client.fetch(&Request::new(Method::POST, reviews, "").in_cluster().body(&review)).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    async fn named_objects(&self) -> Vec<Finding> {
        let (spec, mut named) = (&self.launch.plan.spec, Vec::new());
        let settings = &spec.kubernetes;
        let mut add = |subject, key, resource, is_namespaced: bool, name: Option<&'a String>| {
            named.extend(name.map(|name| {
                let request = Request::get(resource, name);
                Named { subject, key, name, request: if is_namespaced { request } else { request.in_cluster() } }
            }));
        };
        let core = |plural| Resource::Other(CORE, plural);
        add("namespace", "kubernetes.namespace", core("namespaces"), false, Some(&self.client.destination.namespace));
        let account = settings.service_account.as_ref().map(|name| &name.0);
        add("account", "kubernetes.service_account", core("serviceaccounts"), true, account);
        let classes = Resource::Other("apis/scheduling.k8s.io/v1", "priorityclasses");
        add("priority", "kubernetes.priority", classes, false, settings.priority.as_ref().map(|name| &name.0));
        for name in settings.image_pull_secrets.iter().flat_map(|list| &list.0) {
            add("secret", "kubernetes.image_pull_secrets", Resource::Secrets, true, Some(&name.0));
        }
        for secret in spec.secrets.iter().filter(|secret| !secret.optional) {
            if let SecretSource::Cluster { secret, .. } = &secret.source {
                add("secret", "secrets", Resource::Secrets, true, Some(secret));
            }
        }
        for volume in spec.mounts.iter().map(|mount| &mount.source).unique() {
            if let Volume::Claim(claim) = volume {
                add("volume", "mounts", core("persistentvolumeclaims"), true, Some(claim));
            }
        }
        let (queue, class) = (settings.queue.as_ref(), settings.queue_priority.as_ref());
        let mut lack = None;
        if queue.or(class).is_some() {
            if let Some(version) = self.kueue_version().await {
                let kueue = |plural| Resource::Kueue(version, plural);
                add("queue", "kubernetes.queue", kueue("localqueues"), true, queue.map(|name| &name.0));
                let classes = kueue("workloadpriorityclasses");
                add("priority", "kubernetes.queue_priority", classes, false, class.map(|name| &name.0));
            } else {
                let finding = Verdict::Problem.on("CRD", "Kueue is not installed, so no queue holds anything back");
                lack = Some(finding.remedy("take out `kubernetes.queue`; `max_parallel` limits a sweep without it"));
            }
        }
        join_all(named.into_iter().map(|named| self.look_up(named))).await.into_iter().chain(lack).collect()
    }

    async fn kueue_version(&self) -> Option<&'static str> {
        for version in KUEUE_VERSIONS {
            if self.client.send(&Request::path(&Resource::Kueue(version, "").group())).await.is_ok() {
                return Some(version);
            }
        }
        None
    }

    async fn look_up(&self, Named { subject, request, name, key }: Named<'_>) -> Finding {
        let plural = request.resource().plural();
        let request = if subject == "secret" { request.only_metadata() } else { request };
        let object: Value = match self.client.fetch(&request).await {
            Ok(object) => object,
            Err(failure) if failure.code() == Some(404) => {
                let finding = Verdict::Problem.on(subject, format!("`{name}` does not exist"));
                return finding.remedy(format!("create it, or check `{key}` against `kubectl get {plural}`"));
            }
            Err(failure) => return unknown(subject, &format!("`{name}`"), &failure),
        };
        let is_for_one_node = |mode: &Value| mode.as_str().is_some_and(|mode| mode.starts_with("ReadWriteOnce"));
        let modes = object["spec"]["accessModes"].as_array();
        match object["status"]["phase"].as_str() {
            Some(phase @ ("Terminating" | "Lost")) => {
                Verdict::Problem.on(subject, format!("`{name}` is {phase}")).remedy(format!("change `{key}`"))
            }
            Some("Pending") => Verdict::Warning
                .on(subject, format!("`{name}` has no volume yet"))
                .remedy(format!("`kubectl describe pvc {name}` says whether it only waits for its first pod")),
            _ if modes.is_some_and(|modes| modes.iter().all(is_for_one_node))
                && self.launch.plan.containers.len() > 1 =>
            {
                Verdict::Warning
                    .on(subject, format!("`{name}` can be mounted on only one node at a time"))
                    .remedy("use a ReadWriteMany claim, or max_parallel = 1")
            }
            _ => Verdict::Fine.on(subject, format!("`{name}` exists")),
        }
    }

    async fn room(&self, pods: &[&Value], manifests: &[Manifest]) -> Vec<Finding> {
        let list = async |request| self.client.list::<Value>(request).await.map(|(items, _)| items);
        let of = |plural| Request::get(Resource::Other(CORE, plural), "");
        let (quotas, nodes) = tokio::join!(list(of("resourcequotas")), list(of("nodes").in_cluster()));
        let mut objects = BTreeMap::new();
        for resource in manifests.iter().map(|manifest| kinds::resource_of(manifest.kind)) {
            let group =
                resource.group().strip_prefix("apis/").and_then(|path| Some(format!(".{}", path.split_once('/')?.0)));
            *objects.entry(format!("count/{}{}", resource.plural(), group.unwrap_or_default())).or_default() += 1;
        }
        let quotas = quotas.map_or_else(
            |failure| vec![unknown("quota", "the namespace's quotas", &failure)],
            |quotas| room::in_quotas(pods, &objects, &quotas),
        );
        let nodes = match nodes {
            Ok(_) if pods.is_empty() => {
                vec![Verdict::Unknown.on("nodes", "the scheduler makes the pods, so only it can tell")]
            }
            Ok(nodes) => {
                pods.iter().map(|pod| room::on_nodes(pod, &nodes)).unique_by(|found| found.detail.clone()).collect()
            }
            Err(failure) => vec![unknown("nodes", "the cluster's nodes", &failure)],
        };
        [quotas, nodes].concat()
    }
}
