//! Snapshots in a bazel-remote cache, which keeps any bytes under their SHA-256.

use std::error::Error;
use std::time::Duration;

use reqwest::blocking::{Client, Response};
use reqwest::{Method, StatusCode};

use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::value::url::Url;
use crate::planner::spec::code::CacheTable;
use crate::targets::http;
use crate::targets::retry::Retry;

const VARIABLE: &str = "REMOTE_CACHE_ADDRESS";
const MOST_REPEATS: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(10);
/// An upload gets a second for each this many bytes.
const SLOWEST_UPLOAD: usize = 50_000;

/// No snapshot's archive is this large.
const MAX_DOWNLOAD: u64 = 300_000_000;

pub struct Cache {
    /// Where this machine reaches it.
    pub url: String,
    /// The same URL with the user's login, if there is one.
    private_url: String,
    client: Client,
}

#[derive(Clone)]
struct Failure {
    diagnostic: Diagnostic,
    may_pass: bool,
}

/// Returns the variable's value, which is often written with no scheme.
fn from_environment() -> Option<String> {
    let text = std::env::var(VARIABLE).ok().filter(|text| !text.is_empty())?;
    Some(if text.contains("://") { text } else { format!("http://{text}") })
}

impl Cache {
    pub fn is_named(settings: &CacheTable) -> bool {
        settings.url.is_some()
            || settings.upload_url.is_some()
            || settings.names_a_service()
            || from_environment().is_some()
    }

    /// Returns the containers' URL, unless it has to be found from a Service.
    pub fn given_url(settings: &CacheTable) -> Result<Option<String>, Diagnostic> {
        if settings.url.is_some() || settings.names_a_service() {
            return Ok(settings.url.as_ref().map(|url| url.0.clone()));
        }
        let public = |text: String| {
            Url::parse(&text).filter(Url::is_http).map(|url| url.public()).ok_or_else(|| {
                Diagnostic::error(format!("{VARIABLE} is not an HTTP URL"))
                    .hint("write it as in http://cache.example.com:8080; sweep does not speak gRPC")
            })
        };
        from_environment().map(public).transpose()
    }

    /// `found` is where containers reach it.
    pub fn new(settings: &CacheTable, found: &str) -> Result<Self, Diagnostic> {
        let url = settings.upload_url.as_ref().map_or(found, |url| &url.0).to_owned();
        // The login goes only to the server that it was written for, whatever the sweep file names.
        let variable = from_environment().unwrap_or_default();
        let given =
            Url::parse(&variable).filter(|given| Url::parse(&url).is_some_and(|url| url.origin() == given.origin()));
        let login = given
            .and_then(|given| given.login)
            .map(|login| login.replace('/', "%2F").replace('#', "%23").replace('?', "%3F"));
        let private_url = login.map_or_else(|| url.clone(), |login| url.replacen("://", &format!("://{login}@"), 1));
        let client = http::client().connect_timeout(PATIENCE / 2).build();
        let client = client.map_err(|error| Diagnostic::error(format!("cannot set up HTTP: {}", cause(&error))))?;
        Ok(Self { url, private_url, client })
    }

    pub fn has(&self, sha256: &str) -> Result<bool, Diagnostic> {
        match self.send(Method::HEAD, sha256, None)? {
            (StatusCode::OK, _) => Ok(true),
            (StatusCode::NOT_FOUND, _) => Ok(false),
            (status, said) => Err(self.refusal(status, &said)),
        }
    }

    /// Returns `None` if the cache has dropped it. The caller checks its hash.
    pub fn get(&self, sha256: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
        let limit = PATIENCE + Duration::from_secs(MAX_DOWNLOAD / SLOWEST_UPLOAD as u64);
        let request = self.client.get(format!("{}/cas/{sha256}", self.private_url)).timeout(limit);
        let reply = http::send(request).map_err(|error| self.no_reply(error).diagnostic)?;
        match reply.status() {
            StatusCode::OK => {
                let mut bytes = Vec::new();
                std::io::copy(&mut std::io::Read::take(reply, MAX_DOWNLOAD), &mut bytes).map_err(|error| {
                    Diagnostic::error(format!("the cache at {} broke off: {}", self.url, cause(&error)))
                })?;
                Ok(Some(bytes))
            }
            StatusCode::NOT_FOUND => Ok(None),
            status => Err(self.refusal(status, &first_line(reply))),
        }
    }

    pub fn put(&self, sha256: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
        match self.send(Method::PUT, sha256, Some(bytes))? {
            (status, _) if status.is_success() && self.has(sha256)? => Ok(()),
            (status, _) if status.is_success() => {
                Err(Diagnostic::error(format!("the cache at {} took the snapshot, and does not have it", self.url))
                    .hint("give the URL of one bazel-remote, not of several replicas"))
            }
            (status, said) => Err(self.refusal(status, &said)),
        }
    }

    /// Repeats the request through faults that may pass. Returns the status, and the start of the reply.
    fn send(&self, method: Method, sha256: &str, body: Option<&[u8]>) -> Result<(StatusCode, String), Diagnostic> {
        let limit = PATIENCE + Duration::from_secs((body.map_or(0, <[u8]>::len) / SLOWEST_UPLOAD) as u64);
        let attempt = || {
            let mut request = self.client.request(method.clone(), format!("{}/cas/{sha256}", self.private_url));
            if let Some(body) = body {
                // The body is sent whole, with its length, since the cache takes no chunks.
                request = request.body(body.to_vec());
            }
            let reply = http::send(request.timeout(limit)).map_err(|error| self.no_reply(error))?;
            let (status, said) = (reply.status(), first_line(reply));
            if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
                return Err(Failure { diagnostic: self.refusal(status, &said), may_pass: true });
            }
            Ok((status, said))
        };
        let retry = Retry {
            first_pause: Duration::from_millis(500),
            longest_pause: Duration::from_secs(4),
            decide: &|failure: &Failure, tries| {
                (failure.may_pass && tries.repeats < MOST_REPEATS).then_some(Duration::ZERO)
            },
            is_abandoned: &|| false,
        };
        retry.run_blocking(attempt).map_err(|failure| failure.diagnostic)
    }

    fn no_reply(&self, error: reqwest::Error) -> Failure {
        let may_pass = !(error.is_connect() || error.is_timeout() || error.is_builder());
        let message = format!("cannot reach the cache at {}: {}", self.url, cause(&error.without_url()));
        let remedy = "if only containers reach it there, forward a port to it and set `code.cache.upload_url`";
        Failure { diagnostic: Diagnostic::error(message).kind(ErrorKind::Unreachable).hint(remedy), may_pass }
    }

    fn refusal(&self, status: StatusCode, said: &str) -> Diagnostic {
        let kind = match status.as_u16() {
            401 | 403 => ErrorKind::Denied,
            429 | 500.. => ErrorKind::Unreachable,
            _ => ErrorKind::Refused,
        };
        let remedy = match status.as_u16() {
            401 | 403 => format!("put the login in {VARIABLE}, as in https://USER:PASSWORD@HOST"),
            400 | 413 => "if the snapshot is too large for it or for a proxy, narrow `code.include`".to_owned(),
            500.. => "try again later".to_owned(),
            _ => "check that this is the HTTP port of a bazel-remote".to_owned(),
        };
        let colon = if said.is_empty() { "" } else { ": " };
        Diagnostic::error(format!("the cache at {} answers {status}{colon}{said}", self.url)).kind(kind).hint(remedy)
    }
}

fn first_line(reply: Response) -> String {
    let mut start = Vec::new();
    _ = std::io::copy(&mut std::io::Read::take(reply, 200), &mut start);
    String::from_utf8_lossy(&start).lines().next().unwrap_or_default().trim().to_owned()
}

/// Returns the innermost error, which is the one that says what happened.
fn cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}
