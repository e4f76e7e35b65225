//! The part of an object that names it and describes its launch.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::Deserialize;

use crate::model::run::Header;
use crate::targets::kubernetes::render::names;

/// An object of which only the metadata was asked for.
#[derive(Deserialize)]
pub struct Partial {
    pub metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub creation_timestamp: Option<Time>,
    pub resource_version: String,
    pub r#continue: String,
}

impl Metadata {
    pub fn of(whole: &ObjectMeta) -> Self {
        Self {
            name: whole.name.clone().unwrap_or_default(),
            uid: whole.uid.clone().unwrap_or_default(),
            labels: whole.labels.clone().unwrap_or_default(),
            annotations: whole.annotations.clone().unwrap_or_default(),
            creation_timestamp: whole.creation_timestamp.clone(),
            ..Self::default()
        }
    }

    /// Returns `None` if the object's description is missing or cannot be read.
    pub fn header(&self) -> Option<Header> {
        let mut header = Header::from_json(self.annotations.get(names::HEADER)?).ok()?;
        header.date_if_undated(self.creation_timestamp.as_ref().map_or(0, |time| time.0.as_millisecond()));
        Some(header)
    }
}
