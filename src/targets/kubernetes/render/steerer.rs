//! The Job that runs `sweep steer` in the cluster, for a sweep with `steer.image`.

use serde_json::json;

use super::manifest::{Kind, Manifest, Marks};
use super::{context, metadata, names};
use crate::model::value::{Table, Value, text};
use crate::planner::plan::Batch;
use crate::planner::spec::{Resources, Spec};

pub const CONTAINER: &str = "steer";
const HOME: &str = "/home/sweep";
/// The user of the project's Dockerfile.
const USER: u32 = 65_532;
/// The pauses between them double up to six minutes, so this outlasts trouble of about an hour.
const RESTARTS: u32 = 12;
/// `sweep steer` exits with these if it does not know its arguments, and if it has halted the sweep.
const FINAL_EXIT_CODES: [u8; 2] = [2, 3];

pub fn service_account(spec: &Spec) -> &str {
    spec.steering.service_account.as_deref().unwrap_or("sweep-steer")
}

/// Returns `None` unless this is the first batch of a launch that is steered in the cluster.
pub fn job(batch: &Batch, marks: &Marks<'_>) -> Option<Manifest> {
    let (header, spec) = (&batch.header, &batch.plan.spec);
    let image = spec.steering.image.as_ref().filter(|_| header.steering.is_some() && header.batch.number == 0)?;
    let as_json = |table: Table| serde_json::from_str(&text::json(&table.into())).unwrap_or(serde_json::Value::Null);
    let (mut labels, annotations) = (metadata::all_labels(batch), as_json(metadata::texts(&spec.annotations)));
    labels.insert(names::STEERER_LABEL, "true".into());
    marks.call.into_iter().for_each(|call| labels.insert(names::CALL_LABEL, call.into()));
    let labels = as_json(labels);

    let target = spec.target.to_string();
    // It has no GPU, so it takes none of the runs' node selectors, and only the tolerations that the user wrote.
    let settings = context::kubernetes(spec, &Resources::default());
    let settings = as_json(Value::as_table(&settings).cloned().unwrap_or_default());
    let container = json!({
        "name": CONTAINER,
        "image": image.value,
        "command": ["sweep", "steer", header.id, "--target", target, "--namespace", "$(NAMESPACE)"],
        "env": [
            { "name": "NAMESPACE", "valueFrom": { "fieldRef": { "fieldPath": "metadata.namespace" } } },
            { "name": "USER", "value": context::escape(&header.user) },
            { "name": "HOME", "value": HOME },
            { "name": "SWEEP_STATE_DIR", "value": format!("{HOME}/state") },
        ],
        "workingDir": HOME,
        "volumeMounts": [{ "name": "home", "mountPath": HOME }],
        // A quota may demand limits as well as requests.
        "resources": { "requests": { "cpu": "100m", "memory": "256Mi" }, "limits": { "cpu": "1", "memory": "2Gi" } },
        "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    let mut pod = json!({
        "restartPolicy": "Never",
        "serviceAccountName": service_account(spec),
        "automountServiceAccountToken": true,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": spec.identity.uid.filter(|uid| *uid != 0).unwrap_or(USER),
            "seccompProfile": { "type": "RuntimeDefault" },
        },
        "tolerations": settings["tolerations"],
        "imagePullSecrets": settings["image_pull_secrets"],
        "containers": [container],
        "volumes": [{ "name": "home", "emptyDir": {} }],
    });
    if spec.container.host_network {
        (pod["hostNetwork"], pod["dnsPolicy"]) = (true.into(), "ClusterFirstWithHostNet".into());
    }
    let rules = json!([
        { "action": "Ignore", "onPodConditions": [{ "type": "DisruptionTarget", "status": "True" }] },
        { "action": "FailJob", "onExitCodes": { "operator": "In", "values": FINAL_EXIT_CODES } },
    ]);
    let name = names::steerer_job(header);
    let mut job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": name, "labels": labels, "annotations": annotations },
        "spec": {
            "backoffLimit": RESTARTS,
            "podFailurePolicy": { "rules": rules },
            "template": { "metadata": { "labels": labels, "annotations": annotations }, "spec": pod },
        },
    });
    marks.namespace.into_iter().for_each(|namespace| job["metadata"]["namespace"] = namespace.into());
    spec.kubernetes.ttl.into_iter().for_each(|ttl| job["spec"]["ttlSecondsAfterFinished"] = ttl.0.into());
    Some(Manifest { kind: Kind::Steerer, name, json: job.to_string(), is_sample: false })
}
