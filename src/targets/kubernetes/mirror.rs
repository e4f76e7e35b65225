//! A copy of the objects of one kind, kept up to date by a watch that resumes where it broke off.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};

use super::client::{Client, Partial, Request, Resource};
use super::failure::Failure;
use super::render::Kind;
use super::workload::Workload;
use super::{kinds, objects};
use crate::model::error::Result;

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);
/// The server ends each watch after this long, so that a longer silence means a dead connection.
const WATCH_SECONDS: u64 = 60;

/// The objects of one kind, by uid. `None` until they have been listed.
pub struct Mirror<T> {
    objects: RefCell<Option<BTreeMap<String, std::rc::Rc<T>>>>,
    pub changed: Cell<bool>,
    /// Why the objects may be out of date, for as long as the watch cannot be opened again.
    pub outage: RefCell<Option<Failure>>,
    /// An object that has ended is kept when it is deleted: a `ttl` may remove it before anyone has seen how it ended.
    has_ended: fn(&T) -> bool,
    metadata: fn(&T) -> &ObjectMeta,
    parse: Box<Parse<T>>,
    resource: Resource,
}

type Parse<T> = dyn Fn(&str) -> serde_json::Result<T>;

impl Mirror<Pod> {
    pub fn of_pods() -> Self {
        Self::new(Resource::Pods, Box::new(|text| serde_json::from_str(text)), |pod| &pod.metadata, objects::is_over)
    }
}

impl Mirror<Workload> {
    pub fn of_kind(kind: Kind) -> Self {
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
        Self {
            objects: RefCell::new(None),
            changed: Cell::new(false),
            outage: RefCell::new(None),
            has_ended,
            metadata,
            parse,
            resource,
        }
    }

    async fn list(&self, client: &Client, request: Request<'_>) -> Result<(Vec<T>, String), Failure> {
        let (listed, version) = client.list::<Box<RawValue>>(request).await?;
        let objects = listed.into_iter().map(|object| (self.parse)(object.get())).collect::<Result<_, _>>();
        Ok((objects.map_err(|error| Failure::Unexpected(error.to_string()))?, version))
    }

    pub fn snapshot(&self) -> Option<Vec<std::rc::Rc<T>>> {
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
    pub async fn catch_up(&self, client: &Client, selector: &str) -> Result<(), Failure> {
        let (listed, _) = self.list(client, Request::select(Method::GET, self.resource, selector).once()).await?;
        listed.into_iter().filter(self.has_ended).for_each(|object| self.put(object, false));
        Ok(())
    }

    /// Returns only with a failure that will not pass.
    pub async fn follow(&self, client: &Client, selector: &str) -> Failure {
        let mut version = None;
        loop {
            match self.follow_once(client, Request::select(Method::GET, self.resource, selector), &mut version).await {
                Ok(()) => {}
                Err(failure) if failure.code() == Some(410) => version = None,
                Err(failure) if failure.may_pass() || failure.means_later() => _ = self.outage.replace(Some(failure)),
                Err(failure) => return failure,
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn follow_once(
        &self,
        client: &Client,
        request: Request<'_>,
        version: &mut Option<String>,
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
        if self.outage.take().is_some() {
            self.changed.set(true);
        }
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
