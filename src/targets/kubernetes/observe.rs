//! Fetches what it takes to know the state of launches, and hands it to `states`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::rc::Rc;

use futures::future::join_all;
use futures::{StreamExt, stream};
use itertools::Itertools;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};

use super::client::{CONCURRENCY, Client, Request, Resource};
use super::described::DescribedWorkload;
use super::failure::Failure;
use super::objects::{self, annotation, name};
use super::render::{Kind, names, pieces};
use super::states::{self, Evidence};
use super::successes::Successes;
use super::workload::{self, Workload};
use super::{clues, listing, steerer};
use crate::model::error::{Diagnostic, Diagnostics, Result, count};
use crate::model::run::record::Records;
use crate::model::run::{Header, LaunchStatus, Member};
use crate::planner::pack::LONGEST_QUEUE;
use crate::targets::target::{Detail, Which};

/// The runner repeats its records every minute.
const RECENT_SECONDS: u32 = 90;
/// An Indexed Job that still lacks its ConfigMaps at this age will never get them.
pub const SUBMITTING_SECONDS: i64 = 120;

/// Fetches the workloads and their pods. `selector` must already be narrowed to the target.
pub async fn fetch(client: &Client, selector: &str) -> Result<(Vec<Rc<Workload>>, Vec<Pod>), Failure> {
    let kinds = listing::kinds_to_read(client).await?;
    let (listed, pods) =
        tokio::try_join!(listing::list(client, &kinds, selector), listing::list_pods(client, selector))?;
    Ok((listing::complete(listed, pods.iter(), client.now_millis()), pods))
}

fn members_of<'m>(members: &'m HashMap<String, Vec<Vec<Member>>>, job: &Job) -> &'m [Vec<Member>] {
    job.metadata.uid.as_ref().and_then(|uid| members.get(uid)).map_or(&[], Vec::as_slice)
}

/// Keeps what never changes from one look to the next.
pub struct Observer<'a> {
    client: &'a Client,
    /// The runs of each of a Job's containers, by the Job's uid.
    members: HashMap<String, Vec<Vec<Member>>>,
    pub(super) evidence: Evidence,
    /// The pods whose logs have been read since they ended.
    read_to_end: HashSet<String>,
    successes: Successes,
    /// Why their steering Jobs do not run, by the ids of launches.
    steering_trouble: HashMap<String, Diagnostic>,
}

impl<'a> Observer<'a> {
    pub fn new(client: &'a Client) -> Self {
        let (members, evidence, read_to_end, successes, steering_trouble) = Default::default();
        Self { client, members, evidence, read_to_end, successes, steering_trouble }
    }

    pub fn members(&self, job: &Job) -> &[Vec<Member>] {
        members_of(&self.members, job)
    }

    pub async fn describe<'j>(
        &mut self,
        workloads: impl Iterator<Item = &'j Rc<Workload>>,
        pods: impl Iterator<Item = &'j Pod>,
        which: Which<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<DescribedWorkload<'j>>> {
        let (mut by_owner, mut described) = (workload::by_owner(pods), Vec::new());
        for workload in workloads {
            let job = &workload.job;
            match self.read_description(job).await {
                Ok(header) if which.includes(&header) => {
                    let mut pods = by_owner.remove(workload.key()).unwrap_or_default();
                    pods.retain(|pod| workload.may_own(pod));
                    described.push(DescribedWorkload { workload, job, header, pods });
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
        header.date_if_undated(job.metadata.creation_timestamp.as_ref().map_or(0, |time| time.0.as_millisecond()));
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

    pub async fn statuses(&mut self, jobs: &[DescribedWorkload<'_>], detail: Detail) -> Vec<LaunchStatus> {
        self.read_logs(jobs, detail).await;
        let members_of = |job: &DescribedWorkload<'_>| members_of(&self.members, job.job);
        self.successes.exchange(self.client, jobs, members_of, &mut self.evidence).await;
        let mut launches: BTreeMap<&str, Vec<&DescribedWorkload<'_>>> = BTreeMap::new();
        jobs.iter().for_each(|job| launches.entry(&job.header.id).or_default().push(job));
        launches.into_values().filter_map(|jobs| self.status(&jobs)).collect()
    }

    pub async fn look_for_clues(&mut self, jobs: &[DescribedWorkload<'_>]) {
        let client = self.client;
        let steered = jobs.iter().map(|job| &job.header).filter(|header| header.steering.is_some());
        let trouble = async |launch: &Header| Some((launch.id.clone(), steerer::trouble(client, launch).await?));
        let troubles = join_all(steered.unique_by(|header| &header.id).map(trouble));
        let (clues, troubles) = tokio::join!(clues::fetch(client, jobs), troubles);
        (self.evidence.clues, self.steering_trouble) = (clues, troubles.into_iter().flatten().collect());
    }

    fn status(&self, jobs: &[&DescribedWorkload<'_>]) -> Option<LaunchStatus> {
        let created = jobs.iter().map(|job| job.header.created).min()?;
        let header =
            Header { created, ..jobs.iter().map(|job| &job.header).max_by_key(|header| header.batch.number)?.clone() };
        let (mut runs, mut active, recipients) = (Vec::new(), false, self.recipients(jobs));
        for DescribedWorkload { workload, job, header, pods } in jobs {
            let is_recent = objects::age_seconds(&job.metadata, self.client.now_millis()) <= SUBMITTING_SECONDS;
            let own = match objects::handed_to(job) {
                None => workload.runs(header, self.members(job), pods, &self.evidence),
                Some(recipient) => {
                    let members = self.members(job).concat();
                    states::handed_runs(header, job, &members, recipients.get(&recipient), is_recent)
                }
            };
            active |= (is_recent || !own.is_empty()) && workload.is_active(pods, &own);
            runs.extend(own);
        }
        // The Jobs of a dry run's manifests each have their own time, and the earliest counts.
        let batches = jobs.iter().map(|job| job.header.batch).sorted_by_key(|batch| batch.sequence);
        let plain_jobs = jobs.iter().filter(|job| job.workload.kind == Kind::Job);
        let shards =
            jobs.iter().filter_map(|job| annotation(&job.job.metadata, names::SHARDS)).flat_map(str::split_whitespace);
        let code = pieces::of(&header).into_iter().map(|piece| piece.config_map);
        let config_maps = shards.map(str::to_owned).chain(code).map(|name| format!("configmap/{name}"));
        let objects = plain_jobs.map(|job| format!("job/{}", job.workload.name())).chain(config_maps).collect();
        let inboxes = self.inboxes(jobs, &recipients);
        let mut launch = LaunchStatus { active, objects, inboxes, ..LaunchStatus::new(header, batches, runs) };
        let expires =
            jobs.iter().any(|job| job.job.spec.as_ref().is_some_and(|spec| spec.ttl_seconds_after_finished.is_some()));
        if launch.missing() > 0 && !expires {
            let note = Diagnostic::warning(format!(
                "this launch is partial: there is no Job for {}",
                count(launch.missing(), "run")
            ));
            launch.notes.push(
                note.hint(format!("if `apply` was cut short, repeat it with `--launch-id {}`", launch.header.id)),
            );
        }
        launch.notes.extend(self.steering_trouble.get(&launch.header.id).cloned());
        launch.notes.extend(jobs.iter().find_map(|job| job.workload.note(&job.pods)));
        let mut pods = jobs.iter().flat_map(|job| &job.pods).filter(|pod| pod.metadata.deletion_timestamp.is_none());
        if let Some(pod) = pods.find(|pod| objects::is_held_by_sidecar(pod)) {
            let note = format!("another container keeps {} on its node after its runs have ended", name(&pod.metadata));
            let remedy =
                "an init container with `restartPolicy: Always` ends with the runs; `sweep delete` frees the node";
            launch.notes.push(Diagnostic::warning(note).hint(remedy));
        }
        Some(launch)
    }

    /// A log is read only where nothing cheaper tells the state of each run.
    pub async fn read_logs<'j>(&mut self, jobs: impl IntoIterator<Item = &'j DescribedWorkload<'j>>, detail: Detail) {
        let mut wanted = Vec::new();
        for (job, pod) in jobs.into_iter().flat_map(|job| job.pods.iter().map(move |pod| (job, *pod))) {
            let size = self.members(job.job).get(objects::completion_index(pod)).map_or(0, Vec::len);
            let (header, pod_name) = (&job.header, name(&pod.metadata));
            // A queue's container tells nothing of its runs for a long time, so its log is always read.
            let is_queue = header.has_queues || header.linger > 0;
            let needs_log = is_queue || ((size > 1 || header.needs_log_for_status) && detail != Detail::Containers);
            if objects::is_running(pod) && needs_log {
                wanted.push((pod, "sinceSeconds", RECENT_SECONDS as usize));
            } else if (objects::may_be_cut(pod)
                || objects::has_summary(pod)
                || (is_queue && objects::runner_end(pod).is_some()))
                && self.read_to_end.insert(pod_name.to_owned())
            {
                wanted.push((pod, "tailLines", 2 * if is_queue { LONGEST_QUEUE } else { size } + 100));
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
        logs.into_iter().for_each(|(pod, records)| self.evidence.logs.entry(pod).or_default().extend(records));
    }
}
