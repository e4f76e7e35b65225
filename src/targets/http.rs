//! Plain HTTP, for the services that are not Kubernetes.

/// TLS has no provider until one is installed. The caller sets the timeouts.
pub fn client() -> reqwest::blocking::ClientBuilder {
    #[expect(deprecated, reason = "kube uses ring too, and with two providers rustls cannot choose")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    reqwest::blocking::Client::builder().user_agent(concat!("sweep/", env!("CARGO_PKG_VERSION")))
}
