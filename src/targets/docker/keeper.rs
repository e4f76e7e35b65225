//! Runs one container to its end, and leaves its log, its records and its ending in its folder.
//!
//! The supervisor stays attached to it. If that breaks, the container goes on, and whoever looks next catches up from
//! the engine's own log. A container is removed only once its ending is written down.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::time::Duration;

use super::ending::Ending;
use super::engine::ContainerEngine;
use super::options;
use crate::model::error::Diagnostic;
use crate::targets::host::folder::{ContainerFolder, io_error};
use crate::targets::host::runtime::Liveness;
use crate::targets::runner::runner;

/// Every line that is meant for sweep, and not for people, starts with this.
const RECORD: &[u8] = b"#sweep/";

/// What `runner_script` adds to the log.
const OUT_OF_MEMORY: &str = "[sweep] the container ran out of memory";

/// Returns the runner with an exit trap that asks the kernel whether it killed anything for memory, since podman may
/// not notice.
pub fn runner_script() -> String {
    let counters = "/sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control";
    format!("trap '! grep -qs \"^oom_kill [1-9]\" {counters} || echo \"{OUT_OF_MEMORY}\"' EXIT\n{}", runner())
}

pub struct Keeper {
    pub engine: ContainerEngine,
    pub name: String,
    container: ContainerFolder,
}

impl Keeper {
    pub fn new(container: &ContainerFolder) -> Result<Self, Diagnostic> {
        let name = options::name(&container.batch_folder.header()?, container.index);
        Ok(Self { engine: ContainerEngine::of(&container.batch_folder)?, name, container: container.clone() })
    }

    /// Creates the container, starts it and waits for its end. `log` stays locked for as long as only this call writes
    /// to the folder.
    pub fn run_to_end(&self, create: &[String], log: File) {
        let batch_folder = &self.container.batch_folder;
        if let Err(why) = self.engine.run(create, || batch_folder.is_cancelled()) {
            _ = writeln!(&log, "{}: {why}", self.engine.program);
            _ = self.finish(&Ending::NeverStarted(why));
            return;
        }
        let start_failure = if batch_folder.is_cancelled() { None } else { self.start() };
        let mut liveness = self.catch_up(start_failure).unwrap_or_else(Liveness::Unseen);
        drop(log);
        loop {
            match liveness {
                Liveness::Ended => return,
                // Nothing more will start. The claim names the container, so its GPUs stay held without this process.
                Liveness::Unseen(_) if batch_folder.is_cancelled() || !batch_folder.0.exists() => return,
                Liveness::Unseen(_) => {}
                Liveness::Alive => _ = self.engine.run(&["wait", &self.name], || !batch_folder.0.exists()),
            }
            std::thread::sleep(Duration::from_secs(1));
            liveness = look(&self.container);
        }
    }

    /// Starts the container, and stays attached for as long as it can. Returns the engine's error if the container does
    /// not start.
    fn start(&self) -> Option<String> {
        let mut has_spoken = false;
        _ = self.copy(&["start", "--attach", &self.name], |line| {
            has_spoken |= is_the_runners(line);
            true
        });
        // A client that attaches may say only that it cannot attach, so a plain `start` is asked for the real error.
        let is_unstarted = !has_spoken && self.engine.inspect(&self.name).ok()??.is_unstarted();
        if is_unstarted { self.engine.ask(&["start", &self.name]).err() } else { None }
    }

    /// Appends those lines of an engine's command that are `wanted` to the log, and all records to their file.
    fn copy(&self, args: &[&str], mut wanted: impl FnMut(&[u8]) -> bool) -> io::Result<bool> {
        let append = |path| File::options().append(true).create(true).open(path);
        let (mut log, mut records) = (append(self.container.log())?, append(self.container.records_file())?);
        let (output, writer) = io::pipe()?;
        let mut client = self.engine.command().args(args).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let (mut output, mut line, mut written) = (BufReader::new(output), Vec::new(), Ok(()));
        while output.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            // The runner ends its lines, so one without an end was cut off, and comes again whole.
            if line.ends_with(b"\n") || !is_the_runners(&line) {
                if !line.ends_with(b"\n") {
                    line.push(b'\n');
                }
                written = written.and(if line.starts_with(RECORD) { records.write_all(&line) } else { Ok(()) });
                written = written.and(if wanted(&line) { log.write_all(&line) } else { Ok(()) });
            }
            line.clear();
        }
        let status = client.wait()?;
        written.map(|()| status.success())
    }

    /// Adds what the engine's log has beyond the one here, and returns whether it could be read.
    fn copy_the_rest(&self, out_of_memory: &mut bool) -> io::Result<bool> {
        let lines = BufReader::new(File::open(self.container.log())?).split(b'\n');
        let (known, mut seen) = (lines.map_while(Result::ok).filter(|line| is_the_runners(line)).count(), 0);
        self.copy(&["logs", &self.name], |line| {
            *out_of_memory |= line.starts_with(OUT_OF_MEMORY.as_bytes());
            seen += usize::from(is_the_runners(line));
            is_the_runners(line) && seen > known
        })
    }

    fn catch_up(&self, start_failure: Option<String>) -> Result<Liveness, Diagnostic> {
        // This is asked first, because the log of a container that had ended by then is complete.
        let Some(mut state) = self.engine.inspect(&self.name)? else { return self.finish(&Ending::Removed) };
        if state.is_unstarted() {
            let why = if state.error.is_empty() { start_failure } else { Some(state.error) };
            return self
                .finish(&Ending::NeverStarted(why.unwrap_or_else(|| "nothing was left to start it".to_owned())));
        }
        // An engine that keeps no log is no reason to wait, but one that has just gone down is.
        if !self.copy_the_rest(&mut state.out_of_memory).map_err(|error| io_error(&self.container.folder, &error))? {
            self.engine.inspect(&self.name)?;
        }
        match state.is_over() {
            true => self.finish(&Ending::Exited { code: state.exit_code, out_of_memory: state.out_of_memory }),
            false => Ok(Liveness::Alive),
        }
    }

    fn finish(&self, ending: &Ending) -> Result<Liveness, Diagnostic> {
        ending.save(&self.container)?;
        // If this fails, `delete` finds the container by its label.
        _ = self.engine.ask(&["rm", "--force", "--volumes", &self.name]);
        Ok(Liveness::Ended)
    }
}

/// Returns whether the runner wrote the line. Other lines come from an entrypoint or the engine, and may be missing
/// from one of the two logs.
fn is_the_runners(line: &[u8]) -> bool {
    line.starts_with(b"[") || line.starts_with(RECORD)
}

pub fn look(container: &ContainerFolder) -> Liveness {
    let look = || {
        if container.is_held() {
            return Ok(Liveness::Alive);
        }
        if Ending::of(container).is_some() {
            return Ok(Liveness::Ended);
        }
        // One command catches up at a time.
        let turn = File::open(container.plan()).and_then(|plan| plan.lock().map(|()| plan));
        let _turn = turn.map_err(|error| io_error(&container.plan(), &error))?;
        if Ending::of(container).is_some() { Ok(Liveness::Ended) } else { Keeper::new(container)?.catch_up(None) }
    };
    look().unwrap_or_else(Liveness::Unseen)
}
