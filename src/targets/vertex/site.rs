//! Which project and region are meant, and the addresses of their services.

use std::time::Duration;

use reqwest::Url;

use crate::model::error::Diagnostic;
use crate::model::run::Destination;
use crate::planner::spec::TargetName;
use crate::planner::spec::vertex::{Project, Region};
use crate::targets::address::Address;

const JOBS_OVERRIDE: &str = "CLOUDSDK_API_ENDPOINT_OVERRIDES_AIPLATFORM";
const LOGS_OVERRIDE: &str = "CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING";
const POLL: &str = "SWEEP_VERTEX_POLL";

pub struct Site {
    pub project: String,
    pub region: String,
    /// The collection of CustomJobs.
    pub jobs: String,
    /// The method that lists log entries.
    pub entries: String,
    /// The time between two looks at jobs or at logs.
    pub poll: Duration,
    server: String,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Reads an endpoint from the variable `name`. A sweep file must not be able to name one, since the token is sent
/// there.
fn endpoint(name: &str) -> Result<Option<String>, Diagnostic> {
    let Some(text) = variable(name) else { return Ok(None) };
    let is_sound = |url: &Url| {
        let is_loopback = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let is_bare = url.query().or(url.fragment()).or(url.password()).is_none() && url.username().is_empty();
        is_bare && (url.scheme() == "https" || (url.scheme() == "http" && is_loopback))
    };
    let url = Url::parse(&text).ok().filter(is_sound).ok_or_else(|| {
        Diagnostic::error(format!("{name} is not an address that a token can be sent to"))
            .hint("give https://HOST/, or http:// for this machine alone")
    })?;
    Ok(Some(url.as_str().trim_end_matches('/').to_owned()))
}

fn poll() -> Result<Duration, Diagnostic> {
    let Some(text) = variable(POLL) else { return Ok(Duration::from_secs(5)) };
    let poll = text.parse().ok().map(Duration::from_secs).or_else(|| humantime::parse_duration(&text).ok());
    poll.filter(|poll| (Duration::from_millis(100)..=Duration::from_secs(3600)).contains(poll)).ok_or_else(|| {
        Diagnostic::error(format!("{POLL} is `{text}`, which is no time from 100ms to 1h")).hint("write it as 10s")
    })
}

impl Site {
    pub fn new(address: &Address) -> Result<Self, Diagnostic> {
        let project = address.namespace.clone().or_else(|| variable("CLOUDSDK_CORE_PROJECT"));
        let project = project.or_else(|| variable("GOOGLE_CLOUD_PROJECT")).ok_or_else(|| {
            Diagnostic::error("the vertex target needs a Google Cloud project")
                .hint("set `vertex.project` or CLOUDSDK_CORE_PROJECT, or pass `-n PROJECT`")
        })?;
        let region = address.context.clone().or_else(|| variable("CLOUDSDK_AI_REGION"));
        let (project, region) = (Project::new(&project)?.0, Region::new(region.as_deref().unwrap_or("us-central1"))?.0);
        let (jobs, server) = match endpoint(JOBS_OVERRIDE)? {
            // One such endpoint may serve several regions, and a run is done in only one of them.
            Some(endpoint) => (endpoint.clone(), format!("{endpoint}#{region}")),
            None => [(); 2].map(|()| format!("https://{region}-aiplatform.googleapis.com")).into(),
        };
        let logs = endpoint(LOGS_OVERRIDE)?.unwrap_or_else(|| "https://logging.googleapis.com".to_owned());
        Ok(Self {
            jobs: format!("{jobs}/v1/projects/{project}/locations/{region}/customJobs"),
            entries: format!("{logs}/v2/entries:list"),
            poll: poll()?,
            project,
            region,
            server,
        })
    }

    pub fn destination(&self) -> Destination {
        Destination {
            target: TargetName::Vertex.to_string(),
            server: self.server.clone(),
            namespace: self.project.clone(),
            context: Some(self.region.clone()),
        }
    }

    pub fn console_link(&self, job: &str) -> String {
        let Self { project, region, .. } = self;
        format!("https://console.cloud.google.com/agent-platform/locations/{region}/training/{job}?project={project}")
    }
}
