//! Asks whether a Job's pods would be admitted, which the Job's own dry run does not tell.

use serde_json::{Value, json};

use super::client::{Client, Request, Resource};
use super::failure::Failure;

pub async fn try_pod(client: &Client, job_name: &str, template: &Value) -> Result<(), Failure> {
    let (labels, annotations) = (&template["metadata"]["labels"], &template["metadata"]["annotations"]);
    let metadata = json!({ "generateName": format!("{job_name}-"), "labels": labels, "annotations": annotations });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"] }).to_string();
    client.send(&Request::create(Resource::Pods, &pod).with("dryRun", "All")).await.map(drop)
}
