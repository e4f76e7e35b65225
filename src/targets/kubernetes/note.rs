//! A launch's steering note, in a ConfigMap that no pod mounts. Its revision is the ConfigMap's `resourceVersion`.

use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::client::{Client, Metadata, Request, Resource};
use super::inbox::{self, Data};
use super::kinds;
use super::render::names;
use crate::model::error::Result;
use crate::model::run::Header;
use crate::targets::target::{StoredNote, no_launch_for_note};

const KEY: &str = "note.json";

pub async fn read(client: &Client, launch: &Header) -> Result<Option<StoredNote>> {
    match client.fetch::<ConfigMap>(&Request::get(Resource::ConfigMaps, &names::note_config_map(launch))).await {
        Ok(found) => Ok(Some(StoredNote {
            text: found.data.unwrap_or_default().remove(KEY).unwrap_or_default(),
            revision: found.metadata.resource_version.unwrap_or_default(),
        })),
        Err(failure) if failure.code() == Some(404) => Ok(None),
        // A launch that is not steered needs no rights on ConfigMaps.
        Err(failure) if failure.lacks_rights() && launch.steering.is_none() => Ok(None),
        Err(failure) => Err(client.error(failure)),
    }
}

pub async fn swap(client: &Client, launch: &Header, text: &str, replaces: Option<&str>) -> Result<bool> {
    let (name, data) = (names::note_config_map(launch), Data::from([(KEY.to_owned(), text.to_owned())]));
    let Some(revision) = replaces else { return create(client, launch, &name, &data).await };
    let change = json!({ "metadata": { "resourceVersion": revision }, "data": data }).to_string();
    match client.send(&Request::patch(Resource::ConfigMaps, &name, &change).conditional()).await {
        Ok(_) => Ok(true),
        Err(failure) if failure.code() == Some(409) => is_stored(client, launch, text).await,
        Err(failure) if failure.code() == Some(404) => require_launch(client, launch).await.map(|()| false),
        Err(failure) => Err(client.error(failure)),
    }
}

/// `delete` removes ConfigMaps after workloads. So if a workload is still there afterwards, it will find the note.
async fn create(client: &Client, launch: &Header, name: &str, data: &Data) -> Result<bool> {
    require_launch(client, launch).await?;
    let is_stored = match inbox::create_config_map(client, name, launch, data, &[]).await {
        Ok(()) => true,
        Err(failure) if failure.already_exists() => is_stored(client, launch, &data[KEY]).await?,
        Err(failure) => return Err(client.error(failure)),
    };
    if !has_launch(client, launch).await? {
        _ = client.send(&Request::new(Method::DELETE, Resource::ConfigMaps, name)).await;
        return Err(no_launch_for_note(launch));
    }
    Ok(is_stored)
}

/// A request whose reply was lost is repeated, and then conflicts with itself.
async fn is_stored(client: &Client, launch: &Header, text: &str) -> Result<bool> {
    Ok(read(client, launch).await?.is_some_and(|note| note.text == text))
}

async fn require_launch(client: &Client, launch: &Header) -> Result<()> {
    if has_launch(client, launch).await? { Ok(()) } else { Err(no_launch_for_note(launch)) }
}

async fn has_launch(client: &Client, launch: &Header) -> Result<bool> {
    let workloads = kinds::list_metadata(client, &names::selector(&launch.id)).await;
    let is_of_launch = |workload: &Metadata| workload.header().is_some_and(|own| own.is_same_launch(launch));
    Ok(workloads.map_err(|failure| client.error(failure))?.iter().any(|(_, workload)| is_of_launch(workload)))
}
