//! Asks the server what this user may do in the namespace.

use http::Method;
use serde_json::{Value, json};

use super::client::{Client, Request, Resource};
use super::failure::Failure;
use super::kinds;

const REVIEWS: Resource = Resource::Other("apis/authorization.k8s.io/v1", "selfsubjectaccessreviews");

/// The plural of `resource` may have a subresource, as in `pods/log`.
pub async fn may(client: &Client, verb: &str, resource: Resource) -> Result<bool, Failure> {
    let (plural, subresource) = resource.plural().split_once('/').unwrap_or((resource.plural(), ""));
    let attributes = json!({
        "namespace": client.destination.namespace,
        "verb": verb,
        "group": kinds::api_group(resource).unwrap_or_default(),
        "resource": plural,
        "subresource": subresource,
    });
    let review = json!({ "spec": { "resourceAttributes": attributes } }).to_string();
    let answer: Value = client.fetch(&Request::new(Method::POST, REVIEWS, "").in_cluster().body(&review)).await?;
    Ok(answer["status"]["allowed"] == true)
}
