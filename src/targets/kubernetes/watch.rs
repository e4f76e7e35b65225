//! Keeps a launch's Jobs and pods up to date through watches, which resume where they broke off.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use futures::future::select_all;
use http::Method;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};

use super::client::{Client, Partial, Request, Resource};
use super::failure::Failure;
use super::observe::Observer;
use super::render::{Kind, names};
use super::workload::Workload;
use super::{kinds, listing, objects};
use crate::model::error::{Diagnostics, Result};
use crate::model::run::LaunchStatus;
use crate::targets::{Detail, Which};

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
    metadata: fn(&T) -> &ObjectMeta,
    parse: Box<Parse<T>>,
    resource: Resource,
}

type Parse<T> = dyn Fn(&str) -> serde_json::Result<T>;

impl Mirror<Pod> {
    fn of_pods() -> Self {
        Self::new(Resource::Pods, Box::new(|text| serde_json::from_str(text)), |pod| &pod.metadata, objects::is_over)
    }
}

impl Mirror<Workload> {
    fn of_kind(kind: Kind) -> Self {
        let parse = Box::new(move |text: &str| Workload::parse(kind, text));
        Self::new(
            kinds::resource_of(kind),
            parse,
            |workload| &workload.job.metadata,
            |workload| objects::has_ended(&workload.job),
        )
    }
}

impl<T> Mirror<T> {
    fn new(
        resource: Resource,
        parse: Box<Parse<T>>,
        metadata: fn(&T) -> &ObjectMeta,
        has_ended: fn(&T) -> bool,
    ) -> Self {
        Self { objects: RefCell::new(None), changed: Cell::new(false), has_ended, metadata, parse, resource }
    }

    async fn list(&self, client: &Client, request: Request<'_>) -> Result<(Vec<T>, String), Failure> {
        let (listed, version) = client.list::<Box<RawValue>>(request).await?;
        let objects = listed.into_iter().map(|object| (self.parse)(object.get())).collect::<Result<_, _>>();
        Ok((objects.map_err(|error| Failure::Unexpected(error.to_string()))?, version))
    }

    fn snapshot(&self) -> Option<Vec<std::rc::Rc<T>>> {
        Some(self.objects.borrow().as_ref()?.values().cloned().collect())
    }

    fn put(&self, object: T, is_deleted: bool) {
        let (mut objects, uid) = (self.objects.borrow_mut(), (self.metadata)(&object).uid.clone().unwrap_or_default());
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
    async fn catch_up(&self, client: &Client, selector: &str) -> Result<(), Failure> {
        let (listed, _) = self.list(client, Request::select(Method::GET, self.resource, selector).once()).await?;
        listed.into_iter().filter(self.has_ended).for_each(|object| self.put(object, false));
        Ok(())
    }

    /// Returns only with a failure that will not pass.
    async fn follow(&self, client: &Client, selector: &str) -> Failure {
        let (mut version, mut healthy_at) = (None, Instant::now());
        loop {
            match self
                .follow_once(
                    client,
                    Request::select(Method::GET, self.resource, selector),
                    &mut version,
                    &mut healthy_at,
                )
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
            object: &'a RawValue,
        }
        let unexpected = |error: serde_json::Error| Failure::Transport(error.to_string());
        if version.is_none() {
            let (listed, at) = self.list(client, request.clone()).await?;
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
                self.put((self.parse)(object.get()).map_err(unexpected)?, r#type == "DELETED");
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
    seen: &mut dyn FnMut(Option<Option<LaunchStatus>>) -> Result<bool>,
) -> Result<()> {
    let selector = kinds::within(client.target(), &names::selector(id));
    let kinds = listing::kinds_to_read(client).await.map_err(|failure| client.error(failure))?;
    let (workloads, pods) = (kinds.into_iter().map(Mirror::of_kind).collect::<Vec<_>>(), Mirror::of_pods());
    let launch = async {
        let (mut observer, mut next_clues, mut confirmed) = (Observer::new(client), Instant::now(), HashSet::new());
        loop {
            let began = Instant::now();
            let mut news = None;
            let wants_clues = began >= next_clues;
            if (workloads.iter().any(|workloads| workloads.changed.get()) || pods.changed.get() || wants_clues)
                && let Some(listed) = workloads.iter().map(Mirror::snapshot).collect::<Option<Vec<_>>>()
                && let Some(all_pods) = pods.snapshot()
            {
                workloads.iter().for_each(|workloads| workloads.changed.set(false));
                pods.changed.set(false);
                let all_pods = all_pods.iter().map(|pod| &**pod);
                let all_workloads = listing::complete(listed.concat(), all_pods.clone());
                let described = observer
                    .describe(all_workloads.iter(), all_pods, Which::Launch(id), &mut Diagnostics::default())
                    .await?;
                if wants_clues {
                    observer.look_for_clues(&described).await;
                    next_clues = Instant::now() + CLUE_INTERVAL;
                }
                let launch = observer.statuses(&described, detail).await.pop();
                // The watches are not in step, so an ending that is only inferred may have a pod that knows better.
                let runs = launch.iter().flat_map(|launch| &launch.runs);
                let inferred = runs.filter(|run| run.state.has_ended() && !run.recorded);
                let unconfirmed: Vec<_> =
                    inferred.map(|run| (run.batch, run.member.index)).filter(|run| !confirmed.contains(run)).collect();
                if unconfirmed.is_empty() {
                    news = Some(launch);
                } else if pods.catch_up(client, &selector).await.is_ok() {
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
        (failure, ..) = select_all(workloads.iter().map(|workloads| Box::pin(workloads.follow(client, &selector)))) => Err(client.error(failure)),
        failure = pods.follow(client, &selector) => Err(client.error(failure)),
        done = launch => done,
    }
}
