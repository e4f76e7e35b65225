//! Sets up our own client, for the contexts on which it is known to do as kubectl does.
//!
//! An error here is a reason to ask kubectl, and is shown only if there is none. It never quotes a secret.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;
use kube::config::{AuthInfo, Cluster};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::authority;
use super::kubeconfig::{Context, Settings};

/// kubectl refuses each of these pairs.
const CONFLICTS: [(&str, &str); 5] = [
    ("certificate-authority", "certificate-authority-data"),
    ("client-certificate", "client-certificate-data"),
    ("client-key", "client-key-data"),
    ("token", "username"),
    ("exec", "auth-provider"),
];

/// Returns whether our client would do only nearly as kubectl does, so that it serves only where there is no kubectl.
pub fn prefers_kubectl(context: &Context) -> bool {
    let has = |key| context.cluster.contains_key(key);
    let skips_verification = context.cluster.get("insecure-skip-tls-verify") == Some(&Value::Bool(true));
    let trusts_the_system = !has("certificate-authority") && !has("certificate-authority-data") && !skips_verification;
    let has_proxy = has("proxy-url") || proxy_variable(&context.server).is_some();
    has_proxy || is_secure(context) && (trusts_the_system || context.has_plugin() || context.has_oidc())
}

fn is_secure(context: &Context) -> bool {
    context.server.scheme_str() == Some("https")
}

pub fn configure(context: &Context) -> Result<Config, String> {
    if context.is_read_by_kubectl {
        return Err("only kubectl can read the kubeconfig".to_owned());
    }
    let has = |key| context.cluster.contains_key(key) || context.user.contains_key(key);
    if let Some((one, other)) = CONFLICTS.into_iter().find(|(one, other)| has(*one) && has(*other)) {
        return Err(format!("the context has both `{one}` and `{other}`"));
    }
    let cluster: Cluster = typed(context.cluster.clone())?;
    let mut config = Config::new(context.server.clone());
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.proxy_url = proxy(&cluster, &context.server)?;
    config.auth_info = login(context, &cluster)?;
    if is_secure(context) {
        config.root_cert = authorities(&cluster)?;
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
        config.tls_server_name = cluster.tls_server_name;
    }
    Ok(config)
}

fn typed<T: DeserializeOwned>(settings: Settings) -> Result<T, &'static str> {
    serde_json::from_value(settings.into()).map_err(|_| "a setting of the context has the wrong type")
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, String> {
    let bundle = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => BASE64_STANDARD.decode(data).map_err(|_| "`certificate-authority-data` is not base64")?,
        (_, Some(path)) => std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?,
        (None, None) => return Ok(None),
    };
    if cluster.insecure_skip_tls_verify == Some(true) {
        return Err("the context has both a certificate authority and `insecure-skip-tls-verify`".to_owned());
    }
    match authority::unlimited(&bundle) {
        none if none.is_empty() => Err("the certificate authority has expired, is limited, or is none".to_owned()),
        some => Ok(Some(some)),
    }
}

fn login(context: &Context, cluster: &Cluster) -> Result<AuthInfo, String> {
    let mut user = context.user.clone();
    if !is_secure(context) {
        // kubectl sends no credentials in the clear.
        user.retain(|key, _| key == "as" || key.starts_with("as-"));
    }
    if let Some(provider) = user.remove("auth-provider") {
        // Only kubectl may renew the token, since it alone saves the next refresh token.
        let token = provider["config"]["id-token"].as_str().filter(|_| context.has_oidc());
        user.insert("token".to_owned(), token.ok_or("the context's `auth-provider` has no token yet")?.into());
    }
    if let Some(Value::String(path)) = user.remove("tokenFile") {
        let token = std::fs::read_to_string(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
        if !token.trim().is_empty() {
            user.insert("token".to_owned(), token.trim().into());
        } else if !user.contains_key("token") {
            return Err(format!("{path} is empty"));
        }
    }
    if user.get("token").and_then(Value::as_str).is_some_and(|token| HeaderValue::from_str(token).is_err()) {
        return Err("the token has a line break or a control character".to_owned());
    }
    if user.contains_key("username") != user.contains_key("password") {
        return Err("the context has only one of `username` and `password`".to_owned());
    }
    if !user.contains_key("as") && user.keys().any(|key| key.starts_with("as-")) {
        return Err("the context impersonates, and has no `as`".to_owned());
    }
    let mut login: AuthInfo = typed(user)?;
    if let Some(plugin) = login.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = cluster.try_into().ok();
    }
    Ok(login)
}

fn variable(name: &str) -> Option<String> {
    [name.to_uppercase(), name.to_owned()].into_iter().flat_map(std::env::var).find(|value| !value.is_empty())
}

/// kubectl never takes the environment's proxy to this machine, where kind and port forwards are.
fn proxy_variable(server: &Uri) -> Option<String> {
    let host = server.host()?.trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback()) {
        return None;
    }
    variable(&format!("{}_proxy", server.scheme_str()?))
}

fn proxy(cluster: &Cluster, server: &Uri) -> Result<Option<Uri>, &'static str> {
    let exceptions = variable("no_proxy").unwrap_or_default();
    let proxy =
        cluster.proxy_url.clone().or_else(|| proxy_variable(server).filter(|_| !is_exempt(server, &exceptions)));
    let whole = proxy.map(|proxy| if proxy.contains("://") { proxy } else { format!("http://{proxy}") });
    whole.map(|url| url.parse().map_err(|_| "the proxy's address is not a URL")).transpose()
}

fn is_exempt(server: &Uri, exceptions: &str) -> bool {
    // The matcher knows no ports, so this server's own is taken off each entry that has it.
    let default_port = if server.scheme_str() == Some("https") { 443 } else { 80 };
    let port = format!(":{}", server.port_u16().unwrap_or(default_port));
    let entries = exceptions.split(',').map(|entry| entry.trim().trim_end_matches(&port).trim_start_matches("*."));
    let exceptions = entries.filter(|entry| !entry.is_empty()).collect::<Vec<_>>();
    let matcher = Matcher::builder().all("http://proxy").no(exceptions.join(",")).build();
    exceptions.contains(&"*") || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Names that are not this machine's cannot be tried against kubectl on loopback.
    #[test]
    fn a_domain_in_no_proxy_covers_its_hosts() {
        let exempts = |exceptions| is_exempt(&Uri::from_static("https://api.corp.com:6443"), exceptions);
        for exceptions in ["corp.com", ".corp.com", "*.corp.com", "a, corp.com:6443,", "*"] {
            assert!(exempts(exceptions), "{exceptions}");
        }
        for exceptions in ["", "a,", "orp.com", "corp.com:443", "x.api.corp.com"] {
            assert!(!exempts(exceptions), "{exceptions}");
        }
    }
}
