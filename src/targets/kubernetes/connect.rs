//! The user's kubeconfig, read as kubectl reads it. No error here quotes the file, which holds tokens.

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::model::error::{Diagnostic, did_you_mean};
use crate::model::run::Destination;
use crate::targets::address::Address;

pub const NO_CLUSTER: &str = "to run on this machine instead, add `--target local`";

/// A cluster as gcloud names it in a kubeconfig.
pub struct GkeCluster<'a> {
    pub project: &'a str,
    pub location: &'a str,
    pub name: &'a str,
}

impl<'a> GkeCluster<'a> {
    pub fn of_context(context: &'a str) -> Option<Self> {
        let (project, location, name) = context.strip_prefix("gke_")?.split('_').collect_tuple()?;
        let is_plain = context.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
        is_plain.then_some(Self { project, location, name })
    }
}

fn how_to_add(context: Option<&String>) -> Option<String> {
    let GkeCluster { project, location, name } = GkeCluster::of_context(context?)?;
    Some(format!(
        "add it with: gcloud container clusters get-credentials {name} --location {location} --project {project}"
    ))
}

pub async fn configure(address: &Address) -> Result<(Config, Destination), Diagnostic> {
    let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
    let paths: Vec<PathBuf> = match &listed {
        Some(paths) => std::env::split_paths(paths).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    let (mut config, context) = match merge(&paths)? {
        Some(kubeconfig) => choose_context(kubeconfig, address.context.as_ref()).await?,
        None => {
            let is_unspecified = listed.is_none() && address.context.is_none();
            let in_pod = is_unspecified.then(Config::incluster).and_then(Result::ok);
            let looked = paths.iter().map(|path| path.display()).join(", ");
            let error = Diagnostic::error(format!("there is no kubeconfig at {looked}")).hint(
                how_to_add(address.context.as_ref()).unwrap_or("set KUBECONFIG to your cluster's file".to_owned()),
            );
            (in_pod.ok_or(error.hint(NO_CLUSTER))?, None)
        }
    };
    config.connect_timeout = Some(Duration::from_secs(5));
    config.read_timeout = None;
    // The built-in retry is silent, lasts minutes and misses most passing faults.
    config.default_retry = false;

    let url = &config.cluster_url;
    let (Some(scheme), Some(host)) = (url.scheme_str(), url.host()) else {
        return Err(Diagnostic::error("the kubeconfig's `server` is not a whole URL").hint("start it with https://"));
    };
    let port = url.port_u16().filter(|port| *port != 443).map(|port| format!(":{port}")).unwrap_or_default();
    let server = format!("{scheme}://{host}{port}{}", url.path().trim_end_matches('/'));
    let namespace = match &address.namespace {
        Some(namespace) => namespace.clone(),
        None if config.default_namespace.is_empty() => "default".to_owned(),
        None => config.default_namespace.clone(),
    };
    if !crate::model::value::is_dns_label(&namespace) {
        return Err(Diagnostic::error(format!("`{namespace}` is not a valid namespace"))
            .hint("use lower-case letters, digits and dashes"));
    }
    Ok((config, Destination { target: address.target.to_string(), server, namespace, context }))
}

/// The first file to set a value wins, and files that do not exist are passed over.
fn merge(paths: &[PathBuf]) -> Result<Option<Kubeconfig>, Diagnostic> {
    let mut merged: Option<Kubeconfig> = None;
    for path in paths.iter().filter(|path| path.exists()) {
        let refuse = |error: KubeconfigError| {
            let why = match error {
                KubeconfigError::Parse(error) => error
                    .location()
                    .map_or("it is not valid".to_owned(), |at| format!("line {} is not valid", at.line())),
                KubeconfigError::ReadConfig(error, _) => error.to_string(),
                other => other.to_string(),
            };
            Diagnostic::error(format!("cannot read the kubeconfig {}: {why}", path.display()))
                .hint("check it with `kubectl config view`")
        };
        let mut next = Kubeconfig::read_from(path).map_err(refuse)?;
        next.current_context = next.current_context.filter(|name| !name.is_empty());
        merged = Some(merged.unwrap_or_default().merge(next).map_err(refuse)?);
    }
    Ok(merged)
}

async fn choose_context(
    kubeconfig: Kubeconfig,
    chosen: Option<&String>,
) -> Result<(Config, Option<String>), Diagnostic> {
    let names = || kubeconfig.contexts.iter().map(|context| context.name.as_str());
    let Some(name) = chosen.or(kubeconfig.current_context.as_ref()).cloned() else {
        let choices = format!("pass `--context`; {}", did_you_mean("", names()));
        return Err(Diagnostic::error("the kubeconfig has no current context").hint(choices).hint(NO_CLUSTER));
    };
    if !names().any(|known| known == name) {
        return Err(Diagnostic::error(format!("the kubeconfig has no context `{name}`"))
            .maybe_hint(how_to_add(Some(&name)))
            .hint(did_you_mean(&name, names())));
    }
    let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
    let cluster = kubeconfig
        .contexts
        .iter()
        .find(|context| context.name == name)
        .and_then(|context| Some(&context.context.as_ref()?.cluster));
    let own =
        kubeconfig.clusters.iter().find(|named| Some(&named.name) == cluster).and_then(|named| named.cluster.as_ref());
    let has_own_proxy = own.is_some_and(|cluster| cluster.proxy_url.as_ref().is_some_and(|url| !url.is_empty()));
    match Config::from_custom_kubeconfig(kubeconfig, &options).await {
        Ok(mut config) => {
            // kubectl never takes the environment's proxy to this machine, where kind and port forwards are.
            let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
            let is_here =
                host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
            if is_here && !has_own_proxy {
                config.proxy_url = None;
            }
            Ok((config, Some(name)))
        }
        Err(error) => Err(Diagnostic::error(format!("cannot use the context `{name}`: {error}"))
            .hint("check it with `kubectl config view`")),
    }
}
