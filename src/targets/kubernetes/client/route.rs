//! One way to the API server: our own client, or `kubectl proxy` on a private socket.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use http::{StatusCode, Uri};
use http_body_util::BodyExt;
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::{Body, ConfigExt};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;
use tower::Layer;

use crate::targets::kubernetes::connect::direct;
use crate::targets::kubernetes::connect::kubeconfig::Context;
use crate::targets::kubernetes::connect::kubectl::{self, Background};
use crate::targets::kubernetes::failure::Failure;

/// kubectl starts in a moment, but some wrappers first download it.
const LONGEST_START: Duration = Duration::from_secs(120);

pub struct Route {
    /// Through kubectl, this must open no WebSocket: for those, `kubectl proxy` ignores every proxy setting, and
    /// verifies nothing if the cluster has no TLS settings.
    http: kube::Client,
    has_oidc: bool,
    /// kubectl, and the socket on which it listens.
    proxy: Option<(Background, PathBuf)>,
}

impl Route {
    /// `fault` is why our own client has just failed, if it has.
    pub async fn open(context: Option<&Context>, fault: Option<String>) -> Result<Self, Failure> {
        let Some(context) = context else {
            let config = kube::Config::incluster().map_err(|error| Failure::Login(error.to_string()))?;
            return fault.map_or_else(|| Self::direct(config, None), |why| Err(Failure::Tls(why)));
        };
        let open_directly = || Self::direct(direct::configure(context).map_err(Failure::NeedsKubectl)?, Some(context));
        let failure = match fault {
            Some(why) => Some(Failure::Tls(why)),
            None if direct::prefers_kubectl(context) => None,
            None => match open_directly() {
                Ok(route) => return Ok(route),
                Err(failure) => Some(failure),
            },
        };
        match Self::through_kubectl(context).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => match failure.map_or_else(open_directly, Err) {
                Err(Failure::Tls(why)) => Err(Failure::NeedsKubectl(format!("TLS fails: {why}"))),
                other => other,
            },
            other => other.map_err(|error| Failure::Kubectl(error.to_string())),
        }
    }

    fn direct(mut config: kube::Config, context: Option<&Context>) -> Result<Self, Failure> {
        config.connect_timeout = Some(Duration::from_secs(5));
        config.read_timeout = None;
        // The built-in retry is silent, lasts minutes and misses most passing faults.
        config.default_retry = false;
        let http = kube::Client::try_from(config).map_err(|error| match error {
            kube::Error::Auth(_) => error.into(),
            kube::Error::ProxyProtocolUnsupported { .. } => Failure::NeedsKubectl("the proxy's kind is unknown".into()),
            other => Failure::NeedsKubectl(format!("the context's certificates cannot be used: {other}")),
        })?;
        Ok(Self { http, has_oidc: context.is_some_and(Context::has_oidc), proxy: None })
    }

    async fn through_kubectl(context: &Context) -> io::Result<Self> {
        if !kubectl::can_read_kubeconfigs() {
            return Err(io::ErrorKind::NotFound.into());
        }
        // Whoever opens the socket acts as this user. Its path must be short, which `$TMPDIR` need not be.
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("sweep-kubectl-").permissions(private).tempdir_in("/tmp");
        let folder = folder.map_err(io::Error::other)?;
        let socket = folder.path().join("socket");
        let mut command = kubectl::for_context(&context.name);
        command.args(["proxy", "--append-server-path", "--disable-filter", "--unix-socket"]).arg(&socket);
        // A plugin may ask a question, and kubectl hands it the terminal only if it has that itself.
        let input = if context.has_plugin() { Stdio::inherit() } else { Stdio::null() };
        let mut proxy = Background::start(command, input, Some(&socket))?;
        _ = folder.keep();

        let mut printed = BufReader::new(proxy.output.as_mut().expect("it is piped")).lines();
        let mut asked = String::new();
        while let Some(line) = timeout(LONGEST_START, printed.next_line()).await?? {
            if line.starts_with("Starting to serve") {
                proxy.show_prompts();
                let proxy = (proxy, socket.clone());
                let connect = tower::service_fn(move |_: Uri| {
                    let socket = socket.clone();
                    Box::pin(async move { UnixStream::connect(socket).await.map(TokioIo::new) })
                });
                let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build::<_, Body>(connect);
                let base = kube::Config::new(Uri::from_static("http://localhost")).base_uri_layer();
                let http = kube::Client::new(base.layer(http), "default");
                return Ok(Self { http, has_oidc: context.has_oidc(), proxy: Some(proxy) });
            }
            asked = line;
        }
        let has_no_login = asked.starts_with("Please enter Username");
        Err(io::Error::other(if has_no_login { "it has no credentials".to_owned() } else { proxy.last_words().await }))
    }

    /// Returns our own client, if that is the route. Otherwise a stream into a pod needs a `kubectl` of its own.
    pub fn own_client(&self) -> Option<&kube::Client> {
        self.proxy.is_none().then_some(&self.http)
    }

    /// A cleaner of /tmp may remove the socket of a kubectl that still runs.
    pub fn is_closed(&self) -> bool {
        self.proxy.as_ref().is_some_and(|(proxy, socket)| proxy.outcome().is_some() || !socket.exists())
    }

    /// Returns any reply of the server's, except a refusal of the login.
    pub async fn send(
        &self,
        request: http::Request<Body>,
        patience: Duration,
    ) -> Result<http::Response<Body>, Failure> {
        let exchange = async {
            let response = self.http.send(request).await?;
            if response.status() == StatusCode::UNAUTHORIZED {
                let cannot_renew = self.proxy.is_none() && self.has_oidc;
                return Err(match cannot_renew {
                    true => Failure::NeedsKubectl("the OIDC token is refused, and only kubectl renews it".to_owned()),
                    false => Failure::Unauthorized,
                });
            }
            // kubectl reports its own faults in plain text, and the API server reports its in JSON.
            let is_text =
                response.headers().get("content-type").is_some_and(|kind| kind == "text/plain; charset=utf-8");
            if self.proxy.is_some() && response.status() == StatusCode::INTERNAL_SERVER_ERROR && is_text {
                let said = response.into_body().collect().await?.to_bytes();
                return Err(Failure::of_kubectl(kubectl::quote(&String::from_utf8_lossy(&said))));
            }
            Ok(response)
        };
        timeout(patience, exchange).await.map_err(|_| Failure::silence())?
    }
}
