//! Attaches to a pod and forwards its ports, over the API server's WebSockets or through kubectl.

use std::io::{self, Read};
use std::net::TcpStream;
use std::time::Duration;

use futures::SinkExt;
use futures::channel::mpsc::Sender;
use futures::future::OptionFuture;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::api::{Api, AttachParams, AttachedProcess, TerminalSize};
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::client::{Client, Request, Resource};
use super::connect::kubectl;
use super::connection::Connection;
use super::exec::{EXEC, PATIENCE, kubectl_exec, no_right, open, own_pods};
use super::{access, objects};
use crate::model::error::{Diagnostic, Diagnostics, Error, ErrorKind, Result};
use crate::targets::environment::interrupted;
use crate::targets::terminal::{RunningContainer, Session, TICK, Terminal, attach_through, forward_to};

const PORT_FORWARD: &str = "pods/portforward";
/// The tunnel cannot be closed one way only, so a client that has finished sending gets this long for its answer.
const LINGER: Duration = Duration::from_secs(5);
const CHUNK: usize = 32 << 10;

impl Terminal for Connection {
    fn check_access(&self, forwards: bool, _: &mut Diagnostics) -> Result<()> {
        self.run(async |client| {
            for subresource in [EXEC].into_iter().chain(forwards.then_some(PORT_FORWARD)) {
                if is_denied(client, subresource).await {
                    return Err(no_right(client, subresource));
                }
            }
            Ok(())
        })
    }

    fn attach(&self, container: RunningContainer<'_>, session: &Session<'_>) -> Result<i32> {
        self.run(async |client| {
            let pod = client.fetch::<Pod>(&Request::get(Resource::Pods, container.container_id)).await;
            let pod = pod.map_err(|failure| client.error(failure))?;
            let (name, runner, pods) = (container.container_id, objects::runner_of(&pod), own_pods(client).await?);
            let suits_websocket = match &pods {
                Some(pods) => session.has_terminal || can_close_input(client, pods, name, runner).await?,
                None => false,
            };
            let Some(pods) = pods.filter(|_| suits_websocket || !has_kubectl()) else {
                let mut exec = kubectl_exec(client, name, runner, session.has_terminal)?;
                return attach_through(exec.args(session.command), session.interrupt);
            };
            let params = AttachParams::default()
                .container(runner)
                .stdin(true)
                .stderr(!session.has_terminal)
                .tty(session.has_terminal)
                .max_stdin_buf_size(CHUNK)
                .max_stdout_buf_size(CHUNK);
            let process = open(client, EXEC, pods.exec(name, session.command, &params)).await?;
            if session.has_terminal {
                make_raw().map_err(|error| Diagnostic::error(format!("cannot set up this terminal: {error}")))?;
            }
            let until_interrupted = async {
                while !session.interrupt.happened() {
                    sleep(TICK).await;
                }
            };
            tokio::select! {
                status = converse(process) => match status? {
                    None if !suits_websocket => Err(Diagnostic::error("this cluster ends a session as soon as its input ends")
                        .hint("install kubectl, which can close the input alone, or name it in SWEEP_KUBECTL")
                        .into()),
                    status => exit_code(status),
                },
                () = until_interrupted => Err(interrupted()),
            }
        })
    }

    fn forward(&self, container: RunningContainer<'_>, port: u16, connection: TcpStream) -> Result<()> {
        self.run(async |client| {
            let Some(pods) = own_pods(client).await? else {
                return forward_to(self.forwards.address(client, container.container_id, port).await?, connection);
            };
            let failed = |why: &dyn std::fmt::Display| Diagnostic::error(format!("cannot reach port {port}: {why}"));
            let near = connection.set_nonblocking(true).and_then(|()| tokio::net::TcpStream::from_std(connection));
            let mut near = near.map_err(|error| failed(&error))?;
            let mut tunnel = open(client, PORT_FORWARD, pods.portforward(container.container_id, &[port])).await?;
            let (Some(mut far), Some(refusal)) = (tunnel.take_stream(port), tunnel.take_error(port)) else {
                return Err(failed(&"the cluster gave no channel for it").into());
            };
            let (mut from_far, mut to_far) = tokio::io::split(&mut far);
            let (mut from_near, mut to_near) = near.split();
            let upward = async {
                _ = tokio::io::copy(&mut from_near, &mut to_far).await;
                sleep(LINGER).await;
                _ = to_far.shutdown().await;
                std::future::pending().await
            };
            tokio::select! {
                _ = tokio::io::copy(&mut from_far, &mut to_near) => {}
                () = upward => {}
            }
            tunnel.abort();
            // Only a connection that was never made is reported. The other errors are just how connections end.
            match refusal.await {
                Some(why) if why.contains("connection refused") => Err(failed(&"nothing listens there").into()),
                Some(why) if !why.contains("broken pipe") && !why.contains("reset by peer") => Err(failed(&why).into()),
                _ => Ok(()),
            }
        })
    }
}

/// A WebSocket is opened with `get`. A cluster that will not tell gets the benefit of the doubt.
async fn is_denied(client: &Client, subresource: &'static str) -> bool {
    let question = access::may(client, "get", Resource::Other("api/v1", subresource));
    matches!(timeout(PATIENCE / 6, question).await, Ok(Ok(false)))
}

/// Returns whether the command would learn that its input has ended. Before Kubernetes 1.30, and through some gateways,
/// a WebSocket can only be closed whole, which loses the output and the exit code. kubectl then speaks SPDY.
async fn can_close_input(client: &Client, pods: &Api<Pod>, pod: &str, container: &str) -> Result<bool> {
    let params = AttachParams::default().container(container);
    let request = kube::core::Request::new(pods.resource_url()).exec(pod, ["/bin/sh", "-c", ":"], &params);
    let connect = async { pods.clone().into_client().connect(request.map_err(kube::Error::BuildRequest)?).await };
    Ok(open(client, EXEC, connect).await?.supports_stream_close())
}

fn has_kubectl() -> bool {
    kubectl::command().arg("options").output().is_ok()
}

/// The far terminal echoes, edits lines and makes signals, so this one must not.
fn make_raw() -> io::Result<()> {
    let mut modes = tcgetattr(io::stdin())?;
    modes.make_raw();
    Ok(tcsetattr(io::stdin(), OptionalActions::Now, &modes)?)
}

/// Joins the process to this one's streams until it ends. `None` means that the connection ended first.
async fn converse(mut process: AttachedProcess) -> Result<Option<Status>> {
    let (input, sizes, status) = (process.stdin(), process.terminal_size(), process.take_status());
    let (output, errors) = (show(process.stdout(), tokio::io::stdout()), show(process.stderr(), tokio::io::stderr()));
    let upward = async {
        tokio::join!(send_sizes(sizes), send_input(input));
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = upward => never,
        shown = async { tokio::try_join!(output, errors) } => match shown {
            Ok(_) => Ok(OptionFuture::from(status).await.flatten()),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                Err(Error { kind: ErrorKind::ClosedPipe, diagnostics: Vec::new() })
            }
            Err(error) => Err(Diagnostic::error(format!("cannot write the output: {error}")).into()),
        }
    }
}

async fn show(from: Option<impl AsyncRead + Unpin>, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    let Some(mut from) = from else { return Ok(()) };
    tokio::io::copy(&mut from, &mut to).await.map(drop)
}

async fn send_sizes(sizes: Option<Sender<TerminalSize>>) -> Option<()> {
    let (mut sizes, mut changes) = (sizes?, signal(SignalKind::window_change()).ok()?);
    loop {
        let size = tcgetwinsize(io::stdin()).ok()?;
        sizes.send(TerminalSize { width: size.ws_col, height: size.ws_row }).await.ok()?;
        changes.recv().await?;
    }
}

async fn send_input(to: Option<impl AsyncWrite + Unpin>) -> Option<()> {
    let (mut to, (sender, mut chunks)) = (to?, tokio::sync::mpsc::channel(1));
    // A read cannot be called off, and the runtime would wait for one of its own before the process could end.
    std::thread::spawn(move || {
        let mut chunk = vec![0; CHUNK];
        while let Ok(length @ 1..) = io::stdin().read(&mut chunk)
            && sender.blocking_send(chunk[..length].to_vec()).is_ok()
        {}
    });
    while let Some(chunk) = chunks.recv().await {
        to.write_all(&chunk).await.ok()?;
    }
    to.shutdown().await.ok()
}

fn exit_code(status: Option<Status>) -> Result<i32> {
    let status = status.ok_or_else(|| Diagnostic::error("the connection to the container was lost"))?;
    if status.status.as_deref() == Some("Success") {
        return Ok(0);
    }
    let mut causes = status.details.into_iter().flat_map(|details| details.causes).flatten();
    let code = causes.find(|cause| cause.reason.as_deref() == Some("ExitCode"));
    let failed = || Diagnostic::error(format!("cannot attach: {}", status.message.unwrap_or_default())).into();
    code.and_then(|cause| cause.message?.parse().ok()).ok_or_else(failed)
}
