//! Sends requests to Google, within its quotas, and repeats those that are safe to repeat.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;
use reqwest::blocking::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::site::Site;
use super::token::Tokens;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::targets::environment::{Environment, interrupted};
use crate::targets::lock::lock;
use crate::targets::retry::{Retry, Tries};

/// A quota is counted by the minute, so a refusal for it is waited out for longer than that.
const MOST_WAITS_FOR_QUOTA: u32 = 12;
const MOST_REPEATS: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    /// This is the one call that must not be repeated blindly.
    Create,
    Delete,
    Logs,
    Other,
}

#[derive(Clone)]
pub enum Failure {
    /// A quota of calls is used up for this minute.
    TooManyCalls(Error),
    /// The service said no, with this HTTP status.
    Refused(u16, Error),
    /// The request may or may not have been carried out.
    InDoubt(Error),
    NotSent(Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::TooManyCalls(error)
        | Failure::Refused(_, error)
        | Failure::InDoubt(error)
        | Failure::NotSent(error)) = failure;
        error
    }
}

/// Lets calls through at once until a window of time is full.
struct Pace {
    calls: usize,
    window: Duration,
    turns: VecDeque<Instant>,
}

impl Pace {
    fn new(calls: usize, seconds: u64) -> Mutex<Self> {
        Mutex::new(Self { calls, window: Duration::from_secs(seconds), turns: VecDeque::new() })
    }

    /// Books the next turn, and returns how long it is until then.
    fn book(&mut self, now: Instant) -> Duration {
        let oldest = if self.turns.len() == self.calls { self.turns.pop_front() } else { None };
        let turn = oldest.map_or(now, |oldest| now.max(oldest + self.window));
        self.turns.push_back(turn);
        turn - now
    }
}

pub struct Client {
    pub site: Site,
    /// While this is set, Ctrl-C does not end a wait.
    pub is_cleaning_up: AtomicBool,
    environment: Environment,
    http: reqwest::blocking::Client,
    tokens: Tokens,
    writes: Mutex<Pace>,
    logs: Mutex<Pace>,
    others: Mutex<Pace>,
}

impl Client {
    pub fn new(site: Site, environment: Environment) -> Result<Self, Diagnostic> {
        let mut http = crate::targets::http::client()
            .connect_timeout(Duration::from_secs(15))
            .timeout(Duration::from_secs(90))
            .redirect(reqwest::redirect::Policy::none());
        // Plain HTTP goes only to this machine, and a proxy would see the token.
        if [&site.jobs, &site.entries].iter().any(|url| url.starts_with("http:")) {
            http = http.no_proxy();
        }
        Ok(Self {
            site,
            environment,
            is_cleaning_up: AtomicBool::new(false),
            http: http.build().map_err(|error| Diagnostic::error(format!("cannot set up HTTPS: {error}")))?,
            tokens: Tokens::new()?,
            writes: Pace::new(60, 61),
            // The window is a third of a minute, so that a followed log is never silent for long. The rest of the quota
            // is left for others in the project.
            logs: Pace::new(18, 20),
            others: Pace::new(180, 20),
        })
    }

    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.environment.clock.now_millis().unsigned_abs())
    }

    fn is_interrupted(&self) -> bool {
        self.environment.interrupt.happened() && !self.is_cleaning_up.load(Relaxed)
    }

    pub fn pause(&self, time: Duration) -> Result<()> {
        let until = Instant::now() + time;
        loop {
            if self.is_interrupted() {
                return Err(interrupted());
            }
            match until.checked_duration_since(Instant::now()) {
                Some(left) if !left.is_zero() => std::thread::sleep(left.min(Duration::from_millis(50))),
                _ => return Ok(()),
            }
        }
    }

    pub fn send<T: DeserializeOwned>(
        &self,
        call: Call,
        request: impl Fn(&reqwest::blocking::Client) -> RequestBuilder,
    ) -> Result<T, Failure> {
        let has_renewed = Cell::new(false);
        let decide = |failure: &Failure, tries: Tries| {
            let goes_on = match failure {
                Failure::Refused(401, _) => !has_renewed.replace(true) && self.tokens.renew(),
                Failure::Refused(..) => false,
                Failure::TooManyCalls(_) => tries.repeats < MOST_WAITS_FOR_QUOTA,
                Failure::InDoubt(_) => call != Call::Create && tries.repeats < MOST_REPEATS,
                Failure::NotSent(error) => error.kind == ErrorKind::Unreachable && tries.repeats < MOST_REPEATS,
            };
            goes_on.then_some(Duration::ZERO)
        };
        let retry = Retry {
            first_pause: Duration::from_millis(150),
            longest_pause: Duration::from_secs(15),
            decide: &decide,
            is_abandoned: &|| self.is_interrupted(),
        };
        let pace = match call {
            Call::Create | Call::Delete => &self.writes,
            Call::Logs => &self.logs,
            Call::Other => &self.others,
        };
        let reply = retry.run_blocking(|| {
            let wait = lock(pace).book(Instant::now());
            self.pause(wait).map_err(Failure::NotSent)?;
            let token = self.tokens.get().map_err(|error| Failure::NotSent(error.into()))?;
            let mut request = request(&self.http);
            if let Some(project) = &token.quota_project {
                request = request.header("x-goog-user-project", project);
            }
            self.send_once(call, request, &token.secret)
        });
        match reply {
            // The caller must learn of a create that may have been carried out, interrupted or not.
            Err(Failure::InDoubt(_)) if call == Call::Create => reply,
            Err(_) if self.is_interrupted() => Err(Failure::NotSent(interrupted())),
            reply => reply,
        }
    }

    fn send_once<T: DeserializeOwned>(&self, call: Call, request: RequestBuilder, token: &str) -> Result<T, Failure> {
        let service = if call == Call::Logs { "Cloud Logging" } else { "Vertex AI" };
        let reply = crate::targets::http::send(request.bearer_auth(token))
            .and_then(|reply| Ok((reply.status(), reply.bytes()?)));
        let (status, body) = reply.map_err(|error| {
            let was_sent = !error.is_connect();
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let error =
                Diagnostic::error(format!("cannot reach {service}: {}", causes.map(ToString::to_string).join(": ")));
            let error = error
                .kind(ErrorKind::Unreachable)
                .hint(format!("check the network, and that `{}` is a region of Vertex AI", self.site.region))
                .into();
            if was_sent { Failure::InDoubt(error) } else { Failure::NotSent(error) }
        })?;
        if status.is_success() {
            let garbled = Diagnostic::error(format!("cannot read the reply of {service}")).kind(ErrorKind::Unreachable);
            return serde_json::from_slice(&body).map_err(|_| Failure::InDoubt(garbled.into()));
        }
        let said: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message =
            said["error"]["message"].as_str().map_or(status.to_string(), |text| text.replace(token, "[token]"));
        let (code, project) = (status.as_u16(), &self.site.project);
        let remedy = match code {
            401 => Some(self.tokens.remedy()),
            403 if message.contains("serviceusage") => {
                Some(format!("choose a quota project that you may use: gcloud auth application-default set-quota-project {project}"))
            }
            403 if call == Call::Logs => Some(format!("reading logs takes the role roles/logging.viewer in {project}")),
            403 => Some(format!(
                "it takes the role roles/aiplatform.user, and `gcloud services enable aiplatform.googleapis.com --project {project}`"
            )),
            429 if lacks_machines(&message) => {
                Some("Vertex AI has GPU quotas of its own, often 0: ask for more under IAM & Admin > Quotas, or try another region".to_owned())
            }
            _ => None,
        };
        let error = |kind| Diagnostic::error(format!("{service} says: {message}")).kind(kind).maybe_hint(remedy).into();
        Err(match code {
            408 | 499 | 500.. => Failure::InDoubt(error(ErrorKind::Unreachable)),
            429 if !lacks_machines(&message) => Failure::TooManyCalls(error(ErrorKind::Unreachable)),
            401 | 403 => Failure::Refused(code, error(ErrorKind::Denied)),
            _ => Failure::Refused(code, error(ErrorKind::Refused)),
        })
    }
}

/// Returns whether a 429 is about a quota of machines, which waiting does not cure.
fn lacks_machines(message: &str) -> bool {
    message.contains("custom_model_training_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_wait_only_once_a_window_is_full() {
        let (pace, now) = (Pace::new(3, 60), Instant::now());
        let waits = [0, 0, 10, 10, 10, 10, 10, 500].map(|at| lock(&pace).book(now + Duration::from_secs(at)).as_secs());
        assert_eq!(waits, [0, 0, 0, 50, 50, 60, 110, 0]);
    }
}
