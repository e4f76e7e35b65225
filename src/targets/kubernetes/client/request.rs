//! A request as plain data, which does no I/O.

use std::sync::atomic::AtomicBool;

use http::{Method, header};
use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Jobs,
    Pods,
    ConfigMaps,
    Secrets,
    Events,
    /// Any other kind, by its path, such as `apis/discovery.k8s.io/v1`, and plural.
    Other(&'static str, &'static str),
    /// A kind of Kueue's, by version and plural.
    Kueue(&'static str, &'static str),
}

impl Resource {
    pub fn group(self) -> String {
        match self {
            Self::Jobs => "apis/batch/v1".to_owned(),
            Self::Kueue(version, _) => format!("apis/kueue.x-k8s.io/{version}"),
            Self::Other(path, _) => path.to_owned(),
            _ => "api/v1".to_owned(),
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Jobs => "jobs",
            Self::Pods => "pods",
            Self::ConfigMaps => "configmaps",
            Self::Events => "events",
            Self::Secrets => "secrets",
            Self::Other(_, plural) | Self::Kueue(_, plural) => plural,
        }
    }
}

#[derive(Clone)]
pub struct Request<'a> {
    pub(super) method: Method,
    resource: Resource,
    name: &'a str,
    /// A namespace other than the launch's. It is empty for an object that has no namespace.
    namespace: Option<&'a str>,
    query: Vec<(&'a str, String)>,
    pub(super) body: &'a str,
    only_metadata: bool,
    /// Whether it names the revision that it changes, so that a conflict is its answer and will not pass.
    pub(super) is_conditional: bool,
    /// This is set when the caller no longer wants the request repeated.
    pub(super) abandoned: Option<&'a AtomicBool>,
}

impl<'a> Request<'a> {
    /// An empty `name` means the whole collection.
    pub fn new(method: Method, resource: Resource, name: &'a str) -> Self {
        Self {
            method,
            resource,
            name,
            namespace: None,
            query: Vec::new(),
            body: "",
            only_metadata: false,
            is_conditional: false,
            abandoned: None,
        }
    }

    pub fn get(resource: Resource, name: &'a str) -> Self {
        Self::new(Method::GET, resource, name)
    }

    pub fn select(method: Method, resource: Resource, selector: &str) -> Self {
        Self::new(method, resource, "").with("labelSelector", selector)
    }

    /// Without strict validation, a misspelt field would only be a warning.
    pub fn create(resource: Resource, body: &'a str) -> Self {
        Self::new(Method::POST, resource, "")
            .body(body)
            .with("fieldValidation", "Strict")
            .with("fieldManager", "sweep")
            .only_metadata()
    }

    pub fn patch(resource: Resource, name: &'a str, body: &'a str) -> Self {
        Self::new(Method::PATCH, resource, name).body(body).only_metadata()
    }

    pub fn with(mut self, key: &'a str, value: impl ToString) -> Self {
        self.query.push((key, value.to_string()));
        self
    }

    pub fn body(self, body: &'a str) -> Self {
        Self { body, ..self }
    }

    pub fn in_namespace(self, namespace: &'a str) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    pub fn in_cluster(self) -> Self {
        self.in_namespace("")
    }

    /// Requests a path that is not a resource's, such as `version` or an API group's.
    pub fn path(path: &'a str) -> Self {
        Self::get(Resource::Other("", ""), path).in_cluster()
    }

    pub fn resource(&self) -> Resource {
        self.resource
    }

    pub fn only_metadata(self) -> Self {
        Self { only_metadata: true, ..self }
    }

    pub fn conditional(self) -> Self {
        Self { is_conditional: true, ..self }
    }

    /// Sends the request only once. This suits optional information, which is not worth waiting out a fault.
    pub fn once(self) -> Self {
        static ALWAYS: AtomicBool = AtomicBool::new(true);
        self.unless(&ALWAYS)
    }

    pub fn unless(self, abandoned: &'a AtomicBool) -> Self {
        Self { abandoned: Some(abandoned), ..self }
    }

    pub fn build(&self, namespace: &str) -> Result<http::Request<Vec<u8>>, http::Error> {
        let group = self.resource.group();
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        let namespace = self.namespace.unwrap_or(namespace);
        let scope = if namespace.is_empty() { "" } else { "namespaces" };
        let parts = [&group, scope, namespace, self.resource.plural(), self.name];
        let uri = format!("/{}?{query}", parts.into_iter().filter(|part| !part.is_empty()).join("/"));
        let accept = match (self.only_metadata, self.name.is_empty() && self.method != Method::POST) {
            (false, _) => "application/json, */*",
            (true, false) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json",
            (true, true) => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json",
        };
        let content = if self.method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let builder = http::Request::builder().method(&self.method).uri(uri).header(header::ACCEPT, accept);
        builder.header(header::CONTENT_TYPE, content).body(self.body.as_bytes().to_vec())
    }
}

/// The path of the built-in kinds that have no API group.
pub const CORE: &str = "api/v1";
