//! Brings messages to the inbox of a batch's runners, which is a volume made of ConfigMaps and of each pod's own
//! annotations. `templates/runner/inbox.sh` lists the messages.
//!
//! A ConfigMap also reaches pods that are made later, but a kubelet may take a minute to notice that it has changed.
//! It notices a pod's annotation at once, and then renews the whole volume.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::client::{Client, Request, Resource};
use super::failure::Failure;
use super::render::{labels, names};
use crate::model::run::Header;

pub type Data = BTreeMap<String, String>;

/// Leaves a message for every pod of the batch, also for those that are yet to be made.
pub async fn post(client: &Client, header: &Header, file: String, text: String, call: &str) -> Result<(), Failure> {
    let data = Data::from([(file, text), ("bell-of-batch".to_owned(), call.to_owned())]);
    add_to_config_map(client, &names::cancel_config_map(header), header, &data, &[]).await
}

/// Returns the patch that has a pod's runner look in its inbox. `cancelled` is its whole cancel list, if that changes.
pub fn ring(call: &str, cancelled: Option<&str>) -> Value {
    let mut annotations = json!({ names::BELL: call });
    cancelled.into_iter().for_each(|list| annotations[names::CANCEL] = list.into());
    json!({ "metadata": { "annotations": annotations } })
}

/// Makes the ConfigMap if it is not there.
pub async fn add_to_config_map(
    client: &Client,
    name: &str,
    header: &Header,
    data: &Data,
    owners: &[Value],
) -> Result<(), Failure> {
    let change = json!({ "metadata": { "ownerReferences": owners }, "data": data });
    match client.send(&Request::patch(Resource::ConfigMaps, name, &change.to_string())).await {
        Err(failure) if failure.code() == Some(404) => {}
        other => return other.map(drop),
    }
    match create_config_map(client, name, header, data, owners).await {
        Err(failure) if failure.already_exists() => client.patch(Resource::ConfigMaps, name, &change).await,
        other => other,
    }
}

pub async fn create_config_map(
    client: &Client,
    name: &str,
    header: &Header,
    data: &Data,
    owners: &[Value],
) -> Result<(), Failure> {
    let mut labels = labels(header);
    names::target_label(client.target()).into_iter().for_each(|(key, target)| labels.insert(key, target.into()));
    let metadata = json!({ "name": name, "labels": labels, "ownerReferences": owners });
    let object = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data });
    client.send(&Request::create(Resource::ConfigMaps, &object.to_string())).await.map(drop)
}
