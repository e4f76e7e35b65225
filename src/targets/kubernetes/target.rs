//! Implements `Target` for the Kubernetes targets, by calling the other files of this folder.

use std::sync::{Arc, OnceLock};

use super::client::{Client, Metadata, Resource};
use super::connection::Connection;
use super::observe::{self, Observer};
use super::offline::{Offline, require_image};
use super::render::{self, Kind, Marks, names};
use super::{
    cancel, check, dismiss, doctor, handover, kinds, logs, native, note, quota, remove, runai, secrets, submit, watch,
};
use crate::model::error::{Diagnostics, Error, ErrorKind, Result};
use crate::model::run::{Destination, Header, LaunchStatus};
use crate::planner::plan::Batch;
use crate::planner::spec::TargetName;
use crate::targets::address::Address;
use crate::targets::compress::unpack_recipe;
use crate::targets::environment::Environment;
use crate::targets::finding::{Diagnosis, Finding, has_problem};
use crate::targets::render::Render;
use crate::targets::services::Services;
use crate::targets::submission::{Receipt, Submission, new_call_id};
use crate::targets::target::{Capacity, Detail, Listed, LogRequest, StoredNote, Target, Which};
use crate::targets::terminal::Terminal;
use crate::targets::watch::{InBackground, Watch};

/// The second field keeps whether the user may make ConfigMaps, once a batch has had to know.
pub struct KubernetesTarget(Arc<Connection>, OnceLock<bool>);

impl KubernetesTarget {
    pub fn new(address: Address, environment: Environment) -> Self {
        Self(Arc::new(Connection::new(address, environment)), OnceLock::new())
    }

    /// The form of a batch can depend on the server, so this is also what finds that its kinds are missing.
    fn marks<'a>(&self, batch: &Batch, call: &'a str) -> Result<Marks<'a>> {
        require_image(batch)?;
        let has_runai_workloads =
            self.0.run(async |client| runai::has_runai_workloads(client, &batch.plan.spec).await)?;
        let ask = || self.0.run(async |client| Ok(check::may_make_config_maps(client).await)).unwrap_or(false);
        let may_make_config_maps = render::runner_files::would_gain(batch) && *self.1.get_or_init(ask);
        Ok(Marks {
            namespace: None,
            call: Some(call),
            has_runai_workloads,
            may_make_config_maps,
            borrowed_secret: None,
        })
    }
}

impl Target for KubernetesTarget {
    fn destination(&self) -> Result<Destination> {
        self.0.destination()
    }

    fn validate_on_server(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<Box<dyn Render>> {
        let call = new_call_id();
        let marks = self.marks(batch, &call)?;
        let samples = render::samples(batch, &marks)?;
        self.0.run(async |client| check::validate_on_server(client, batch, &samples, diagnostics).await)?;
        Ok(Box::new(Offline { address: self.0.address.clone(), may_make_config_maps: marks.may_make_config_maps }))
    }

    fn capacity(&self, batch: &Batch) -> Option<Capacity> {
        let quotas = self.0.run(async |client| Ok(quota::fetch(client).await)).ok()??;
        quota::capacity(&render::samples(batch, &self.marks(batch, &new_call_id()).ok()?).ok()?, &quotas)
    }

    fn submit(&self, submission: &Submission<'_>) -> Result<Receipt> {
        let (batch, call) = (submission.batch, new_call_id());
        let borrowed_secret = self.0.run(async |client| secrets::to_borrow(client, submission).await)?;
        let marks = Marks { borrowed_secret: borrowed_secret.as_deref(), ..self.marks(batch, &call)? };
        let manifests = render::manifests(batch, &marks)?;
        self.0.run(async |client| {
            submit::submit(client, submission, &manifests, &call, marks.borrowed_secret).await?;
            let left_behind = |error| Error { kind: ErrorKind::LeftBehind, ..error };
            handover::hand_over(client, batch, &call).await.map_err(left_behind)?;
            let first = manifests.iter().find(|manifest| manifest.kind != Kind::ConfigMap);
            let commands = first.map(|first| native::of_submitted(&client.destination, batch, first));
            Ok(Receipt { native_commands: commands.unwrap_or_default() })
        })
    }

    fn list(&self, which: Which<'_>) -> Result<Vec<Listed>> {
        self.0.run(async |client| list(client, which).await)
    }

    fn observe(&self, which: Which<'_>, detail: Detail, diagnostics: &mut Diagnostics) -> Result<Vec<LaunchStatus>> {
        self.0.run(async |client| {
            let selector = kinds::within(client.target(), &kinds::selector(which));
            let (workloads, pods) = observe::fetch(client, &selector).await.map_err(|failure| client.error(failure))?;
            let mut observer = Observer::new(client);
            let described = observer.describe(workloads.iter(), pods.iter(), which, diagnostics).await?;
            if detail == Detail::Reasons {
                observer.look_for_clues(&described).await;
            }
            Ok(observer.statuses(&described, detail).await)
        })
    }

    fn watch(&self, launch_id: &str, detail: Detail) -> Result<Box<dyn Watch>> {
        let (connection, id) = (self.0.clone(), launch_id.to_owned());
        Ok(InBackground::start(move |sender| {
            if let Err(error) = connection.run(async |client| watch::watch(client, &id, detail, &sender).await) {
                _ = sender.blocking_send(Err(error));
            }
        }))
    }

    fn logs(&self, request: &LogRequest<'_>, line: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<bool> {
        self.0.run(async |client| logs::read(client, request, line).await)
    }

    fn recipe(&self, launch: &Header, batch: u32) -> Result<Option<String>> {
        self.0.run(async |client| {
            let workloads = kinds::list_metadata(client, &names::selector(&launch.id)).await;
            let recipe = |(_, workload): &(Kind, Metadata)| {
                let own = Header::from_json(workload.annotations.get(names::HEADER)?).ok()?;
                // The id may be another launch's by now. A dry run's manifests have no time to tell that by.
                if own.batch.number != batch || !(own.is_same_launch(launch) || own.created == 0) {
                    return None;
                }
                unpack_recipe(workload.annotations.get(names::RECIPE)?)
            };
            Ok(workloads.map_err(|failure| client.error(failure))?.iter().find_map(recipe))
        })
    }

    fn cancel(&self, launch_id: &str, runs: Option<&[usize]>, diagnostics: &mut Diagnostics) -> Result<()> {
        self.0.run(async |client| cancel::cancel(client, launch_id, runs, &new_call_id(), diagnostics).await)
    }

    fn dismiss(&self, launch_id: &str) -> Result<()> {
        let call = new_call_id();
        self.0.run(async |client| {
            dismiss::dismiss(client, launch_id, &call).await.map_err(|failure| client.error(failure))
        })
    }

    fn read_note(&self, launch: &Header) -> Result<Option<StoredNote>> {
        self.0.run(async |client| note::read(client, launch).await)
    }

    fn swap_note(&self, launch: &Header, text: &str, replaces: Option<&str>) -> Result<bool> {
        self.0.run(async |client| note::swap(client, launch, text, replaces).await)
    }

    fn delete(
        &self,
        launch_id: &str,
        seen: Option<&LaunchStatus>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<String>> {
        let objects = || seen.iter().flat_map(|seen| &seen.objects);
        let jobs = objects().filter_map(|object| object.strip_prefix("job/"));
        let jobs = jobs.map(|name| Metadata { name: name.to_owned(), ..Metadata::default() }).collect();
        let mut removed = self.0.run(async |client| {
            remove::remove(client, &names::selector(launch_id), jobs).await.map_err(|failure| client.error(failure))
        })?;
        removed.used_config_maps |= objects().any(|object| object.starts_with("configmap/"));
        removed.summary(launch_id, diagnostics)
    }

    fn diagnose(&self, batch: &Batch) -> Result<Diagnosis> {
        let manifests = render::manifests(batch, &self.marks(batch, &new_call_id())?)?;
        let needs = self.0.run(async |client| doctor::diagnose(client, batch, &manifests).await)?;
        if has_problem(&needs) {
            return Ok(Diagnosis { needs, acceptance: Vec::new() });
        }
        // What the sweep names is among `needs`, so only the objects are left to try.
        let acceptance = Finding::of_validation(|diagnostics| {
            self.0.run(async |client| {
                check::dry_run_objects(client, batch, &manifests)
                    .await?
                    .into_iter()
                    .for_each(|found| diagnostics.push(found));
                list(client, Which::Launch(&batch.header.id)).await.map(drop)
            })
        });
        Ok(Diagnosis { needs, acceptance })
    }

    fn neighbours(&self) -> Vec<TargetName> {
        self.0.run(async |client| Ok(kinds::neighbours(client, &kinds::selector(Which::All)).await)).unwrap_or_default()
    }

    fn services(&self) -> Option<&dyn Services> {
        Some(&*self.0)
    }

    fn terminal(&self) -> Option<&dyn Terminal> {
        Some(&*self.0)
    }
}

async fn list(client: &Client, which: Which<'_>) -> Result<Vec<Listed>> {
    let selector = kinds::selector(which);
    // A `ttl` takes a launch's Jobs and leaves its ConfigMaps, which still hold its id.
    let own = kinds::within(client.target(), &selector);
    let (workloads, config_maps) =
        tokio::join!(kinds::list_metadata(client, &selector), client.list_metadata(Resource::ConfigMaps, &own));
    let workloads = workloads.map_err(|failure| client.error(failure))?.into_iter().map(|(_, workload)| workload);
    let listed = |object: Metadata| {
        Some(Listed { id: object.labels.get(names::LAUNCH_LABEL)?.clone(), header: object.header() })
    };
    Ok(Listed::by_launch(workloads.chain(config_maps.unwrap_or_default()).filter_map(listed).collect()))
}
