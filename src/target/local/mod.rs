//! Launches on this machine: the same plan and the same runner, with processes for containers.

mod folder;
mod machine;
mod start;
mod supervisor;
mod terminal;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use itertools::Itertools;

use folder::{Round, io_error};
pub use supervisor::supervise;

use super::{Detail, LogRequest, Submission, Support, Target, Which};
use crate::error::{Diagnostic, Diagnostics, Level, Result, count};
use crate::plan::{Invoker, Launch};
use crate::run::{Destination, Header, Report, RunStatus, State, check_launch_id};
use crate::spec::{Feature, Spec, TargetName};
use crate::value::text::shell_words;

const TICK: Duration = Duration::from_millis(50);
const SUPERVISOR_LOG: &str = "supervisor.log";

pub struct Local {
    launches: PathBuf,
}

pub fn support(feature: Feature) -> Support {
    match feature {
        Feature::MachineSecrets => Support::Used,
        Feature::Nodes => Support::ONE_NODE,
        _ => Support::Ignored,
    }
}

impl Local {
    pub fn new(state_dir: &Path) -> Self {
        Self { launches: state_dir.join("local") }
    }

    fn report(&self, id: &str) -> Result<Option<Report>, Diagnostic> {
        let (mut latest, mut runs, mut active, mut notes) = (None, Vec::new(), false, Vec::new());
        for round in Round::all(&self.launches.join(id)) {
            // Asked first: the records of a round or container that was dead by then are complete.
            let (is_alive, header, cancelled) = (round.is_alive(), round.header()?, round.cancelled());
            for (index, members) in round.members()?.into_iter().enumerate() {
                let container = round.container(index);
                let place = container.has_begun().then(|| format!("{}/{index}", header.round));
                let may_go_on = if place.is_some() { container.is_alive() } else { is_alive };
                let records = place.as_ref().map(|_| container.records()).unwrap_or_default();
                runs.extend(members.into_iter().map(|member| {
                    let queued = RunStatus { place: place.clone(), ..RunStatus::queued(member, header.round) };
                    let run = records
                        .get(member.index)
                        .map_or_else(|| queued.clone(), |record| queued.clone().with_record(record));
                    let is_cancelled = cancelled.iter().any(|word| word == "all" || word.parse() == Ok(member.index));
                    settle(run, may_go_on, is_cancelled)
                }));
            }
            let trouble = round.read(SUPERVISOR_LOG).unwrap_or_default();
            notes.extend(
                trouble
                    .lines()
                    .next()
                    .map(|line| Diagnostic::warning(format!("the launch's supervisor gave up: {line}"))),
            );
            (latest, active) = (Some(header), active || is_alive);
        }
        Ok(latest.map(|header| Report { active, notes, ..Report::new(header, runs) }))
    }
}

/// What becomes of a run that has no ending of its own.
fn settle(run: RunStatus, may_go_on: bool, is_cancelled: bool) -> RunStatus {
    match run.state {
        State::Queued if is_cancelled => RunStatus { state: State::Cancelled, ..run },
        State::Queued if !may_go_on && run.place.is_some() => {
            run.inferred(State::Failed, "its runner ended before it started; see its log")
        }
        State::Queued if !may_go_on => run.inferred(State::Cancelled, "the launch ended before this run started"),
        State::Starting | State::Running if !may_go_on => {
            run.inferred(State::Unknown, "its runner was killed, or the machine restarted")
        }
        _ => run,
    }
}

impl Target for Local {
    fn run_dirs(&self, spec: &Spec, project: &Path) -> String {
        let scratch = || self.launches.join(&spec.facts.launch_id).join("runs");
        let folder: PathBuf =
            spec.output.as_ref().map_or_else(scratch, |output| project.join(&output.value)).components().collect();
        folder.to_string_lossy().into_owned()
    }

    fn vet(&self, _: &Launch, _: &mut Diagnostics) -> Result<()> {
        Ok(())
    }

    fn preview(&self, launch: &Launch, as_json: bool, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let (plan, mut invoker) = (&launch.plan, Invoker::quiet(&launch.plan));
        for (position, placed) in plan.runs.iter().enumerate() {
            let (name, words) = (plan.name_of(placed), invoker.invocation(placed)?.words.iter());
            write(&match (as_json, position) {
                (false, _) => format!("# {name}, in container {}\n{}\n", placed.container, shell_words(words)),
                (true, _) => {
                    let run =
                        serde_json::json!({ "name": name, "container": placed.container, "argv": words.collect_vec() });
                    format!("{}\n{run}", if position == 0 { "[" } else { "," })
                }
            })?;
        }
        write(if as_json { "\n]\n" } else { "" })
    }

    fn destination(&self) -> Result<Destination> {
        Ok(Destination { target: TargetName::Local.to_string(), ..Destination::default() })
    }

    fn check(&self, launch: &Launch, diagnostics: &mut Diagnostics) -> Result<()> {
        let wanted =
            launch.plan.containers.iter().map(|container| launch.plan.devices_used(container)).max().unwrap_or(0)
                as usize;
        match start::devices(launch).len() {
            0 if wanted > 0 => diagnostics.push(Diagnostic::notice("this machine shows no GPU, so the runs get none")),
            found if found < wanted => {
                let error = Diagnostic::error(format!(
                    "a container needs {}, and this machine shows {found}",
                    count(wanted, "GPU")
                ));
                return Err(error
                    .hint(format!("add --set resources.gpu={found}, with a `node_fraction` to match"))
                    .into());
            }
            _ => {}
        }
        Ok(())
    }

    fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        let header = &submission.launch.header;
        if submission.known.iter().any(|known| known.id == header.id && known.round == header.round) {
            return Ok(());
        }
        // With one submitter at a time, a second apply of the sweep always sees the first.
        let path = self.launches.join(".submitting");
        let turn = fs::create_dir_all(&self.launches)
            .and_then(|()| File::create(&path))
            .and_then(|file| file.lock().map(|()| file));
        let _turn = turn.map_err(|error| io_error(&path, &error))?;
        for id in self.list(Which::Sweep(&header.sweep))? {
            let latest = Round::all(&self.launches.join(id)).last().and_then(|round| round.header().ok());
            latest.iter().try_for_each(|other| submission.refuse_rival(other))?;
        }
        start::start(&self.launches.join(&header.id), submission.launch, submission.secrets)
    }

    fn list(&self, which: Which<'_>) -> Result<Vec<String>> {
        let entries = fs::read_dir(&self.launches).into_iter().flatten().flatten();
        let names =
            entries.filter(|entry| entry.path().is_dir()).filter_map(|entry| entry.file_name().into_string().ok());
        let is_wanted = |id: &String| match which {
            Which::Sweep(_) => {
                Round::new(&self.launches.join(id), 0).header().is_ok_and(|header| which.includes(&header))
            }
            Which::Launch(wanted) => id == wanted,
            Which::All => true,
        };
        Ok(names.filter(|name| check_launch_id(name).is_ok()).filter(is_wanted).sorted().collect())
    }

    fn observe(&self, which: Which<'_>, _: Detail, diagnostics: &mut Diagnostics) -> Result<Vec<Report>> {
        let mut reports = Vec::new();
        for id in self.list(which)? {
            match self.report(&id).map_err(|error| Diagnostic {
                message: format!("cannot read the launch `{id}`: {}", error.message),
                ..error
            }) {
                Ok(report) => reports.extend(report),
                Err(error) if matches!(which, Which::All) => {
                    diagnostics.push(Diagnostic { level: Level::Warning, ..error })
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(reports)
    }

    fn watch(&self, id: &str, _: Detail, seen: &mut dyn FnMut(Option<Option<Report>>) -> Result<bool>) -> Result<()> {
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
            std::thread::sleep(TICK + 4 * began.elapsed());
        }
    }

    fn logs(&self, request: &LogRequest<'_>, line: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<bool> {
        let numbers =
            request.place.split_once('/').and_then(|(round, index)| Some((round.parse().ok()?, index.parse().ok()?)));
        let Some((round, index)) =
            numbers.map(|(round, index)| (Round::new(&self.launches.join(request.launch_id), round), index))
        else {
            return Ok(false);
        };
        let container = round.container(index);
        let path = container.log();
        let Ok(mut log) = File::open(&path).map(BufReader::new) else { return Ok(false) };
        let mut pending = Vec::new();
        loop {
            let goes_on =
                request.follow_until.is_some_and(|unwanted| !unwanted.load(Ordering::Relaxed)) && container.is_alive();
            while log.read_until(b'\n', &mut pending).map_err(|error| io_error(&path, &error))? > 0 {
                if let Some(text) = pending.strip_suffix(b"\n") {
                    line(text)?;
                    pending.clear();
                }
            }
            if !goes_on {
                return Ok(true);
            }
            std::thread::sleep(TICK);
        }
    }

    fn cancel(&self, id: &str, runs: Option<&[usize]>, _: &mut Diagnostics) -> Result<()> {
        let rounds: Vec<Round> = Round::all(&self.launches.join(id)).filter(Round::is_alive).collect();
        for round in &rounds {
            round.cancel(&runs.map_or("all".to_owned(), |runs| runs.iter().join(" ")))?;
        }
        // The runner kills what has not ended within the grace time, so this ends.
        while runs.is_none() && rounds.iter().any(Round::is_alive) {
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    fn delete(&self, id: &str, diagnostics: &mut Diagnostics) -> Result<Option<String>> {
        let folder = self.launches.join(id);
        if !folder.is_dir() {
            return Ok(None);
        }
        self.cancel(id, None, diagnostics)?;
        // Moved first, so that no one takes half of a launch for all of it.
        let remains = self.launches.join(format!(".deleted-{id}-{:08x}", fastrand::u32(..)));
        fs::rename(&folder, &remains).map_err(|error| io_error(&folder, &error))?;
        if let Err(error) = fs::remove_dir_all(&remains) {
            let warning = Diagnostic::warning(format!("cannot remove all of {}: {error}", remains.display()));
            diagnostics.push(warning.hint("a run may have left read-only folders there; remove it by hand"));
        }
        Ok(Some("its logs and scratch folders".to_owned()))
    }

    fn recipe(&self, header: &Header) -> Result<Option<String>> {
        Ok(Round::new(&self.launches.join(&header.id), header.round).read(Round::RECIPE).ok())
    }

    fn ends_on_interrupt(&self) -> bool {
        true
    }

    fn native_commands(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn snapshot_room(&self) -> usize {
        0
    }

    fn terminal(&self) -> Option<&dyn super::terminal::Terminal> {
        Some(self)
    }
}
