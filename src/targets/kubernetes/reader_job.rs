//! Makes the Job in which run folders are read, waits for its pod, keeps it alive, and removes it.
//!
//! The Job has a short deadline, which this process keeps moving. So if that is killed, the cluster ends the Job and
//! collects it, whether or not its pod has started.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod};
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::admission::try_pod;
use super::client::{Client, Link, Request, Resource};
use super::connection::Connection;
use super::failure::Failure;
use super::render::names::READER_LABEL;
use super::render::reader::LEASE_SECONDS;
use super::{listing, objects, waiting};
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::targets::environment::{Interrupt, interrupted};

const RENEWAL: Duration = Duration::from_secs(15);
/// How long the pod may take to start. A large image needs minutes.
const PATIENCE: Duration = Duration::from_secs(300);
/// Until then, a pod that has not started is just the cluster at work.
const SETTLING: Duration = Duration::from_secs(8);
const PATIENCE_FOR_REMOVAL: Duration = Duration::from_secs(10);

/// Dropping it removes the Job.
pub struct ReaderJob<'a> {
    connection: &'a Connection,
    name: String,
    renewing: JoinHandle<()>,
}

impl<'a> ReaderJob<'a> {
    pub fn make(connection: &'a Connection, name: &str, job: &Value) -> Result<Self> {
        let renewing = connection.run(async |client| {
            // A Job whose pod is refused would only wait.
            match try_pod(client, name, &job["spec"]["template"]).await {
                Err(failure) if !failure.lacks_rights() => Err(refusal(client, failure)),
                _ => {
                    Ok(tokio::spawn(renew(client.link.clone(), client.destination.namespace.clone(), name.to_owned())))
                }
            }
        })?;
        // It exists before the Job does, since a request that gets no answer may still have made that.
        let made = Self { connection, name: name.to_owned(), renewing };
        connection.run(async |client| match client.send(&Request::create(Resource::Jobs, &job.to_string())).await {
            Err(failure) if !failure.already_exists() => Err(refusal(client, failure)),
            _ => Ok(()),
        })?;
        Ok(made)
    }

    /// Returns the name of its pod, once that runs.
    pub fn await_pod(&self, interrupt: &dyn Interrupt, on_wait: &dyn Fn(Diagnostic)) -> Result<String> {
        let (began, selector, mut told) = (Instant::now(), format!("{READER_LABEL}={}", self.name), Vec::new());
        let cannot_start = |why: &str| -> Error {
            let error = Diagnostic::error(format!("the pod that reads the run folders cannot start: {why}"));
            error.kind(ErrorKind::Refused).hint("it needs the sweep's image, and the volume that has `output`").into()
        };
        self.connection.run(async |client| {
            while !interrupt.happened() {
                let pods = listing::list_pods(client, &selector).await.map_err(|failure| client.error(failure))?;
                let (pod, waited) = (pods.first(), began.elapsed());
                match pod.map(|pod| (pod, objects::phase(pod), waiting::of_pod(pod, None))) {
                    Some((pod, "Running", _)) => return Ok(objects::name(&pod.metadata).to_owned()),
                    Some((pod, "Failed" | "Succeeded", _)) => return Err(cannot_start(&why_it_ended(pod))),
                    Some((_, _, clue)) if clue.is_stuck() => {
                        return Err(cannot_start(&clue.into_words().unwrap_or_default()));
                    }
                    _ if waited < SETTLING => {
                        sleep(Duration::from_millis(100)).await;
                        continue;
                    }
                    _ => {}
                }
                let why = self.why_it_waits(client, pod).await.map_err(&cannot_start)?;
                if waited > PATIENCE {
                    return Err(cannot_start(&format!("after {} minutes, {why}", PATIENCE.as_secs() / 60)));
                }
                if !told.contains(&why) {
                    on_wait(Diagnostic::notice(format!("waiting for the pod that reads the run folders: {why}")));
                    told.push(why);
                }
                sleep(Duration::from_secs(1)).await;
            }
            Err(interrupted())
        })
    }

    /// Fails if there is nothing to wait for any more.
    async fn why_it_waits(&self, client: &Client, pod: Option<&Pod>) -> Result<String, &'static str> {
        let Some(pod) = pod else {
            return match client.fetch::<Job>(&Request::get(Resource::Jobs, &self.name).once()).await {
                Err(failure) if failure.code() == Some(404) => Err("its Job has failed, or has been deleted"),
                Ok(job) if objects::is_suspended(&job) => Ok("a queue keeps its Job suspended".to_owned()),
                _ => Ok("its Job has not been able to make it".to_owned()),
            };
        };
        // Only events tell of a volume that another node holds, or of a long pull.
        let about_pod = format!("involvedObject.name={}", objects::name(&pod.metadata));
        let events = client.list::<Event>(Request::get(Resource::Events, "").with("fieldSelector", about_pod).once());
        let last_event = events.await.ok().and_then(|(mut events, _)| events.pop()?.message);
        let why = waiting::of_pod(pod, None).into_words().or(last_event);
        Ok(why.unwrap_or_else(|| "it is pulling its image or mounting its volume".to_owned()))
    }
}

async fn renew(link: Arc<Link>, namespace: String, name: String) {
    let began = Instant::now();
    loop {
        sleep(RENEWAL).await;
        let later = json!({ "spec": { "activeDeadlineSeconds": began.elapsed().as_secs() + LEASE_SECONDS } });
        // The lease outlasts several renewals that fail.
        let patch = Request::patch(Resource::Jobs, &name, &later.to_string()).build(&namespace);
        if let Ok(patch) = patch {
            _ = link.send(patch, RENEWAL).await;
        }
    }
}

fn refusal(client: &Client, failure: Failure) -> Error {
    let failure = match failure.exceeds_quota() {
        true => failure.with_remedy("it asks for one pod with 0.1 to 1 core and 128 to 512 MiB; free that much quota"),
        false => failure,
    };
    let error = failure.explain(&client.destination);
    Diagnostic { message: format!("cannot make the pod that reads the run folders: {}", error.message), ..error }.into()
}

fn why_it_ended(pod: &Pod) -> String {
    let status = pod.status.clone().unwrap_or_default();
    let ended = status.container_statuses.into_iter().flatten().find_map(|container| container.state?.terminated);
    let of_container = ended.map(|ended| ended.message.unwrap_or_else(|| format!("exit code {}", ended.exit_code)));
    status.message.or(of_container).unwrap_or_else(|| "it has ended".to_owned())
}

impl Drop for ReaderJob<'_> {
    fn drop(&mut self) {
        self.renewing.abort();
        // If this fails, the deadline removes it.
        _ = self.connection.run(async |client| {
            let remove =
                Request::new(Method::DELETE, Resource::Jobs, &self.name).with("propagationPolicy", "Background");
            Ok(timeout(PATIENCE_FOR_REMOVAL, client.send(&remove)).await)
        });
    }
}
