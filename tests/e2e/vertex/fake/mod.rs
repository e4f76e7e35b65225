//! Vertex AI and Cloud Logging on the loopback, since the real ones cannot run here.
//!
//! A request that Google's discovery documents do not allow fails the test. Jobs really run, as processes that start
//! in the sandbox's project folder, as if the image held it.

mod api;
mod filter;
mod machine;
pub mod rules;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tempfile::TempDir;
use tiny_http::Server;

use crate::support::{Sandbox, eventually};

pub const PROJECT: &str = "lab-project";
pub const TOKEN: &str = "ya29.fake-token";

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    Refused(u16, &'static str),
    /// It is done, and no one hears of it.
    ReplyLost,
    /// A create that gets no reply, and is done only when the next one comes.
    Delayed,
    EmptyPage,
    TokenExpires,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Cancel,
    /// The job goes on, on another machine.
    Preempt,
    /// As for lack of memory.
    Kill,
    /// The test is over.
    Vanish,
}

pub struct Job {
    id: String,
    pub resource: Value,
    pub order: Option<Order>,
    pub starts: usize,
    pub is_deleted: bool,
}

#[derive(Default)]
pub struct State {
    /// In the order of their creation.
    pub jobs: Vec<Job>,
    /// Each call's method: `create`, `list`, `cancel`, `delete`, `logs` or `token`.
    pub calls: Vec<String>,
    /// The quota project that each call to an API has named.
    pub quota_projects: Vec<String>,
    /// Whether new jobs stay in the queue.
    pub holds_jobs: bool,
    /// Lines that hold this do not arrive until `deliver_logs`.
    pub late_lines: Option<&'static str>,
    /// Two things on which Google's pages are silent.
    pub expands_arguments: bool,
    pub keeps_shared_memory: bool,
    pub entrypoint: Vec<&'static str>,
    workdir: Option<PathBuf>,
    token: String,
    faults: Vec<(&'static str, Fault)>,
    delayed: Option<Value>,
    entries: Vec<Value>,
    late_entries: Vec<Value>,
    violations: Vec<String>,
    threads: Vec<JoinHandle<()>>,
}

impl State {
    fn job(&mut self, id: &str) -> &mut Job {
        self.jobs.iter_mut().find(|job| job.id == id).unwrap()
    }
}

struct Shared {
    state: Mutex<State>,
    folder: TempDir,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn now() -> String {
    humantime::format_rfc3339_nanos(SystemTime::now()).to_string()
}

pub struct Fake {
    pub url: String,
    shared: Arc<Shared>,
    server: Arc<Server>,
}

impl Fake {
    pub fn start() -> Self {
        let state = State {
            token: TOKEN.to_owned(),
            expands_arguments: true,
            keeps_shared_memory: true,
            entrypoint: vec!["env"],
            ..State::default()
        };
        let shared = Arc::new(Shared { state: Mutex::new(state), folder: TempDir::new().unwrap() });
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let fake =
            Self { url: format!("http://{}/", server.server_addr()), shared: shared.clone(), server: server.clone() };
        std::thread::spawn(move || server.incoming_requests().for_each(|request| api::serve(&shared, request)));
        fake
    }

    /// What leads `sweep` here. With the token set, it never looks for default credentials.
    pub fn env(&self) -> [(&'static str, &str); 5] {
        [
            ("CLOUDSDK_API_ENDPOINT_OVERRIDES_AIPLATFORM", &self.url),
            ("CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING", &self.url),
            ("CLOUDSDK_AUTH_ACCESS_TOKEN", TOKEN),
            ("CLOUDSDK_CORE_PROJECT", PROJECT),
            ("SWEEP_VERTEX_POLL", "500ms"),
        ]
    }

    /// Makes whatever runs in the sandbox use this fake. Jobs start in the first sandbox that it serves.
    pub fn serve(&self, sandbox: Sandbox) -> Sandbox {
        self.state().workdir.get_or_insert(sandbox.path(""));
        self.env().into_iter().fold(sandbox, |sandbox, (name, value)| sandbox.env(name, value))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.lock()
    }

    /// Where jobs' `/gcs/PATH` is.
    pub fn gcs(&self, path: &str) -> PathBuf {
        self.shared.folder.path().join("gcs").join(path)
    }

    /// What becomes of the next calls of a method.
    pub fn inject(&self, method: &'static str, faults: &[Fault]) {
        self.state().faults.extend(faults.iter().map(|fault| (method, *fault)));
    }

    pub fn heal(&self) {
        self.state().faults.clear();
    }

    pub fn calls(&self, method: &str) -> usize {
        self.state().calls.iter().filter(|call| *call == method).count()
    }

    /// The jobs that have not been deleted.
    pub fn jobs(&self) -> Vec<Value> {
        self.state().jobs.iter().filter(|job| !job.is_deleted).map(|job| job.resource.clone()).collect()
    }

    pub fn await_ends(&self) {
        eventually("all jobs have ended", || self.jobs().iter().all(|job| job.get("endTime").is_some()));
    }

    pub fn deliver_logs(&self) {
        let mut state = self.state();
        state.late_lines = None;
        for mut entry in std::mem::take(&mut state.late_entries) {
            entry["receiveTimestamp"] = now().into();
            state.entries.push(entry);
        }
    }

    /// As if the jobs had ended an hour ago, so that no more of their logs can come.
    pub fn age(&self) {
        self.await_ends();
        let then = humantime::format_rfc3339(SystemTime::now() - Duration::from_secs(3600)).to_string();
        for job in &mut self.state().jobs {
            ["createTime", "startTime", "endTime"].into_iter().for_each(|key| job.resource[key] = then.clone().into());
        }
    }

    pub fn expire_logs(&self) {
        self.age();
        self.state().entries.clear();
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.server.unblock();
        self.state().jobs.iter_mut().for_each(|job| job.order = Some(Order::Vanish));
        let threads = std::mem::take(&mut self.state().threads);
        let ran_well = threads.into_iter().filter_map(|thread| thread.join().err()).count() == 0;
        let (state, is_failing) = (self.state(), std::thread::panicking());
        assert!(is_failing || (ran_well && state.violations.is_empty()), "{:#?}", state.violations);
        assert!(is_failing || state.faults.is_empty(), "a fault was never met");
    }
}
