//! Finds a Service's replicas, from its EndpointSlices.

use http::Method;
use itertools::Itertools;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::discovery::v1::EndpointSlice;

use super::client::{Request, Resource};
use super::connection::Connection;
use crate::model::error::{Diagnostic, Result};
use crate::planner::spec::code::Service;
use crate::targets::services::Services;

const SLICES: Resource = Resource::Other("apis/discovery.k8s.io/v1", "endpointslices");
const SERVICES: Resource = Resource::Other("api/v1", "services");
/// Every Job carries the addresses.
const MAX_REPLICAS: usize = 8;

impl Services for Connection {
    fn addresses(&self, service: Service<'_>) -> Result<Vec<String>> {
        let Service { name, namespace, port } = service;
        let refuse =
            |why: &str| Diagnostic::error(format!("the Service `{name}` in the namespace `{namespace}` {why}"));
        self.run(async |client| {
            let slices = Request::select(Method::GET, SLICES, &format!("kubernetes.io/service-name={name}"));
            let slices: Vec<EndpointSlice> = match client.list(slices.in_namespace(namespace)).await {
                Err(failure) if failure.lacks_rights() => {
                    return Err(refuse("cannot be found without the right to list endpointslices there").into());
                }
                listed => listed.map_err(|failure| client.error(failure))?.0,
            };
            let replicas = slices.iter().flat_map(|slice| ready(slice, port)).sorted().dedup();
            let mut addresses = replicas.take(MAX_REPLICAS).collect_vec();
            if addresses.is_empty() {
                let ports = slices.iter().flat_map(|slice| slice.ports.iter().flatten());
                let ports = ports.map(|port| port.name.as_deref().unwrap_or_default()).unique().collect_vec();
                let why = match () {
                    () if slices.is_empty() => "does not exist, or has no endpoints".to_owned(),
                    () if ports.is_empty() || ports.contains(&port) => "has no ready endpoint".to_owned(),
                    () => format!("has no port named `{port}`, only `{}`", ports.join("`, `")),
                };
                return Err(refuse(&why).into());
            }
            // The name outlives a pod's address. Without the right to read the Service, the address has to do.
            if addresses.len() == 1
                && let Ok(found) = client.fetch(&Request::get(SERVICES, name).in_namespace(namespace).once()).await
            {
                addresses.extend(own_port(found, port).map(|port| format!("{name}.{namespace}.svc:{port}")));
            }
            Ok(addresses)
        })
    }
}

fn ready(slice: &EndpointSlice, port: &str) -> Vec<String> {
    let port = slice.ports.iter().flatten().find(|own| own.name.as_deref() == Some(port)).and_then(|own| own.port);
    // A readiness that is not stated counts as ready.
    let ready =
        slice.endpoints.iter().filter(|one| one.conditions.as_ref().and_then(|state| state.ready) != Some(false));
    let with_port = |host: &String| match host.contains(':') {
        true => Some(format!("[{host}]:{}", port?)),
        false => Some(format!("{host}:{}", port?)),
    };
    ready.filter_map(|endpoint| endpoint.addresses.first()).filter_map(with_port).collect()
}

/// Returns the port that goes with the Service's name. A headless Service has none, since its name leads straight to
/// the pod's address.
fn own_port(service: core::Service, name: &str) -> Option<i32> {
    let spec = service.spec.filter(|spec| spec.cluster_ip.as_deref() != Some("None"))?;
    spec.ports?.into_iter().find(|port| port.name.as_deref() == Some(name)).map(|port| port.port)
}
