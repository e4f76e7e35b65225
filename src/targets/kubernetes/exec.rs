//! Streams into a pod: over our own WebSocket, or through `kubectl exec` where kubectl carries the connection.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::pin::Pin;
use std::process::{Command, Stdio};
use std::time::Duration;

use futures::future::OptionFuture;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, AttachParams, AttachedProcess};
use kube::client::UpgradeConnectionError;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::client::Client;
use super::connect::kubectl::Background;
use super::failure::Failure;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::targets::terminal::TICK;

pub const EXEC: &str = "pods/exec";
pub const PATIENCE: Duration = Duration::from_secs(30);
const BUFFER: usize = 256 << 10;
/// kubectl does not tell when a command has started, so the command first prints an empty line. The stream
/// for errors stays open, since containerd ends a session when one of its streams closes.
const ANNOUNCE: [&str; 4] = ["/bin/sh", "-c", r#"echo && exec "$@" 9>&2 2>/dev/null"#, "sweep"];

/// Returns our own client's way into pods. There is none where kubectl carries the connection.
pub async fn own_pods(client: &Client) -> Result<Option<Api<Pod>>> {
    let route = client.link.route().await.map_err(|failure| client.error(failure))?;
    Ok(route.own_client().map(|own| Api::namespaced(own.clone(), &client.destination.namespace)))
}

fn kubectl(client: &Client) -> Result<Command> {
    let lost = || Diagnostic::error(format!("the kubeconfig has no context for {}", client.destination.server));
    let mut command = client.link.kubectl().ok_or_else(lost)?;
    command.arg(format!("--namespace={}", client.destination.namespace));
    Ok(command)
}

/// Returns `kubectl exec`, up to the command.
pub fn kubectl_exec(client: &Client, pod: &str, container: &str, has_terminal: bool) -> Result<Command> {
    let mut command = kubectl(client)?;
    command.args(["exec", "--stdin", pod, "--container", container]).args(has_terminal.then_some("--tty")).arg("--");
    Ok(command)
}

pub fn no_right(client: &Client, subresource: &str) -> Error {
    let namespace = &client.destination.namespace;
    Diagnostic::error(format!("you lack rights on {subresource} in the namespace `{namespace}`"))
        .kind(ErrorKind::Denied)
        .hint("ask for `get` and `create` on it, as in the Role `sweep-shell` in docs/targets/kubernetes.md")
        .into()
}

/// Awaits the opening of a WebSocket.
pub async fn open<T>(client: &Client, subresource: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let code = match timeout(PATIENCE, request).await.map_err(|_| client.error(Failure::silence()))? {
        Ok(opened) => return Ok(opened),
        Err(kube::Error::UpgradeConnection(UpgradeConnectionError::ProtocolSwitch(code))) => code.as_u16(),
        Err(kube::Error::Api(status)) => status.code,
        Err(error) => return Err(client.error(error.into())),
    };
    Err(match code {
        403 => no_right(client, subresource),
        401 => client.error(Failure::Unauthorized),
        _ => Diagnostic::error(format!("the cluster answered {subresource} with {code}"))
            .hint("the container may have ended, or a proxy on the way may not pass WebSockets")
            .into(),
    })
}

/// A command in a container, whose errors are discarded. Dropping it hangs up.
pub struct Process {
    pub input: Pin<Box<dyn AsyncWrite>>,
    pub output: Pin<Box<dyn AsyncRead>>,
    carrier: Carrier,
}

pub enum Ending {
    Succeeded,
    Failed,
    /// The connection has ended first. The cause is empty if it is not known.
    Lost(String),
}

enum Carrier {
    WebSocket(Box<AttachedProcess>),
    Kubectl(Box<Background>),
}

impl Process {
    pub async fn start(client: &Client, pod: &str, container: &str, command: &[&str]) -> Result<Self> {
        let failed = |why: String| Diagnostic::error(format!("cannot run a command in the pod {pod}: {why}"));
        let no_streams = || failed("it has no streams".to_owned());
        if let Some(pods) = own_pods(client).await? {
            let params = AttachParams::default().container(container).stdin(true).stderr(false);
            let params = params.max_stdin_buf_size(BUFFER).max_stdout_buf_size(BUFFER);
            let mut process = open(client, EXEC, pods.exec(pod, command.to_vec(), &params)).await?;
            let (input, output) = process.stdin().zip(process.stdout()).ok_or_else(no_streams)?;
            let carrier = Carrier::WebSocket(Box::new(process));
            return Ok(Self { input: Box::pin(input), output: Box::pin(output), carrier });
        }
        let mut exec = kubectl_exec(client, pod, container, false)?;
        exec.args(ANNOUNCE).args(command);
        let mut kubectl = Background::start(exec, Stdio::piped(), None).map_err(|error| failed(error.to_string()))?;
        let (input, mut output) = kubectl.input.take().zip(kubectl.output.take()).ok_or_else(no_streams)?;
        if timeout(PATIENCE, output.read_u8()).await.map_err(|_| client.error(Failure::silence()))?.is_err() {
            return Err(failed(kubectl.last_words().await).into());
        }
        Ok(Self { input: Box::pin(input), output: Box::pin(output), carrier: Carrier::Kubectl(Box::new(kubectl)) })
    }

    pub async fn ending(&mut self) -> Ending {
        match &mut self.carrier {
            Carrier::WebSocket(process) => {
                let status = OptionFuture::from(process.take_status()).await.flatten().unwrap_or_default();
                match (status.status.as_deref(), status.reason.as_deref()) {
                    (Some("Success"), _) => Ending::Succeeded,
                    (_, Some("NonZeroExitCode")) => Ending::Failed,
                    _ => Ending::Lost(status.message.unwrap_or_default()),
                }
            }
            Carrier::Kubectl(kubectl) => {
                let said = kubectl.last_words().await;
                loop {
                    match kubectl.outcome() {
                        Some(true) => return Ending::Succeeded,
                        Some(false) if said.contains("terminated with exit code") => return Ending::Failed,
                        Some(false) => return Ending::Lost(said),
                        None => sleep(TICK).await,
                    }
                }
            }
        }
    }
}

/// A `kubectl port-forward` for each pod and port, which all connections to that port share.
#[derive(Default)]
pub struct Forwards(Mutex<HashMap<(String, u16), (Background, SocketAddr)>>);

impl Forwards {
    /// Returns where on this machine's loopback the pod's port is.
    pub async fn address(&self, client: &Client, pod: &str, port: u16) -> Result<SocketAddr> {
        let (mut open, key) = (self.0.lock().await, (pod.to_owned(), port));
        // kubectl ends whenever the pod refuses a connection.
        open.retain(|_, (kubectl, _)| kubectl.outcome().is_none());
        if let Some((_, address)) = open.get(&key) {
            return Ok(*address);
        }
        let failed = |why: String| Diagnostic::error(format!("cannot reach port {port}: {why}"));
        let mut command = kubectl(client)?;
        command.args(["port-forward", "--address=127.0.0.1", pod, &format!(":{port}")]);
        let mut kubectl = Background::start(command, Stdio::null(), None).map_err(|error| failed(error.to_string()))?;
        let mut printed = BufReader::new(kubectl.output.take().expect("it is piped")).lines();
        let greeting = timeout(PATIENCE, printed.next_line()).await.map_err(|_| failed("no answer".to_owned()))?;
        let Some(address) = greeting.ok().flatten().and_then(|line| line.split(' ').find_map(|word| word.parse().ok()))
        else {
            return Err(failed(kubectl.last_words().await).into());
        };
        // It prints a line for each connection, and would stop once the pipe was full.
        tokio::spawn(async move { while let Ok(Some(_)) = printed.next_line().await {} });
        kubectl.show_prompts();
        open.insert(key, (kubectl, address));
        Ok(address)
    }
}
