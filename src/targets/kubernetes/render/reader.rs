//! The Job in which run folders are read. It only sleeps, and a shell joins it.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::template::JobTemplate;
use super::tree::{self, optional};
use super::{context, devices, names, patch, volumes};
use crate::model::error::{Diagnostic, Result};
use crate::model::value::{Table, Value, text};
use crate::planner::expr::table;
use crate::planner::spec::{Resources, Spec};
use crate::targets::folders::Place;

pub const CONTAINER: &str = "read";
/// The cluster ends and removes the Job this long after its client has last been heard from.
pub const LEASE_SECONDS: u64 = 90;
const SLEEP: &str = "trap exit TERM; while :; do sleep 3600 & wait; done";
/// The fields of the runs' pod that decide who reads, and whether and where a pod is let in.
const FROM_POD: [&str; 7] = [
    "securityContext",
    "serviceAccountName",
    "imagePullSecrets",
    "nodeSelector",
    "tolerations",
    "hostNetwork",
    "hostUsers",
];

/// Returns the Job. Its pod is the runs' own, cut down to one small container with the volume that has `output`.
pub fn job(place: &Place<'_>, name: &str) -> Result<Json> {
    let (spec, image) = (place.spec, place.image()?);
    let runs = pod_of_runs(spec, name, image)?;
    let items = |list: &Json| list.as_array().cloned().unwrap_or_default();
    let containers = items(&runs["spec"]["containers"]);
    let runner = containers.iter().find(|container| container["args"] == json!([SLEEP])).unwrap_or(&Json::Null);

    let path_of = |mount: &Json| mount["mountPath"].as_str().unwrap_or_default().to_owned();
    let around = items(&runner["volumeMounts"]).into_iter();
    let around = around.filter(|mount| Path::new(place.run_dirs).starts_with(path_of(mount)));
    let mut mount = around.max_by_key(|mount| path_of(mount).len()).ok_or_else(|| {
        Diagnostic::error(format!("no volume of the sweep holds {}, so it went with its containers", place.run_dirs))
    })?;
    mount["readOnly"] = true.into();
    let volume = items(&runs["spec"]["volumes"]).into_iter().find(|volume| volume["name"] == mount["name"]);

    let container = json!({
        "name": CONTAINER,
        "image": image,
        "imagePullPolicy": runner["imagePullPolicy"],
        "command": ["/bin/sh", "-c", SLEEP],
        // Without this, an image for CUDA gets all of its node's GPUs.
        "env": [{ "name": "NVIDIA_VISIBLE_DEVICES", "value": "void" }],
        "volumeMounts": [mount],
        // A quota may demand limits as well as requests.
        "resources": { "requests": { "cpu": "100m", "memory": "128Mi" }, "limits": { "cpu": "1", "memory": "512Mi" } },
        "securityContext": runner["securityContext"],
    });
    let mut pod = json!({
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "containers": [container],
        "volumes": [volume],
    });
    for field in FROM_POD.into_iter().filter(|field| !runs["spec"][field].is_null()) {
        pod[field] = runs["spec"][field].clone();
    }

    // It is labelled with neither a launch nor a sweep, so no command takes it for a part of one.
    let mut labels = json!(spec.labels.iter().collect::<std::collections::BTreeMap<_, _>>());
    labels[names::MANAGED_LABEL.0] = names::MANAGED_LABEL.1.into();
    labels[names::READER_LABEL] = name.into();
    // Some storage drivers are switched on by an annotation of the pod.
    let patched = runs["metadata"]["annotations"].as_object().into_iter().flatten();
    let patched = patched.map(|(key, value)| (key, value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    let annotations: Json = patched.chain(spec.annotations.iter().map(|(key, value)| (key, value.clone()))).collect();
    let metadata = json!({ "labels": labels, "annotations": annotations });
    let mut job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": LEASE_SECONDS,
            "ttlSecondsAfterFinished": 0,
            "template": { "metadata": metadata, "spec": pod },
        },
    });
    job["metadata"]["name"] = name.into();
    Ok(job)
}

/// Renders a pod of the sweep as its template and its patch make it, since either may add volumes or an identity.
fn pod_of_runs(spec: &Spec, name: &str, image: &str) -> Result<Json> {
    let (mut own_volumes, mut mounts, none) = (Vec::new(), Vec::new(), || Value::from_iter([]));
    volumes::add_own(spec, &mut own_volumes, &mut mounts);
    let container = table([
        ("image", image.into()),
        ("pull_policy", optional(spec.container.pull.map(|pull| pull.policy()))),
        ("ports", none()),
        ("command", none()),
        ("args", tree::list([SLEEP.into()])),
        ("env", none()),
        ("resources", Table::default().into()),
        ("volume_mounts", mounts.into_iter().collect()),
        ("volumes", own_volumes.into_iter().collect()),
    ]);
    let mut variables = spec.facts.names();
    for (name, value) in [
        ("sweep", table([("name", spec.name.as_str().into())])),
        ("vars", spec.vars.clone().into()),
        ("job", context::job(spec, None).into()),
        ("container", container),
        ("kubernetes", context::kubernetes(spec, &Resources::default())),
        ("resources", context::resources(&Resources::default())),
        ("runs", none()),
    ] {
        variables.insert(name, value);
    }
    tree::set(&mut variables, "job.name", name.into());
    // The volume may be held by a node with GPUs.
    let for_gpus = spec.variants.iter().map(|variant| devices::tolerations(spec, &variant.shape.resources));
    let for_gpus = for_gpus.max_by_key(Vec::len).unwrap_or_default();
    tree::append(&mut variables, "kubernetes.tolerations", for_gpus);
    // A template may need a run, and there is none here.
    let own = JobTemplate::new(spec.template.as_ref()).and_then(|mut template| template.render(variables.clone()));
    let mut job = own.or_else(|_| JobTemplate::new(None)?.render(variables))?;
    if let Some(patch) = &spec.kubernetes.patch {
        job = patch::merge_tables(&job, patch);
    }
    Ok(serde_json::from_str(&text::json(&tree::table_at(&job, "spec.template").into())).unwrap_or_default())
}

/// Has the pod go to this node if it can, since a volume may be there alone.
pub fn prefer_node(job: &mut Json, node: &str) {
    let term = json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": [node] }] });
    let preferences = json!([{ "weight": 100, "preference": term }]);
    job["spec"]["template"]["spec"]["affinity"] =
        json!({ "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": preferences } });
}
