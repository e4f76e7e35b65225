//! Plain HTTP, for the services that are not Kubernetes.

/// TLS has no provider until one is installed. The caller sets the timeouts.
pub fn client() -> reqwest::blocking::ClientBuilder {
    #[expect(deprecated, reason = "kube uses ring too, and with two providers rustls cannot choose")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    reqwest::blocking::Client::builder().user_agent(concat!("sweep/", env!("CARGO_PKG_VERSION")))
}

/// Sends the request, and logs it without its headers, its body or a login in its URL.
pub fn send(request: reqwest::blocking::RequestBuilder) -> reqwest::Result<reqwest::blocking::Response> {
    let (client, request) = request.build_split();
    let (request, began) = (request?, std::time::Instant::now());
    let (method, url) = (request.method().clone(), request.url());
    let url = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let reply = client.execute(request);
    let status = reply.as_ref().ok().map(|reply| reply.status().as_u16());
    tracing::trace!(%method, %url, status, took = ?began.elapsed(), "sent a request");
    reply
}
