//! One user's machine, with its own ledger and clock, and the commands that they might type there.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use crate::engine::delete::delete;
use crate::engine::find::{Launch, PartialAddress, Purpose, find_launch};
use crate::engine::instance::Engine;
use crate::engine::launching::{ApplyOptions, Proposal, Retry, Step, prepare, prepare_retry};
use crate::engine::results::Depth;
use crate::engine::stages::results_of_file;
use crate::engine::sweep::{Sweep, SweepOptions};
use crate::model::error::{ErrorKind, Result};
use crate::planner::spec::TargetName;
use crate::targets::environment::{Clock, Environment, NoInterrupt};
use crate::targets::fake::{FakeClock, FakeCluster};
use crate::targets::target::Detail;

pub const MINUTE: Duration = Duration::from_secs(60);

/// Two runs, each in a container of its own.
const SWEEP: &str = "name = 's'\nimage = 'a:1'\ncommand = ['train']\ngrid.n = [0, 1]\nmetrics.loss = 'min'\n";

pub struct Machine {
    pub engine: Engine,
    /// It stands in for Kubernetes. Every other target is a second fake cluster.
    pub cluster: FakeCluster,
    pub clock: Arc<FakeClock>,
    folder: TempDir,
}

impl Machine {
    pub fn new() -> Self {
        Self::on(&FakeCluster::default(), "ada", Duration::ZERO)
    }

    /// Another machine with the same cluster. Its ledger is empty, and its clock is ahead by `clock_error`.
    pub fn colleague(&self, user: &str, clock_error: Duration) -> Self {
        Self::on(&self.cluster, user, clock_error)
    }

    fn on(cluster: &FakeCluster, user: &str, clock_error: Duration) -> Self {
        // A ledger on a disk would spend most of each test in `fsync`.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        std::fs::write(folder.path().join("s.toml"), SWEEP).unwrap();
        let clock = Arc::new(FakeClock::ahead_by(clock_error));
        let environment = Environment {
            state_dir: folder.path().join("state"),
            clock: clock.clone(),
            interrupt: Arc::new(NoInterrupt),
            supervisor: None,
        };
        let mut engine = Engine::new(user.to_owned(), environment, Arc::new(|_| {}));
        let (kubernetes, elsewhere) = (cluster.clone(), FakeCluster::default());
        engine.connector = Box::new(move |address, _| match address.target {
            TargetName::Kubernetes => kubernetes.connect(address.target),
            _ => elsewhere.connect(address.target),
        });
        Self { engine, cluster: cluster.clone(), clock, folder }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("s.toml")
    }

    /// `flags` may have `--rerun-all`, and anything else is a `--set`. A second passes with each command.
    pub fn prepare(&self, launch_id: Option<&str>, flags: &[&str]) -> Result<Step<'_>> {
        self.clock.sleep(Duration::from_secs(1));
        let sets = flags.iter().filter(|flag| flag.contains('=')).map(|set| (*set).to_owned()).collect();
        let (sweep, runs) = Sweep::read(&self.engine, &self.file(), &SweepOptions { sets, ..SweepOptions::default() })?;
        let mut options = ApplyOptions { launch_id: launch_id.map(str::to_owned), ..ApplyOptions::default() };
        options.rerun.all = flags.contains(&"--rerun-all");
        Ok(prepare(&self.engine, &sweep, runs, &options)?.step)
    }

    #[track_caller]
    pub fn propose(&self, launch_id: &str, flags: &[&str]) -> Proposal<'_> {
        match self.prepare(Some(launch_id), flags).unwrap() {
            Step::Commit(proposal) => *proposal,
            Step::NothingDue(_) | Step::BeingSteered(_) | Step::AlreadyLaunched(_) => {
                panic!("there is nothing to commit")
            }
        }
    }

    #[track_caller]
    pub fn apply(&self, launch_id: &str, flags: &[&str]) -> Launch<'_> {
        self.propose(launch_id, flags).commit().unwrap().0
    }

    /// Applies the sweep, and has its runs exit with these codes.
    #[track_caller]
    pub fn run_to_end(&self, launch_id: &str, flags: &[&str], exit_codes: [i32; 2]) {
        self.apply(launch_id, flags);
        (0..).zip(exit_codes).for_each(|(run, code)| self.cluster.exit(launch_id, run, code));
    }

    /// Returns the indices of the runs that `apply` would launch now.
    #[track_caller]
    pub fn due(&self, flags: &[&str]) -> Vec<usize> {
        match self.prepare(None, flags).unwrap() {
            Step::Commit(proposal) => proposal.batch.members.iter().map(|member| member.index).collect(),
            Step::NothingDue(_) | Step::BeingSteered(_) | Step::AlreadyLaunched(_) => Vec::new(),
        }
    }

    pub fn find(&self, typed: &str, purpose: Purpose) -> Result<Launch<'_>> {
        find_launch(&self.engine, typed, &PartialAddress::default(), purpose)
    }

    #[track_caller]
    pub fn launch(&self, id: &str) -> Launch<'_> {
        self.find(id, Purpose::Reading).unwrap()
    }

    #[track_caller]
    pub fn propose_retry(&self, id: &str) -> Proposal<'_> {
        self.clock.sleep(Duration::from_secs(1));
        match prepare_retry(&self.launch(id), &[], &[]).unwrap() {
            Retry::Commit(proposal) => *proposal,
            Retry::NothingFailed(_) => panic!("nothing has failed"),
        }
    }

    #[track_caller]
    pub fn delete(&self, id: &str) {
        delete(&self.launch(id), None).unwrap();
    }

    #[track_caller]
    pub fn states(&self, id: &str) -> Vec<&'static str> {
        self.launch(id).look(Detail::Runs).unwrap().runs.iter().map(|run| run.state.word()).collect()
    }

    /// Returns the launch and the state of each run in `sweep results FILE`, in run order.
    #[track_caller]
    pub fn results(&self) -> Vec<String> {
        let (mut results, _) =
            results_of_file(&self.engine, &self.file(), &SweepOptions::default(), false, Depth::Values).unwrap();
        results.rows.sort_by_key(|row| row.index);
        results
            .rows
            .iter()
            .map(|row| format!("{} {}", row.launch.as_ref().unwrap(), row.state.unwrap().word()))
            .collect()
    }
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("it did not fail") };
    assert!(error.kind == kind && format!("{:?}", error.diagnostics).contains(words), "{error:?}");
}
