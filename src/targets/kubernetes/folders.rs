//! Starts a shell where the run folders are: in a container of the launch if one runs, and else in a Job of its own.
//!
//! A running container needs no quota and no pull. It is also the only one that has a run's scratch folder, or a
//! volume that one pod alone may mount.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::client::{Client, Request, Resource};
use super::connection::Connection;
use super::exec::{Ending, Process};
use super::reader_job::ReaderJob;
use super::render::{names, reader};
use super::{listing, objects};
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result};
use crate::planner::spec::Volume;
use crate::targets::environment::{Interrupt, interrupted};
use crate::targets::folders::{Folders, Place, Shell, shell_is_lost};
use crate::targets::submission::new_call_id;
use crate::targets::terminal::{TICK, Terminal};

/// After this long without a byte, the connection or the volume counts as lost.
const SILENCE: Duration = Duration::from_secs(300);

struct PodShell<'a> {
    connection: &'a Connection,
    interrupt: &'a dyn Interrupt,
    process: Process,
    /// It is here to be dropped with the shell.
    job: Option<ReaderJob<'a>>,
}

impl Folders for Connection {
    fn open_shell<'a>(
        &'a self,
        place: &Place<'_>,
        interrupt: &'a dyn Interrupt,
        on_wait: &dyn Fn(Diagnostic),
    ) -> Result<Box<dyn Shell + 'a>> {
        self.check_access(false, &mut Diagnostics::default())?;
        let (own, running) = self.run(async |client| pods_of(client, place).await)?;
        if let Some(pod) = running {
            let shell = PodShell::start(self, interrupt, objects::name(&pod.metadata), objects::runner_of(&pod));
            // The container may have ended just now.
            if shell.is_ok() || place.spec.output.is_none() {
                return Ok(Box::new(shell?));
            }
        }
        if place.spec.output.is_none() {
            let error = Diagnostic::error("the sweep has no `output`, so a run's folder goes with its container");
            return Err(error.kind(ErrorKind::NotFound).hint("set `output` to a folder on one of [[mounts]]").into());
        }
        let name = format!("sweep-reader-{}", new_call_id());
        let mut manifest = reader::job(place, &name)?;
        let holder = self.run(async |client| Ok(holder_of_claim(client, place).await))?;
        if let Some(node) = holder.or(own).as_ref().and_then(node_of) {
            reader::prefer_node(&mut manifest, node);
        }
        let job = ReaderJob::make(self, &name, &manifest)?;
        let mut shell = PodShell::start(self, interrupt, &job.await_pod(interrupt, on_wait)?, reader::CONTAINER)?;
        shell.job = Some(job);
        Ok(Box::new(shell))
    }

    fn has_scratch_in_containers(&self) -> bool {
        true
    }
}

fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

/// Returns the pod that `place` names, if it is still there, and a running pod that sees the same folders.
async fn pods_of(client: &Client, place: &Place<'_>) -> Result<(Option<Pod>, Option<Pod>)> {
    let Some(launch) = place.launch else { return Ok((None, None)) };
    let pods =
        listing::list_pods(client, &names::selector(&launch.id)).await.map_err(|failure| client.error(failure))?;
    let own = pods.iter().find(|pod| Some(objects::name(&pod.metadata)) == place.container_id);
    let volume = place.spec.mount_around(place.run_dirs).map(|mount| &mount.source);
    let sees_the_same = |pod: &&Pod| match (volume, own) {
        _ if place.spec.output.is_none() => false,
        (Some(Volume::HostPath(_)), Some(own)) => node_of(pod) == node_of(own),
        _ => true,
    };
    let stays = |pod: &&Pod| objects::is_running(pod) && pod.metadata.deletion_timestamp.is_none();
    let running = own.into_iter().chain(pods.iter().filter(sees_the_same)).find(stays);
    Ok((own.cloned(), running.cloned()))
}

/// A ReadWriteOnce volume can be mounted only on the node that has it now. Failing to find that out is no error.
async fn holder_of_claim(client: &Client, place: &Place<'_>) -> Option<Pod> {
    let Volume::Claim(claim) = &place.spec.mount_around(place.run_dirs)?.source else { return None };
    let running = Request::get(Resource::Pods, "").with("fieldSelector", "status.phase=Running").once();
    let holds_claim = |pod: &Pod| {
        let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref()).any(|own| own.claim_name == *claim)
    };
    client.list::<Pod>(running).await.ok()?.0.into_iter().find(holds_claim)
}

impl<'a> PodShell<'a> {
    fn start(connection: &'a Connection, interrupt: &'a dyn Interrupt, pod: &str, container: &str) -> Result<Self> {
        let process = connection.run(async |client| Process::start(client, pod, container, &["/bin/sh"]).await)?;
        Ok(Self { connection, interrupt, process, job: None })
    }
}

/// Does `work`, unless an interrupt comes first, or a silence that is too long.
async fn patiently<T>(interrupt: &dyn Interrupt, work: impl Future<Output = T>) -> Result<T> {
    let began = Instant::now();
    tokio::pin!(work);
    while !interrupt.happened() {
        tokio::select! {
            biased;
            done = &mut work => return Ok(done),
            () = sleep(TICK) => {}
        }
        if began.elapsed() > SILENCE {
            return Err(shell_is_lost("the pod has stopped answering"));
        }
    }
    Err(interrupted())
}

impl Shell for PodShell<'_> {
    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        // If the connection is gone, `receive` says why.
        self.connection.run(async |_| patiently(self.interrupt, self.process.input.write_all(bytes)).await.map(drop))
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.connection.run(async |_| {
            if let Ok(length @ 1..) = patiently(self.interrupt, self.process.output.read(buffer)).await? {
                return Ok(length);
            }
            Err(match timeout(Duration::from_secs(1), self.process.ending()).await {
                Ok(Ending::Failed) => shell_is_lost("the container in which they were read has ended"),
                Ok(Ending::Lost(why)) if !why.is_empty() => shell_is_lost(&why),
                _ => shell_is_lost("the connection to the pod was lost"),
            })
        })
    }
}
