//! Reads a launch's snapshot back from its ConfigMaps. Nothing that only looks at a launch does this.

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;

use super::client::{Client, Request, Resource};
use super::render::CODE_KEY;
use super::render::pieces::{self, Piece};
use crate::model::error::Result;
use crate::model::run::Header;

const AT_ONCE: usize = 4;

/// Returns `None` if a piece is missing.
pub async fn fetch(client: &Client, launch: &Header) -> Result<Option<Vec<u8>>> {
    let fetch_piece = async |piece: Piece| {
        let config_map = client.fetch::<ConfigMap>(&Request::get(Resource::ConfigMaps, &piece.config_map)).await;
        config_map.map(|own| own.binary_data.unwrap_or_default().remove(CODE_KEY).unwrap_or_default().0)
    };
    match stream::iter(pieces::of(launch)).map(fetch_piece).buffered(AT_ONCE).try_concat().await {
        Ok(archive) => Ok(Some(archive)),
        Err(failure) if failure.code() == Some(404) => Ok(None),
        Err(failure) => Err(client.error(failure)),
    }
}
