//! Launches as CustomJobs of Vertex AI, one for each container. Only this folder speaks to Google.

mod client;
mod entries;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod jobs;
mod journal;
mod lock;
mod logs;
mod observe;
mod remove;
mod render;
mod site;
mod states;
mod submit;
mod token;

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use itertools::Itertools;

use client::Client;
use lock::lock;
use observe::Observer;
use remove::Chosen;
use render::names;
use site::Site;

use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result, count};
use crate::model::run::{Destination, Header, LaunchStatus, RunStatus};
use crate::planner::plan::Batch;
use crate::planner::spec::{Feature, Spec};
use crate::targets::compress::unpack_recipe;
use crate::targets::support::Support;
use crate::targets::{Address, Detail, LogRequest, Submission, Target, Which};

/// A wait of days must outlast a laptop's change of network.
const OUTAGE: Duration = Duration::from_secs(300);
const SHOWN_LINKS: usize = 3;

struct Vertex {
    address: Address,
    /// Marks what this process makes.
    call: String,
    client: OnceLock<Result<Arc<Client>, Diagnostic>>,
    observer: Arc<Observer>,
    feed: logs::Feed,
    /// The ids of the jobs that `submit` made.
    made: Mutex<Vec<String>>,
}

pub fn open(address: Address) -> Box<dyn Target> {
    Box::new(Vertex {
        address,
        call: format!("{:012x}", fastrand::u64(..1 << 48)),
        client: OnceLock::new(),
        observer: Arc::default(),
        feed: logs::Feed::default(),
        made: Mutex::default(),
    })
}

pub fn support(feature: Feature) -> Support {
    match feature {
        Feature::Image
        | Feature::Limits
        | Feature::Labels
        | Feature::Build
        | Feature::Container
        | Feature::Identity
        | Feature::Vertex => Support::Used,
        Feature::Nodes => Support::ONE_NODE,
        Feature::Claims | Feature::HostPaths => {
            Support::Refused("every job has the project's buckets beneath /gcs/, and `vertex.nfs` mounts a share")
        }
        Feature::ClusterSecrets | Feature::MachineSecrets => Support::Refused(
            "whoever can see a job can read its variables; keep the value in Secret Manager, and fetch it in `setup` as `vertex.service_account`",
        ),
        _ => Support::Ignored,
    }
}

fn lacks_image(batch: &Batch, level: fn(&'static str) -> Diagnostic) -> Option<Diagnostic> {
    batch.plan.spec.lacks_an_image().then(|| {
        level("a launch on Vertex AI needs an `image`")
            .hint("add image = \"us-docker.pkg.dev/PROJECT/REPOSITORY/NAME:TAG\" above the first [table] header")
    })
}

impl Vertex {
    fn client(&self) -> Result<&Arc<Client>> {
        let client = self.client.get_or_init(|| Site::new(&self.address).and_then(Client::new).map(Arc::new));
        Ok(client.as_ref().map_err(Clone::clone)?)
    }

    /// One of the texts that a launch's jobs carry, from a round that `is_wanted`.
    fn carried(&self, header: &Header, name: &str, is_wanted: impl Fn(u32) -> bool) -> Result<Option<String>> {
        self.client()?.find(&jobs::filter(Which::Launch(&header.id)), |job| {
            let own = job.describe().ok()?.header;
            job.carried(name).filter(|_| own.is_same_launch(header) && is_wanted(own.batch))
        })
    }

    /// The jobs that hold `runs`, if stopping them stops no other run.
    fn jobs_of(&self, id: &str, runs: &[usize]) -> Result<HashSet<String>> {
        let Some(report) = self.observe(Which::Launch(id), Detail::Runs, &mut Diagnostics::default())?.pop() else {
            return Ok(HashSet::new());
        };
        let open = report.runs.iter().filter(|run| !run.state.has_ended());
        let (named, others): (Vec<&RunStatus>, Vec<_>) = open.partition(|run| runs.contains(&run.member.index));
        let jobs: HashSet<String> = named.iter().filter_map(|run| run.container_id.clone()).collect();
        let neighbours = others
            .into_iter()
            .filter(|run| run.container_id.as_ref().is_some_and(|job| jobs.contains(job)))
            .collect_vec();
        if neighbours.is_empty() {
            return Ok(jobs);
        }
        let names = neighbours.iter().map(|run| report.name_of(run)).join(", ");
        let all = named.iter().chain(&neighbours).map(|run| run.member.index).sorted().join(" ");
        Err(Diagnostic::error(format!("Vertex AI can stop only whole jobs, which would stop {names} too"))
            .hint(format!("nothing was cancelled; `sweep cancel {id} {all}` stops them together"))
            .into())
    }
}

impl Target for Vertex {
    fn run_dirs(&self, spec: &Spec, _: &Path) -> String {
        spec.run_dirs_or(render::SCRATCH)
    }

    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        lacks_image(batch, Diagnostic::warning).into_iter().for_each(|warning| diagnostics.push(warning));
        render::check(batch, diagnostics)
    }

    fn preview(&self, batch: &Batch, as_json: bool, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        lacks_image(batch, Diagnostic::error).map_or(Ok(()), Err)?;
        render::write_documents(batch, as_json, write)
    }

    fn destination(&self) -> Result<Destination> {
        Ok(Site::new(&self.address)?.destination())
    }

    /// The service has no dry run, so this shows only that it can be reached, and what will be paid for.
    fn check(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        lacks_image(batch, Diagnostic::error).map_or(Ok(()), Err)?;
        self.list(Which::Launch(&batch.header.id))?;
        let plan = &batch.plan;
        let machines: Vec<_> =
            plan.containers.iter().map(|container| render::machine_of(plan, container)).try_collect()?;
        let counts = machines.iter().counts();
        let machines = machines
            .iter()
            .unique()
            .map(|machine| format!("{} on {machine}", count(counts[machine], "job")))
            .join(", ");
        diagnostics
            .push(Diagnostic::notice(format!("{machines}; Vertex AI itself checks a job only as it is created")));
        if plan.containers.len() > 60 {
            let minutes = count((plan.containers.len() - 1) / 60, "minute");
            diagnostics
                .push(Diagnostic::notice(format!("it takes 60 jobs a minute, so submitting takes over {minutes}")));
        }
        Ok(())
    }

    fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        let Batch { header, snapshot, .. } = submission.batch;
        let code = match header.batch > 0 && header.snapshot.is_some() && snapshot.is_none() {
            true => Some(self.carried(header, names::CODE, |_| true)?.ok_or_else(|| {
                Diagnostic::error(format!("the snapshot of `{}` has gone with its jobs", header.id))
                    .hint("`sweep apply` launches the failed runs anew")
            })?),
            false => None,
        };
        *lock(&self.made) =
            submit::Creator::new(self.client()?, &self.observer.catalogue, submission, &self.call, code).submit()?;
        Ok(())
    }

    fn list(&self, which: Which<'_>) -> Result<Vec<String>> {
        let jobs = self.client()?.list(&jobs::filter(which))?;
        Ok(jobs.into_iter().filter_map(|mut job| job.labels.remove(names::LAUNCH_LABEL)).unique().collect())
    }

    fn observe(&self, which: Which<'_>, detail: Detail, diagnostics: &mut Diagnostics) -> Result<Vec<LaunchStatus>> {
        self.observer.observe(self.client()?, which, detail, diagnostics)
    }

    fn watch(
        &self,
        id: &str,
        detail: Detail,
        seen: &mut dyn FnMut(Option<Option<LaunchStatus>>) -> Result<bool>,
    ) -> Result<()> {
        let (client, observer, id) = (self.client()?.clone(), self.observer.clone(), id.to_owned());
        let (sender, news) = mpsc::sync_channel(0);
        // Not joined, so that a slow reply holds up neither a timeout nor Ctrl-C.
        std::thread::spawn(move || {
            let look = || {
                let mut diagnostics = Diagnostics::default();
                let mut report = observer.observe(&client, Which::Launch(&id), detail, &mut diagnostics)?.pop();
                report.iter_mut().for_each(|report| report.notes.extend(diagnostics.take()));
                Ok(report)
            };
            while sender.send(look()).is_ok() {
                std::thread::sleep(client.site.poll);
            }
        });
        let mut last_success = None::<Instant>;
        loop {
            let looked: Option<Result<_>> = news.recv_timeout(Duration::from_millis(100)).ok();
            let report = match looked.transpose() {
                Err(error)
                    if error.kind == ErrorKind::Other && last_success.is_some_and(|last| last.elapsed() < OUTAGE) =>
                {
                    None
                }
                other => other?,
            };
            last_success = report.as_ref().map(|_| Instant::now()).or(last_success);
            if seen(report)? {
                return Ok(());
            }
        }
    }

    fn logs(&self, request: &LogRequest<'_>, line: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<bool> {
        let (client, current) = (self.client()?, || lock(&self.observer.latest).get(request.container_id).cloned());
        let listed = || -> Result<_> {
            Ok(client
                .list(&jobs::filter(Which::Launch(request.launch_id)))?
                .into_iter()
                .find(|job| job.id == request.container_id))
        };
        let Some(job) = current().map_or_else(listed, |job| Ok(Some(job)))? else { return Ok(false) };
        match request.follow_until {
            Some(unwanted) => self.feed.follow(client, &job, &current, unwanted, line),
            None => logs::read(client, &job, line),
        }
    }

    fn cancel(&self, id: &str, runs: Option<&[usize]>, _: &mut Diagnostics) -> Result<()> {
        let only = runs.map(|runs| self.jobs_of(id, runs)).transpose()?;
        let includes = &|job: &jobs::Job| only.as_ref().is_none_or(|only| only.contains(&job.id));
        Chosen { client: self.client()?, filter: &jobs::filter(Which::Launch(id)), includes }.stop()
    }

    fn delete(&self, id: &str, _: &mut Diagnostics) -> Result<Option<String>> {
        let jobs = Chosen { client: self.client()?, filter: &jobs::filter(Which::Launch(id)), includes: &|_| true }
            .remove()?;
        Ok((jobs > 0).then(|| format!("{}; Cloud Logging keeps the logs until they expire", count(jobs, "job"))))
    }

    fn recipe(&self, header: &Header) -> Result<Option<String>> {
        Ok(self
            .carried(header, names::RECIPE, |number| number == header.batch)?
            .and_then(|packed| unpack_recipe(&packed)))
    }

    fn ends_on_interrupt(&self) -> bool {
        false
    }

    fn native_commands(&self, id: &str) -> Vec<String> {
        let Ok(site) = Site::new(&self.address) else { return Vec::new() };
        let (project, region, label) = (&site.project, &site.region, names::LAUNCH_LABEL);
        let list =
            format!("gcloud ai custom-jobs list --project {project} --region {region} --filter labels.{label}={id}");
        [list].into_iter().chain(lock(&self.made).iter().take(SHOWN_LINKS).map(|job| site.console_link(job))).collect()
    }

    fn snapshot_room(&self) -> usize {
        render::SNAPSHOT_ROOM
    }
}
