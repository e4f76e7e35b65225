//! Fetches what it takes to know the state of launches, and hands it to `states`.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::rc::Rc;

use futures::{StreamExt, stream};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};

use super::client::{CONCURRENCY, Client, Request, Resource};
use super::clues;
use super::failure::Failure;
use super::objects::{self, annotation, name};
use super::render::names;
use super::states::Evidence;
use super::top::{self, Top};
use crate::model::error::{Diagnostic, Diagnostics, Result, count};
use crate::model::run::record::Records;
use crate::model::run::{Header, Member, Report};
use crate::targets::{Detail, Which, now_millis};

/// The runner repeats its records every minute.
const RECENT_SECONDS: u32 = 90;
/// An Indexed Job that still lacks its ConfigMaps at this age will never get them.
const SUBMITTING_SECONDS: i64 = 120;

/// `selector` is already within the target.
pub async fn fetch(client: &Client, selector: &str) -> Result<(Vec<Rc<Top>>, Vec<Pod>), Failure> {
    let kinds = top::kinds_to_read(client).await?;
    let (listed, pods) = tokio::try_join!(top::list(client, &kinds, selector), top::list_pods(client, selector))?;
    Ok((top::complete(listed, pods.iter()), pods))
}

/// A Job, or what stands for one, with its description read.
pub struct Described<'a> {
    pub top: &'a Top,
    pub job: &'a Job,
    pub header: Header,
    pub pods: Vec<&'a Pod>,
}

/// Keeps what never changes from one look to the next.
pub struct Observer<'a> {
    client: &'a Client,
    /// By the Job's uid: the runs of each of its containers.
    members: HashMap<String, Vec<Vec<Member>>>,
    evidence: Evidence,
}

impl<'a> Observer<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, members: HashMap::new(), evidence: Evidence::default() }
    }

    pub fn members(&self, job: &Job) -> &[Vec<Member>] {
        job.metadata.uid.as_ref().and_then(|uid| self.members.get(uid)).map_or(&[], Vec::as_slice)
    }

    pub async fn describe<'j>(
        &mut self,
        tops: impl Iterator<Item = &'j Rc<Top>>,
        pods: impl Iterator<Item = &'j Pod>,
        which: Which<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<Described<'j>>> {
        let (mut by_owner, mut described) = (top::by_owner(pods), Vec::new());
        for top in tops {
            let job = &top.job;
            match self.read_description(job).await {
                Ok(header) if which.includes(&header) => {
                    let mut pods = by_owner.remove(top.key()).unwrap_or_default();
                    pods.retain(|pod| top.may_own(pod));
                    described.push(Described { top, job, header, pods });
                }
                Ok(_) => {}
                Err(error) => {
                    let id = objects::label(&job.metadata, names::LAUNCH_LABEL).unwrap_or_default();
                    which.pass_over(id, error, diagnostics)?;
                }
            }
        }
        Ok(described)
    }

    async fn read_description(&mut self, job: &Job) -> Result<Header, Diagnostic> {
        let mut header = Header::from_json(annotation(&job.metadata, names::HEADER).unwrap_or_default())?;
        // Manifests from a dry run cannot know when they will be created.
        if header.created == 0 {
            header.created = job.metadata.creation_timestamp.as_ref().map_or(0, |time| time.0.as_millisecond());
        }
        let uid = job.metadata.uid.clone().unwrap_or_default();
        if !self.members.contains_key(&uid) {
            let mut text = annotation(&job.metadata, names::MEMBERS).unwrap_or_default().to_owned();
            for shard in annotation(&job.metadata, names::SHARDS).unwrap_or_default().split_whitespace() {
                match self.client.fetch::<ConfigMap>(&Request::get(Resource::ConfigMaps, shard)).await {
                    Ok(shard) => {
                        let packed =
                            shard.binary_data.unwrap_or_default().remove(names::MEMBERS_KEY).unwrap_or_default();
                        _ = flate2::read::GzDecoder::new(&packed.0[..]).take(64 << 20).read_to_string(&mut text);
                    }
                    // The first Job is made before its ConfigMaps; until they are there, it has no runs to show.
                    Err(failure) if failure.code() == Some(404) => return Ok(header),
                    Err(failure) => return Err(failure.explain(&self.client.destination)),
                }
            }
            self.members.insert(uid, Member::parse_lines(&text)?);
        }
        Ok(header)
    }

    pub async fn reports(&mut self, jobs: &[Described<'_>], detail: Detail) -> Vec<Report> {
        self.read_logs(jobs, detail).await;
        let mut launches: BTreeMap<&str, Vec<&Described<'_>>> = BTreeMap::new();
        jobs.iter().for_each(|job| launches.entry(&job.header.id).or_default().push(job));
        launches.into_values().filter_map(|jobs| self.report(&jobs)).collect()
    }

    pub async fn look_for_clues(&mut self, jobs: &[Described<'_>]) {
        self.evidence.clues = clues::fetch(self.client, jobs).await;
    }

    fn report(&self, jobs: &[&Described<'_>]) -> Option<Report> {
        let created = jobs.iter().map(|job| job.header.created).min()?;
        let header =
            Header { created, ..jobs.iter().map(|job| &job.header).max_by_key(|header| header.round)?.clone() };
        let (mut runs, mut active) = (Vec::new(), false);
        for Described { top, job, header, pods } in jobs {
            let own = top.runs(header, self.members(job), pods, &self.evidence);
            let is_orphan = own.is_empty() && objects::age_seconds(&job.metadata, now_millis()) > SUBMITTING_SECONDS;
            active |= !is_orphan && top.is_active(pods, &own);
            runs.extend(own);
        }
        let mut report = Report { active, ..Report::new(header, runs) };
        let expires =
            jobs.iter().any(|job| job.job.spec.as_ref().is_some_and(|spec| spec.ttl_seconds_after_finished.is_some()));
        if report.missing() > 0 && !expires {
            let note = Diagnostic::warning(format!(
                "this launch is partial: there is no Job for {}",
                count(report.missing(), "run")
            ));
            report.notes.push(
                note.hint(format!("if `apply` was cut short, repeat it with `--launch-id {}`", report.header.id)),
            );
        }
        report.notes.extend(jobs.iter().find_map(|job| job.top.note(&job.pods)));
        let mut pods = jobs.iter().flat_map(|job| &job.pods).filter(|pod| pod.metadata.deletion_timestamp.is_none());
        if let Some(pod) = pods.find(|pod| objects::is_held_by_sidecar(pod)) {
            let note = format!("another container keeps {} on its node after its runs have ended", name(&pod.metadata));
            let remedy =
                "an init container with `restartPolicy: Always` ends with the runs; `sweep delete` frees the node";
            report.notes.push(Diagnostic::warning(note).hint(remedy));
        }
        Some(report)
    }

    /// A log is read only where nothing cheaper tells the state of each run.
    async fn read_logs(&mut self, jobs: &[Described<'_>], detail: Detail) {
        let mut wanted = Vec::new();
        for (job, pod) in jobs.iter().flat_map(|job| job.pods.iter().map(move |pod| (job, *pod))) {
            let size = self.members(job.job).get(objects::completion_index(pod)).map_or(0, Vec::len);
            let is_eventful = size > 1 || job.header.eventful;
            if objects::is_running(pod) && is_eventful && detail != Detail::Containers {
                wanted.push((pod, "sinceSeconds", RECENT_SECONDS as usize));
            } else if objects::may_be_cut(pod) && !self.evidence.logs.contains_key(name(&pod.metadata)) {
                wanted.push((pod, "tailLines", 2 * size + 100));
            }
        }
        let client = self.client;
        let read = async |(pod, key, value): (&Pod, &'static str, usize)| {
            let path = format!("{}/log", name(&pod.metadata));
            let request =
                Request::get(Resource::Pods, &path).with("container", objects::runner_of(pod)).with(key, value);
            // A running pod's state is known without its log. For one that has ended, the log is the last chance.
            let request = if objects::is_running(pod) { request.once() } else { request };
            let mut records = Records::default();
            records.read(&client.send(&request).await.map(|reply| reply.body).unwrap_or_default());
            (name(&pod.metadata).to_owned(), records)
        };
        let logs: Vec<_> = stream::iter(wanted).map(read).buffer_unordered(CONCURRENCY).collect().await;
        self.evidence.logs.extend(logs);
    }
}
