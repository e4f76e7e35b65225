//! Launches as batch Jobs, JobSets or Run:ai workloads. Only this folder speaks to an API server.

mod access;
mod cancel;
mod cancellation;
mod check;
mod client;
mod clues;
mod connect;
mod described;
mod doctor;
mod failure;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod jobset;
mod kinds;
mod kueue;
mod listing;
mod logs;
mod native;
mod objects;
mod observe;
mod remove;
pub mod render;
mod runai;
mod secrets;
mod services;
mod states;
mod submit;
mod terminal;
mod waiting;
mod watch;
mod workload;

use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use itertools::Itertools;
use tokio::runtime::Runtime;

use client::{Client, Metadata, Resource};
use observe::Observer;
use render::{Kind, Manifest, Marks, names};

use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::{Destination, Header, LaunchStatus};
use crate::planner::plan::Batch;
use crate::planner::spec::{Feature, Seconds, Spec, TargetName};
use crate::targets::finding::Finding;
use crate::targets::support::Support;
use crate::targets::{Address, Detail, LogRequest, Submission, Target, Which};

/// Longer than any create is repeated for.
const SHORT_TTL_SECONDS: u32 = 300;

pub struct Kubernetes {
    address: Address,
    /// Marks what this process makes.
    call: String,
    client: OnceLock<Result<Client, Diagnostic>>,
    runtime: OnceLock<std::io::Result<Runtime>>,
    /// What was last rendered to be sent, which `diagnose`, `check` and `submit` share.
    rendered: Mutex<Option<(Header, Arc<[Manifest]>)>>,
    is_examined: AtomicBool,
    /// The Jobs that `observe` last saw, for `delete` to start on.
    seen: Mutex<Vec<Metadata>>,
    /// Other tools' commands for what `submit` made.
    native: OnceLock<Vec<String>>,
}

pub fn support(target: TargetName, feature: Feature) -> Support {
    match (feature, target) {
        (Feature::Nodes | Feature::Jobset, TargetName::Jobset) | (Feature::Runai, TargetName::Runai) => Support::Used,
        (Feature::Nodes, _) => Support::ONE_NODE,
        (Feature::Jobset | Feature::Runai | Feature::Vertex | Feature::Docker, _) => Support::Ignored,
        _ => Support::Used,
    }
}

impl Kubernetes {
    pub fn new(address: Address) -> Self {
        let call = format!("{:012x}", fastrand::u64(..1 << 48));
        Self {
            address,
            call,
            client: OnceLock::new(),
            runtime: OnceLock::new(),
            rendered: Mutex::default(),
            is_examined: AtomicBool::new(false),
            seen: Mutex::default(),
            native: OnceLock::new(),
        }
    }

    fn runtime(&self) -> Result<&Runtime> {
        let runtime = self
            .runtime
            .get_or_init(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());
        Ok(runtime.as_ref().map_err(|error| Diagnostic::error(format!("cannot start threads: {error}")))?)
    }

    fn run<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let runtime = self.runtime()?;
        let connect = async {
            connect::configure(&self.address).await.and_then(|(config, destination)| Client::new(config, destination))
        };
        let client = self.client.get_or_init(|| runtime.block_on(connect)).as_ref().map_err(Clone::clone)?;
        runtime.block_on(work(client))
    }

    fn render_to_send(&self, batch: &Batch) -> Result<Arc<[Manifest]>> {
        let mut rendered = self.rendered.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, manifests)) = rendered.as_ref().filter(|(header, _)| *header == batch.header) {
            return Ok(manifests.clone());
        }
        require_image(batch)?;
        let has_runai_workloads =
            self.run(async |client| runai::has_runai_workloads(client, &batch.plan.spec).await)?;
        let marks = Marks { namespace: None, call: Some(&self.call), has_runai_workloads };
        let manifests: Arc<[Manifest]> = render_vetted(batch, &marks)?.into();
        *rendered = Some((batch.header.clone(), manifests.clone()));
        Ok(manifests)
    }
}

/// `validate_offline` has given the notices.
fn render_vetted(batch: &Batch, marks: &Marks<'_>) -> Result<Vec<Manifest>> {
    render::manifests(batch, marks, &mut Diagnostics::default())
}

fn require_image(batch: &Batch) -> Result<(), Diagnostic> {
    if !batch.plan.spec.lacks_an_image() {
        return Ok(());
    }
    Err(Diagnostic::error("a launch on Kubernetes needs an `image`")
        .hint("add image = \"python:3.13-slim\" above the first [table] header")
        .hint(connect::NO_CLUSTER))
}

impl Target for Kubernetes {
    fn run_dirs(&self, spec: &Spec, _: &Path) -> String {
        spec.run_dirs_or(render::scratch(spec.target))
    }

    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        if let Err(error) = require_image(batch) {
            diagnostics.push(error.into_warning());
        }
        if batch.plan.spec.kubernetes.ttl.is_some_and(|ttl| ttl.0 < SHORT_TTL_SECONDS) {
            let warning =
                "under so short a `ttl`, outcomes can vanish unseen, and a Job whose reply was lost can be made twice";
            diagnostics.push(Diagnostic::warning(warning).hint("make it longer than you may be away, such as \"7d\""));
        }
        render::check(batch, diagnostics)
    }

    fn preview(&self, batch: &Batch, as_json: bool, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        require_image(batch)?;
        let manifests =
            render_vetted(batch, &Marks { namespace: self.address.namespace.as_deref(), ..Marks::default() })?;
        render::write_documents(&manifests, as_json, write)
    }

    fn destination(&self) -> Result<Destination> {
        match self.client.get() {
            Some(Ok(client)) => Ok(client.destination.clone()),
            // Making a client may run a credential plugin, which `plan` must not.
            _ => Ok(self.runtime()?.block_on(connect::configure(&self.address))?.1),
        }
    }

    fn check(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        let manifests = self.render_to_send(batch)?;
        let is_examined = self.is_examined.load(Ordering::Relaxed);
        self.run(async |client| check::check(client, batch, &manifests, is_examined, diagnostics).await)
    }

    fn diagnose(&self, batch: &Batch) -> Result<Vec<Finding>> {
        // Where the form of a launch depends on the server, rendering is what finds that its kinds are missing.
        let manifests = self.render_to_send(batch)?;
        self.is_examined.store(true, Ordering::Relaxed);
        self.run(async |client| doctor::diagnose(client, batch, &manifests).await)
    }

    fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        let manifests = self.render_to_send(submission.batch)?;
        // They can be large, and a wait may follow.
        self.rendered.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.run(async |client| {
            if let Some(first) = manifests.iter().find(|manifest| manifest.kind != Kind::ConfigMap) {
                _ = self.native.set(native::of_submitted(&client.destination, submission.batch, first));
            }
            submit::submit(client, submission, &manifests, &self.call).await
        })
    }

    fn list(&self, which: Which<'_>) -> Result<Vec<String>> {
        self.run(async |client| {
            let selector = kinds::selector(which);
            // A `ttl` takes a launch's Jobs and leaves its ConfigMaps, which still hold its id.
            let own = kinds::within(client.target(), &selector);
            let (jobs, config_maps) =
                tokio::join!(kinds::list_metadata(client, &selector), client.list_metadata(Resource::ConfigMaps, &own));
            let objects = jobs
                .map_err(|failure| client.error(failure))?
                .into_iter()
                .map(|(_, job)| job)
                .chain(config_maps.unwrap_or_default());
            Ok(objects.filter_map(|mut object| object.labels.remove(names::LAUNCH_LABEL)).unique().collect())
        })
    }

    fn observe(&self, which: Which<'_>, detail: Detail, diagnostics: &mut Diagnostics) -> Result<Vec<LaunchStatus>> {
        self.run(async |client| {
            let (jobs, pods) = observe::fetch(client, &kinds::within(client.target(), &kinds::selector(which)))
                .await
                .map_err(|failure| client.error(failure))?;
            let mut observer = Observer::new(client);
            let described = observer.describe(jobs.iter(), pods.iter(), which, diagnostics).await?;
            if detail == Detail::Reasons {
                observer.look_for_clues(&described).await;
            }
            let reports = observer.statuses(&described, detail).await;
            *self.seen.lock().unwrap_or_else(PoisonError::into_inner) = jobs
                .into_iter()
                .filter(|workload| workload.kind == Kind::Job)
                .filter_map(Rc::into_inner)
                .map(|workload| workload.job.metadata.into())
                .collect();
            Ok(reports)
        })
    }

    fn watch(
        &self,
        id: &str,
        detail: Detail,
        seen: &mut dyn FnMut(Option<Option<LaunchStatus>>) -> Result<bool>,
    ) -> Result<()> {
        self.run(async |client| watch::watch(client, id, detail, seen).await)
    }

    fn logs(&self, request: &LogRequest<'_>, line: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<bool> {
        self.run(async |client| logs::read(client, request, line).await)
    }

    fn cancel(&self, id: &str, runs: Option<&[usize]>, diagnostics: &mut Diagnostics) -> Result<()> {
        self.run(async |client| cancel::cancel(client, id, runs, &self.call, diagnostics).await)
    }

    fn delete(&self, id: &str, diagnostics: &mut Diagnostics) -> Result<Option<String>> {
        let mut seen = std::mem::take(&mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner));
        seen.retain(|job| job.labels.get(names::LAUNCH_LABEL).is_some_and(|label| label == id));
        let removed = self.run(async |client| {
            remove::remove(client, &names::selector(id), seen).await.map_err(|failure| client.error(failure))
        })?;
        removed.summary(id, diagnostics)
    }

    fn recipe(&self, header: &Header) -> Result<Option<String>> {
        self.run(async |client| {
            let jobs = kinds::list_metadata(client, &names::selector(&header.id))
                .await
                .map_err(|failure| client.error(failure))?;
            let recipe = |(_, job): &(Kind, Metadata)| {
                job.header().filter(|own| own.batch == header.batch)?;
                crate::targets::compress::unpack_recipe(job.annotations.get(names::RECIPE)?)
            };
            Ok(jobs.iter().find_map(recipe))
        })
    }

    fn expiry(&self, spec: &Spec) -> Option<Seconds> {
        spec.kubernetes.ttl
    }

    /// What one ConfigMap can carry.
    fn snapshot_room(&self) -> usize {
        1_000_000
    }

    fn neighbours(&self, which: Which<'_>) -> Vec<Box<dyn Target>> {
        let targets =
            self.run(async |client| Ok(kinds::neighbours(client, &kinds::selector(which)).await)).unwrap_or_default();
        targets.into_iter().map(|target| super::open(Address { target, ..self.address.clone() })).collect()
    }

    fn services(&self) -> Option<&dyn super::services::Services> {
        Some(self)
    }

    fn terminal(&self) -> Option<&dyn super::terminal::Terminal> {
        Some(self)
    }

    fn ends_on_interrupt(&self) -> bool {
        false
    }

    fn native_commands(&self, id: &str) -> Vec<String> {
        let of_any = || Some(native::kubectl(&self.destination().ok()?, id, kinds::of_target(self.address.target)[0]));
        self.native.get().cloned().or_else(of_any).unwrap_or_default()
    }
}
