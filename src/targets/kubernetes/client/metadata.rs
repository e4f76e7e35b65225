//! The part of an object that names it and describes its launch.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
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
    pub resource_version: String,
    pub r#continue: String,
}

impl Metadata {
    /// `None` if the object's description is missing or cannot be read.
    pub fn header(&self) -> Option<Header> {
        Header::from_json(self.annotations.get(names::HEADER)?).ok()
    }
}

impl From<ObjectMeta> for Metadata {
    fn from(ObjectMeta { name, labels, annotations, .. }: ObjectMeta) -> Self {
        Self {
            name: name.unwrap_or_default(),
            labels: labels.unwrap_or_default(),
            annotations: annotations.unwrap_or_default(),
            ..Self::default()
        }
    }
}
