//! Keeps a launch's Jobs and pods up to date through two watches, which resume where they broke off.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use http::Method;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use super::client::{Client, Partial, Request, Resource};
use super::failure::Failure;
use super::objects;
use super::observe::Observer;
use crate::error::{Diagnostics, Result};
use crate::render::kubernetes::names;
use crate::run::Report;
use crate::target::{Detail, Which};

const TICK: Duration = Duration::from_millis(100);
const CLUE_INTERVAL: Duration = Duration::from_secs(5);
/// The server ends each watch after this long, so that a longer silence means a dead connection.
const WATCH_SECONDS: u64 = 60;
/// How long the server may be out of reach before waiting is given up.
pub const OUTAGE: Duration = Duration::from_secs(600);

/// The objects of one kind, by uid. `None` until they have been listed.
struct Mirror<T> {
    objects: RefCell<Option<BTreeMap<String, std::rc::Rc<T>>>>,
    changed: Cell<bool>,
    /// Such an object is kept when it is deleted: a `ttl` may remove it before anyone has seen how it ended.
    has_ended: fn(&T) -> bool,
}

impl<T: k8s_openapi::Metadata<Ty = ObjectMeta> + DeserializeOwned> Mirror<T> {
    fn new(has_ended: fn(&T) -> bool) -> Self {
        Self { objects: RefCell::new(None), changed: Cell::new(false), has_ended }
    }

    fn snapshot(&self) -> Option<Vec<std::rc::Rc<T>>> {
        Some(self.objects.borrow().as_ref()?.values().cloned().collect())
    }

    fn put(&self, object: T, is_deleted: bool) {
        let (mut objects, uid) = (self.objects.borrow_mut(), object.metadata().uid.clone().unwrap_or_default());
        let objects = objects.get_or_insert_default();
        if (self.has_ended)(&object) {
            objects.insert(uid, object.into());
        } else if objects.get(&uid).is_some_and(|known| (self.has_ended)(known)) {
            // The watch is behind a list.
            return;
        } else if is_deleted {
            objects.remove(&uid);
        } else {
            objects.insert(uid, object.into());
        }
        self.changed.set(true);
    }

    /// Learns at once of every object that has ended, however far behind the watch is.
    async fn catch_up(&self, client: &Client, resource: Resource, selector: &str) -> Result<(), Failure> {
        let (listed, _) = client.list::<T>(Request::select(Method::GET, resource, selector).once()).await?;
        listed.into_iter().filter(self.has_ended).for_each(|object| self.put(object, false));
        Ok(())
    }

    /// Returns only with a failure that will not pass.
    async fn follow(&self, client: &Client, resource: Resource, selector: &str) -> Failure {
        let (mut version, mut healthy_at) = (None, Instant::now());
        loop {
            match self
                .follow_once(client, Request::select(Method::GET, resource, selector), &mut version, &mut healthy_at)
                .await
            {
                Ok(()) => {}
                Err(failure) if failure.code() == Some(410) => version = None,
                // A server that was never there is no outage to sit out.
                Err(failure) if self.objects.borrow().is_none() => return failure,
                Err(failure) if (failure.may_pass() || failure.means_later()) && healthy_at.elapsed() < OUTAGE => {}
                Err(failure) => return failure,
            }
            sleep(5 * TICK).await;
        }
    }

    async fn follow_once(
        &self,
        client: &Client,
        request: Request<'_>,
        version: &mut Option<String>,
        healthy_at: &mut Instant,
    ) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Change<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a serde_json::value::RawValue,
        }
        let unexpected = |error: serde_json::Error| Failure::Transport(error.to_string());
        if version.is_none() {
            let (listed, at) = client.list::<T>(request.clone()).await?;
            self.objects.borrow_mut().get_or_insert_default().retain(|_, object| (self.has_ended)(object));
            listed.into_iter().for_each(|object| self.put(object, false));
            self.changed.set(true);
            *version = Some(at);
        }
        let request =
            request.with("watch", true).with("allowWatchBookmarks", true).with("timeoutSeconds", WATCH_SECONDS);
        let mut lines = client.stream(&request.with("resourceVersion", version.as_deref().unwrap_or_default())).await?;
        *healthy_at = Instant::now();
        while let Some(line) =
            timeout(Duration::from_secs(WATCH_SECONDS + 10), lines.next()).await.map_err(|_| Failure::silence())??
        {
            let Change { r#type, object } = serde_json::from_slice(line).map_err(unexpected)?;
            if r#type == "ERROR" {
                let code = serde_json::from_str::<serde_json::Value>(object.get())
                    .ok()
                    .and_then(|status| status["code"].as_u64());
                return Err(Failure::refusal(code.unwrap_or(500) as u16, object.get().as_bytes(), None));
            }
            if r#type != "BOOKMARK" {
                self.put(serde_json::from_str(object.get()).map_err(unexpected)?, r#type == "DELETED");
            }
            *version =
                Some(serde_json::from_str::<Partial>(object.get()).map_err(unexpected)?.metadata.resource_version);
        }
        Ok(())
    }
}

pub async fn watch(
    client: &Client,
    id: &str,
    detail: Detail,
    seen: &mut dyn FnMut(Option<Option<Report>>) -> Result<bool>,
) -> Result<()> {
    let selector = names::selector(id);
    let jobs = Mirror::<Job>::new(objects::has_ended);
    let pods = Mirror::<Pod>::new(objects::is_over);
    let report = async {
        let (mut observer, mut next_clues, mut confirmed) = (Observer::new(client), Instant::now(), HashSet::new());
        loop {
            let began = Instant::now();
            let mut news = None;
            let wants_clues = began >= next_clues;
            if (jobs.changed.get() || pods.changed.get() || wants_clues)
                && let (Some(all_jobs), Some(all_pods)) = (jobs.snapshot(), pods.snapshot())
            {
                jobs.changed.set(false);
                pods.changed.set(false);
                let (all_jobs, all_pods) = (all_jobs.iter().map(|job| &**job), all_pods.iter().map(|pod| &**pod));
                let described =
                    observer.describe(all_jobs, all_pods, Which::Launch(id), &mut Diagnostics::default()).await?;
                if wants_clues {
                    observer.look_for_clues(&described).await;
                    next_clues = Instant::now() + CLUE_INTERVAL;
                }
                let report = observer.reports(&described, detail).await.pop();
                // The two watches are not in step, so an ending that is only inferred may have a pod that knows better.
                let runs = report.iter().flat_map(|report| &report.runs);
                let inferred = runs.filter(|run| run.state.has_ended() && !run.recorded);
                let unconfirmed: Vec<_> =
                    inferred.map(|run| (run.round, run.member.index)).filter(|run| !confirmed.contains(run)).collect();
                if unconfirmed.is_empty() {
                    news = Some(report);
                } else if pods.catch_up(client, Resource::Pods, &selector).await.is_ok() {
                    confirmed.extend(unconfirmed);
                    pods.changed.set(true);
                }
            }
            if seen(news)? {
                return Ok(());
            }
            // A vast launch takes long to go through, and must leave time for the watches.
            sleep(TICK + 2 * began.elapsed().min(CLUE_INTERVAL)).await;
        }
    };
    tokio::select! {
        failure = jobs.follow(client, Resource::Jobs, &selector) => Err(client.error(failure)),
        failure = pods.follow(client, Resource::Pods, &selector) => Err(client.error(failure)),
        done = report => done,
    }
}
