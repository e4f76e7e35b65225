//! Launches on this machine, which the `local` and `docker` targets share: a folder for each, a supervisor that starts
//! its containers in turn, and claims on GPUs. What a container is, their `Runtime` says.

pub(super) mod folder;
pub(super) mod hardware;
mod report;
pub(super) mod runtime;
mod start;
mod supervisor;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use itertools::Itertools;

use folder::{BatchFolder, Container, io_error};
use runtime::{Liveness, Placement, Runtime};
pub use supervisor::supervise;

use crate::model::error::{Diagnostic, Diagnostics, Result, count};
use crate::model::run::{Destination, Header, LaunchStatus, check_launch_id};
use crate::planner::plan::Batch;
use crate::planner::spec::{Spec, TargetName};
use crate::targets::{Detail, LogRequest, Submission, Target, Which};

const TICK: Duration = Duration::from_millis(50);

pub struct ThisMachine<R> {
    runtime: R,
    launches: PathBuf,
    /// A command makes at most one launch, so they are looked for once.
    devices: OnceLock<Vec<String>>,
}

/// The folder with a target's launches.
pub fn launches(state_dir: &Path, target: TargetName) -> PathBuf {
    state_dir.join(target.to_string())
}

/// The container that `RunStatus::container_id` names.
pub fn container_at(launch_folder: &Path, container_id: &str) -> Option<Container> {
    let (batch_folder, index) = container_id.split_once('/')?;
    Some(BatchFolder::new(launch_folder, batch_folder.parse().ok()?).container(index.parse().ok()?))
}

fn max_parallel(batch: &Batch) -> usize {
    batch.plan.spec.max_parallel.as_ref().map_or(1, |limit| limit.value)
}

/// A look can be slow, and then they are made less often.
fn pause_after(look: Instant) {
    std::thread::sleep(TICK + (4 * look.elapsed()).min(40 * TICK));
}

impl<R: Runtime> ThisMachine<R> {
    pub fn new(runtime: R, state_dir: &Path) -> Self {
        Self { launches: launches(state_dir, runtime.target()), runtime, devices: OnceLock::new() }
    }

    fn report(&self, id: &str) -> Result<Option<LaunchStatus>, Diagnostic> {
        report::report(&self.runtime, &self.launches.join(id))
    }

    fn folder_of(&self, header: &Header) -> BatchFolder {
        BatchFolder::new(&self.launches.join(&header.id), header.batch)
    }

    fn devices(&self, batch: &Batch) -> &[String] {
        self.devices.get_or_init(|| hardware::devices(batch))
    }

    /// Whether anything of the round runs or may yet start. `alive` is told of each container that runs.
    fn is_alive(&self, batch_folder: &BatchFolder, alive: impl Fn(&Container)) -> Result<bool, Diagnostic> {
        let mut is_alive = batch_folder.is_held();
        for container in batch_folder.begun() {
            match self.runtime.look(&container) {
                Liveness::Ended => continue,
                Liveness::Unseen(why) => return Err(why),
                Liveness::Alive => alive(&container),
            }
            is_alive = true;
        }
        Ok(is_alive)
    }
}

impl<R: Runtime> Target for ThisMachine<R> {
    fn run_dirs(&self, spec: &Spec, project: &Path) -> String {
        self.runtime.run_dirs(spec, project, &BatchFolder::new(&self.launches.join(&spec.facts.launch_id), 0).scratch())
    }

    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        self.runtime.validate_offline(batch, diagnostics)
    }

    fn preview(&self, batch: &Batch, as_json: bool, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        // A client dry run does not look for GPUs, and shows the launch as it would be with them.
        let wants_gpus = batch.plan.runs.iter().any(|placed| !placed.devices.is_empty());
        let has_gpus = self.devices.get().map_or(wants_gpus, |devices| !devices.is_empty());
        let (placement, mut before) =
            (Placement { batch_folder: &self.folder_of(&batch.header), batch, has_gpus }, "[");
        self.runtime.preview(&placement, as_json, &mut |item| match as_json {
            true => write(&format!("{}\n{item}", std::mem::replace(&mut before, ","))),
            false => write(item),
        })?;
        write(if as_json { "\n]\n" } else { "" })
    }

    fn destination(&self) -> Result<Destination> {
        Ok(Destination { target: self.runtime.target().to_string(), ..Destination::default() })
    }

    fn check(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        let wanted = batch.plan.containers.iter().map(|container| batch.plan.devices_used(container)).max().unwrap_or(0)
            as usize;
        let found = self.devices(batch).len();
        if found == 0 && wanted > 0 {
            diagnostics.push(Diagnostic::notice("this machine shows no GPU, so the runs get none"));
        } else if found < wanted {
            let error = Diagnostic::error(format!(
                "a container needs {}, and this machine shows {found}",
                count(wanted, "GPU")
            ));
            return Err(error.hint(format!("add --set resources.gpu={found}, with a `node_fraction` to match")).into());
        }
        self.runtime
            .check(&Placement { batch_folder: &self.folder_of(&batch.header), batch, has_gpus: found > 0 }, diagnostics)
    }

    fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        let header = &submission.batch.header;
        if submission.known.iter().any(|known| known.id == header.id && known.batch == header.batch) {
            return Ok(());
        }
        // With one submitter at a time, a second apply of the sweep always sees the first.
        let path = self.launches.join(".submitting");
        let turn = fs::create_dir_all(&self.launches)
            .and_then(|()| File::create(&path))
            .and_then(|file| file.lock().map(|()| file));
        let _turn = turn.map_err(|error| io_error(&path, &error))?;
        for id in self.list(Which::Sweep(&header.sweep))? {
            let latest =
                BatchFolder::all(&self.launches.join(id)).last().and_then(|batch_folder| batch_folder.header().ok());
            latest.iter().try_for_each(|other| submission.refuse_rival(other))?;
        }
        start::start(&self.runtime, &self.folder_of(header), submission, self.devices(submission.batch))
    }

    fn list(&self, which: Which<'_>) -> Result<Vec<String>> {
        let entries = fs::read_dir(&self.launches).into_iter().flatten().flatten();
        let names =
            entries.filter(|entry| entry.path().is_dir()).filter_map(|entry| entry.file_name().into_string().ok());
        let is_wanted = |id: &String| match which {
            Which::Sweep(_) => {
                BatchFolder::new(&self.launches.join(id), 0).header().is_ok_and(|header| which.includes(&header))
            }
            Which::Launch(wanted) => id == wanted,
            Which::All => true,
        };
        Ok(names.filter(|name| check_launch_id(name).is_ok()).filter(is_wanted).sorted().collect())
    }

    fn observe(&self, which: Which<'_>, _: Detail, diagnostics: &mut Diagnostics) -> Result<Vec<LaunchStatus>> {
        let mut reports = Vec::new();
        for id in self.list(which)? {
            match self.report(&id) {
                Ok(report) => reports.extend(report),
                Err(error) => which.pass_over(&id, error, diagnostics)?,
            }
        }
        Ok(reports)
    }

    fn watch(
        &self,
        id: &str,
        _: Detail,
        seen: &mut dyn FnMut(Option<Option<LaunchStatus>>) -> Result<bool>,
    ) -> Result<()> {
        loop {
            let began = Instant::now();
            // A launch that is being deleted can be read only in part.
            let report = self.report(id).or_else(|_| {
                std::thread::sleep(10 * TICK);
                self.report(id)
            });
            if seen(Some(report?))? {
                return Ok(());
            }
            pause_after(began);
        }
    }

    fn logs(&self, request: &LogRequest<'_>, line: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<bool> {
        let Some(container) = container_at(&self.launches.join(request.launch_id), request.container_id) else {
            return Ok(false);
        };
        let path = container.log();
        let Ok(mut log) = File::open(&path).map(BufReader::new) else { return Ok(false) };
        let mut pending = Vec::new();
        loop {
            let began = Instant::now();
            let goes_on = request.follow_until.is_some_and(|unwanted| !unwanted.load(Ordering::Relaxed))
                && match self.runtime.look(&container) {
                    Liveness::Alive => true,
                    Liveness::Ended => false,
                    Liveness::Unseen(_) => container.batch_folder.is_held(),
                };
            while log.read_until(b'\n', &mut pending).map_err(|error| io_error(&path, &error))? > 0 {
                if let Some(text) = pending.strip_suffix(b"\n") {
                    line(text)?;
                    pending.clear();
                }
            }
            if !goes_on {
                return Ok(true);
            }
            pause_after(began);
        }
    }

    fn cancel(&self, id: &str, runs: Option<&[usize]>, _: &mut Diagnostics) -> Result<()> {
        // A runner reads its cancel lists also while it cannot be seen.
        let may_be_alive =
            |batch_folder: &BatchFolder| batch_folder.is_held() || self.is_alive(batch_folder, |_| ()).unwrap_or(true);
        let batch_folders: Vec<BatchFolder> = BatchFolder::all(&self.launches.join(id)).filter(may_be_alive).collect();
        for batch_folder in &batch_folders {
            batch_folder.cancel(&runs.map_or("all".to_owned(), |runs| runs.iter().join(" ")))?;
        }
        // The runner kills what has not ended within the grace time, so this ends.
        let told = Instant::now();
        for batch_folder in batch_folders.iter().filter(|_| runs.is_none()) {
            let mut began = Instant::now();
            while self.is_alive(batch_folder, |container| self.runtime.hurry(container, told.elapsed().as_secs()))? {
                pause_after(began);
                began = Instant::now();
            }
        }
        Ok(())
    }

    fn delete(&self, id: &str, diagnostics: &mut Diagnostics) -> Result<Option<String>> {
        let folder = self.launches.join(id);
        if !folder.is_dir() {
            return Ok(None);
        }
        self.cancel(id, None, diagnostics)?;
        self.runtime.clear(&folder, diagnostics);
        // Moved first, so that no one takes half of a launch for all of it.
        let remains = self.launches.join(format!(".deleted-{id}-{:08x}", fastrand::u32(..)));
        fs::rename(&folder, &remains).map_err(|error| io_error(&folder, &error))?;
        if let Err(error) = fs::remove_dir_all(&remains) {
            let warning = Diagnostic::warning(format!("cannot remove all of {}: {error}", remains.display()));
            diagnostics.push(warning.hint("a run may have left read-only folders there; remove it by hand"));
        }
        Ok(Some(self.runtime.belongings().to_owned()))
    }

    fn recipe(&self, header: &Header) -> Result<Option<String>> {
        Ok(self.folder_of(header).read(BatchFolder::RECIPE).ok())
    }

    fn ends_on_interrupt(&self) -> bool {
        true
    }

    fn native_commands(&self, id: &str) -> Vec<String> {
        self.runtime.native_commands(&self.launches.join(id))
    }

    fn snapshot_room(&self) -> usize {
        self.runtime.snapshot_room()
    }

    fn terminal(&self) -> Option<&dyn super::terminal::Terminal> {
        Some(&self.runtime)
    }
}
