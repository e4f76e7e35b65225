//! Run:ai as its documentation describes it. Its CRDs are not public, so these are written from the documented
//! fields and from published manifests: they show that sweep keeps to those, and no more.

use serde_json::{Map, Value, json};

use super::{install, is_owned_by, owned_by};
use crate::api::{Api, INTERACTIVE_WORKLOADS, JOBS, PODS, TRAINING_WORKLOADS};
use crate::cluster::Cluster;
use crate::gates::name_of;

const SCHEDULERS: [&str; 2] = ["runai-scheduler", "kai-scheduler"];

pub(super) fn install_crds(cluster: &Cluster) {
    for (path, kind, own_field) in [
        (TRAINING_WORKLOADS, "TrainingWorkload", ("backoffLimit", "integer")),
        (INTERACTIVE_WORKLOADS, "InteractiveWorkload", ("preemptible", "boolean")),
    ] {
        let name = format!("{}s.run.ai", kind.to_lowercase());
        install(cluster, path, || crd(&name, kind, own_field).to_string());
    }
}

fn crd(name: &str, kind: &str, own_field: (&str, &str)) -> Value {
    let object = |fields: &[(&str, &str)]| {
        let fields: Map<_, _> = fields.iter().map(|(name, kind)| (name.to_string(), json!({ "type": kind }))).collect();
        json!({ "type": "object", "properties": fields })
    };
    let field = |name: &str, schema: Value| json!({ "type": "object", "properties": { name: schema } });
    let scalars = [
        ("string", "name image imagePullPolicy imagePullSecrets command arguments workingDir gpu cpu cpuLimit memory"),
        ("string", "memoryLimit supplementalGroups username nodePools nodeType serviceType"),
        ("integer", "runAsUid runAsGid"),
        ("boolean", "active runAsUser allowPrivilegeEscalation hostIpc hostNetwork largeShm stdin tty"),
        (own_field.1, own_field.0),
    ];
    let scalars =
        scalars.iter().flat_map(|(kind, names)| names.split(' ').map(move |name| (name, object(&[("value", kind)]))));
    let text = || json!({ "type": "string" });
    let lists = [
        ("environment", text()),
        ("labels", text()),
        ("annotations", text()),
        (
            "pvcs",
            object(&[("claimName", "string"), ("existingPvc", "boolean"), ("path", "string"), ("readOnly", "boolean")]),
        ),
        ("configMapVolumes", object(&[("name", "string"), ("mountPath", "string")])),
        ("emptyDirVolumes", object(&[("path", "string")])),
        ("ports", object(&[("container", "integer"), ("external", "integer")])),
    ];
    let lists = lists.map(|(name, item)| {
        (name, field("items", json!({ "type": "object", "additionalProperties": field("value", item) })))
    });
    let fields: Map<_, _> = scalars.chain(lists).map(|(name, schema)| (name.to_owned(), schema)).collect();
    let schema = json!({ "openAPIV3Schema": field("spec", json!({ "type": "object", "properties": fields })) });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": name },
        "spec": {
            "group": "run.ai",
            "scope": "Namespaced",
            "names": { "kind": kind, "plural": name.split('.').next() },
            "versions": [{ "name": "v2alpha1", "served": true, "storage": true, "schema": schema }],
        },
    })
}

pub(super) fn reconcile(api: &Api) {
    let (jobs, pods) = (api.list(JOBS), api.list(PODS));
    // A Job stands for the RunaiJob, and like it has none of the workload's labels.
    for workload in api.list(TRAINING_WORKLOADS) {
        let (name, is_suspended) = (name_of(&workload), workload["spec"]["active"]["value"] == false);
        match jobs.iter().find(|job| is_owned_by(job, &workload)) {
            Some(job) if job["spec"]["suspend"] == is_suspended => {}
            Some(_) => api.patch(JOBS, &name, &json!({ "spec": { "suspend": is_suspended } })),
            None => {
                let preempted = json!({ "action": "Ignore", "onExitCodes": { "operator": "In", "values": [143] } });
                let spec = json!({
                    "suspend": is_suspended,
                    "backoffLimit": workload["spec"]["backoffLimit"]["value"],
                    "podFailurePolicy": { "rules": [preempted] },
                    "template": pod(&workload, "Never"),
                });
                let metadata =
                    json!({ "name": name, "ownerReferences": owned_by(&workload), "labels": { "release": name } });
                api.create(JOBS, &json!({ "metadata": metadata, "spec": spec }));
            }
        }
    }
    for workload in api.list(INTERACTIVE_WORKLOADS) {
        let name = format!("{}-0-0", name_of(&workload));
        match (workload["spec"]["active"]["value"] != false, pods.iter().any(|pod| name_of(pod) == name)) {
            (true, false) => {
                let mut pod = pod(&workload, "Always");
                pod["metadata"]["name"] = name.into();
                pod["metadata"]["ownerReferences"] = owned_by(&workload);
                api.create(PODS, &pod);
            }
            (false, true) => api.delete(PODS, &name),
            _ => {}
        }
    }
    let waits = |pod: &&Value| {
        pod["spec"]["nodeName"].is_null() && SCHEDULERS.iter().any(|own| pod["spec"]["schedulerName"] == *own)
    };
    // No node has the labels of a node type, so that keeps a pod in the queue.
    for pod in pods.iter().filter(waits).filter(|pod| pod["spec"]["nodeSelector"].is_null()) {
        let node = name_of(&api.send("GET", "api/v1/nodes", &Value::Null)["items"][0]);
        let binding = json!({ "metadata": { "name": name_of(pod) }, "target": { "kind": "Node", "name": node } });
        api.send("POST", &api.path(PODS, &format!("/{}/binding", name_of(pod))), &binding);
    }
}

fn pod(workload: &Value, restart_policy: &str) -> Value {
    let value = |field: &str| &workload["spec"][field]["value"];
    let items = |field: &str| {
        let items = workload["spec"][field]["items"].as_object().into_iter().flatten();
        items.map(|(key, item)| (key.clone(), item["value"].clone())).collect::<Map<_, _>>()
    };
    let words = |field: &str| value(field).as_str().map(|line| shlex::split(line).unwrap());
    let variable = |(name, value): (String, Value)| match value
        .as_str()
        .and_then(|text| text.strip_prefix("SECRET:")?.split_once(','))
    {
        Some((secret, key)) => json!({ "name": name, "valueFrom": { "secretKeyRef": { "name": secret, "key": key } } }),
        None => json!({ "name": name, "value": value }),
    };
    let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
    let mut attach = |name: String, kind: &str, source: Value, path: &Value| {
        volumes.push(json!({ "name": name, kind: source }));
        mounts.push(json!({ "name": name, "mountPath": path }));
    };
    for (name, item) in items("pvcs") {
        attach(name, "persistentVolumeClaim", json!({ "claimName": item["claimName"] }), &item["path"]);
    }
    for (name, item) in items("configMapVolumes") {
        attach(name, "configMap", json!({ "name": item["name"] }), &item["mountPath"]);
    }
    for (name, item) in items("emptyDirVolumes") {
        attach(name, "emptyDir", json!({}), &item["path"]);
    }
    let container = json!({
        "name": value("name"),
        "image": value("image"),
        "imagePullPolicy": value("imagePullPolicy"),
        "command": words("command"),
        "args": words("arguments"),
        "env": items("environment").into_iter().map(variable).collect::<Vec<_>>(),
        "volumeMounts": mounts,
    });
    let ids = json!({ "runAsUser": value("runAsUid"), "runAsGroup": value("runAsGid") });
    json!({
        "metadata": { "labels": items("labels"), "annotations": items("annotations") },
        "spec": {
            "restartPolicy": restart_policy,
            "schedulerName": SCHEDULERS[0],
            "nodeSelector": value("nodeType").as_str().map(|kind| json!({ "run.ai/type": kind })),
            "securityContext": (*value("runAsUser") == true).then_some(ids),
            "hostNetwork": value("hostNetwork"),
            "containers": [container],
            "volumes": volumes,
        },
    })
}
