//! CustomJobs as the service lists them, and what each says about its launch.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::client::{Call, Client};
use super::render::names;
use crate::model::error::{Diagnostic, Result};
use crate::model::run::{Header, Member};
use crate::targets::lock::lock;
use crate::targets::target::Which;

/// These are all fields but `jobSpec`, which is large and never changes.
const CHANGING_FIELDS: &str = "name,labels,state,error,createTime,startTime,endTime,updateTime,webAccessUris";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Job {
    #[serde(rename = "name", deserialize_with = "last_number")]
    pub id: String,
    pub labels: HashMap<String, String>,
    pub state: String,
    pub error: Value,
    pub create_time: Option<Time>,
    pub start_time: Option<Time>,
    pub end_time: Option<Time>,
    pub update_time: Option<Time>,
    pub web_access_uris: HashMap<String, String>,
    pub job_spec: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub SystemTime);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        humantime::parse_rfc3339(&String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

impl Time {
    pub fn seconds(self) -> i64 {
        self.0.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64)
    }

    pub fn age(self, now: SystemTime) -> Duration {
        now.duration_since(self.0).unwrap_or_default()
    }
}

/// Reads a job's id from the end of its name. It must be a number, because it goes into URLs and filters.
fn last_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    let id = name.rsplit('/').next().filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit()));
    id.map(str::to_owned).ok_or_else(|| serde::de::Error::custom("a job's id is a number"))
}

#[derive(Debug)]
pub struct Description {
    pub header: Header,
    pub members: Vec<Member>,
    /// The seconds after which the service stops the job.
    pub timeout: Option<i64>,
    /// This is false behind an entrypoint, which may end with 0 without having started the runner.
    pub exit_code_is_the_runners: bool,
}

pub type DescribedJob = (Job, Result<Arc<Description>, Diagnostic>);

impl Job {
    pub fn label(&self, key: &str) -> &str {
        self.labels.get(key).map_or("", String::as_str)
    }

    pub fn state(&self) -> &str {
        self.state.trim_start_matches("JOB_STATE_")
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state(), "SUCCEEDED" | "FAILED" | "CANCELLED" | "EXPIRED" | "PARTIALLY_SUCCEEDED")
    }

    /// A short job can end without ever having been seen to run.
    pub fn may_have_begun(&self) -> bool {
        self.start_time.is_some() || matches!(self.state(), "RUNNING" | "SUCCEEDED") || self.exit_code().is_some()
    }

    pub fn ended(&self) -> Option<Time> {
        if self.has_ended() { self.end_time.or(self.update_time).or(self.create_time) } else { None }
    }

    /// Returns the job's error message, without the link to the logs that the service appends.
    pub fn message(&self) -> &str {
        let message = self.error["message"].as_str().unwrap_or_default();
        message.split(" To find out more").next().unwrap_or_default().trim()
    }

    pub fn exit_code(&self) -> Option<i32> {
        let (_, rest) = self.message().split_once("non-zero status of ")?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    /// Returns one of the texts that a job carries in its variables, joined from its pieces.
    pub fn stored_text(&self, name: &str) -> Option<String> {
        let variables = self.job_spec["workerPoolSpecs"][0]["containerSpec"]["env"].as_array()?;
        let piece = |number| {
            variables.iter().find(|variable| variable["name"] == names::piece(name, number))?["value"].as_str()
        };
        Some((0..).map_while(piece).collect::<String>()).filter(|text| !text.is_empty())
    }

    pub fn describe(&self) -> Result<Description, Diagnostic> {
        let timeout = self.job_spec["scheduling"]["timeout"].as_str();
        Ok(Description {
            header: Header::from_json(&self.stored_text(names::HEADER).unwrap_or_default())?,
            members: Member::parse_lines(&(self.stored_text(names::MEMBERS).unwrap_or_default() + "\n"))?.concat(),
            timeout: timeout.and_then(|timeout| timeout.strip_suffix('s')?.parse().ok()),
            exit_code_is_the_runners: self.job_spec["workerPoolSpecs"][0]["containerSpec"]["command"][0].is_string(),
        })
    }
}

pub fn labelled(key: &str, value: &str) -> String {
    format!("labels.{key}=\"{value}\"")
}

pub fn filter(which: Which<'_>) -> String {
    match which {
        Which::All => labelled(names::MANAGED_LABEL.0, names::MANAGED_LABEL.1),
        Which::Sweep(name) => labelled(names::SWEEP_LABEL, &names::label_value(name)),
        Which::Launch(id) => labelled(names::LAUNCH_LABEL, id),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Page {
    custom_jobs: Vec<Job>,
    next_page_token: String,
}

impl Client {
    /// Returns the matching jobs that sweep made, without their `job_spec`.
    pub fn list(&self, filter: &str) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        self.visit(filter, CHANGING_FIELDS, &mut |job| jobs.push(job))?;
        Ok(jobs)
    }

    /// Returns the first result of `pick`, which is given each matching job with its `job_spec`.
    pub fn find<T>(&self, filter: &str, pick: impl Fn(&Job) -> Option<T>) -> Result<Option<T>> {
        let mut found = None;
        self.visit(filter, "", &mut |job| found = found.take().or_else(|| pick(&job)))?;
        Ok(found)
    }

    fn visit(&self, filter: &str, mask: &str, each: &mut dyn FnMut(Job)) -> Result<()> {
        let (mut token, mut seen) = (String::new(), std::collections::HashSet::new());
        loop {
            let query = [("filter", filter), ("pageSize", "100"), ("readMask", mask), ("pageToken", &token)];
            let query: Vec<_> = query.into_iter().filter(|(_, value)| !value.is_empty()).collect();
            let page: Page = self.send(Call::Other, |http| http.get(&self.site.jobs).query(&query))?;
            // Other tools use a bare `launch-id` too, and a job that is made meanwhile can push another onto two pages.
            let ours =
                page.custom_jobs.into_iter().filter(|job| job.label(names::MANAGED_LABEL.0) == names::MANAGED_LABEL.1);
            ours.filter(|job| seen.insert(job.id.clone())).for_each(&mut *each);
            if page.next_page_token.is_empty() {
                return Ok(());
            }
            token = page.next_page_token;
        }
    }
}

/// Lists jobs with their descriptions, and fetches each of those only once.
#[derive(Default)]
pub struct Catalogue(Mutex<HashMap<String, Result<Arc<Description>, Diagnostic>>>);

impl Catalogue {
    pub fn list(&self, client: &Client, filter: &str) -> Result<Vec<DescribedJob>> {
        if !lock(&self.0).is_empty() {
            let (jobs, known) = (client.list(filter)?, lock(&self.0));
            let described =
                jobs.into_iter().map(|job| known.get(&job.id).cloned().map(|description| (job, description)));
            if let Some(described) = described.collect() {
                return Ok(described);
            }
        }
        let mut described = Vec::new();
        client.visit(filter, "", &mut |job| {
            let description = job.describe().map(Arc::new);
            lock(&self.0).insert(job.id.clone(), description.clone());
            described.push((Job { job_spec: Value::Null, ..job }, description));
        })?;
        Ok(described)
    }
}
