//! The process that starts a batch's containers in turn. It outlives the terminal that made it.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Duration;

use super::claim::{Claim, Claimant};
use super::folder::{BatchFolder, ContainerEntry, ContainerFolder, damaged, io_error, write_whole};
use super::handover::{self, Answer};
use super::runtime::{Runtime, RuntimeOf};
use crate::model::error::{Diagnostic, Result};
use crate::targets::environment::Interrupt;

const TICK: Duration = Duration::from_millis(25);

pub struct Supervisor<'a> {
    pub runtime: &'a dyn Runtime,
    /// A container of any target on this machine may hold a GPU that this batch waits for.
    pub runtime_of: &'a RuntimeOf<'a>,
    pub interrupt: &'a dyn Interrupt,
}

impl Supervisor<'_> {
    /// The process's standard input must be the batch's lock, already held.
    /// The command that submits the batch waits until `on_detached` writes a line to standard output.
    pub fn run(&self, folder: &Path, on_detached: impl FnOnce()) -> Result<()> {
        // This fails only for the leader of a process group, which no terminal's signal reaches either.
        _ = rustix::process::setsid();
        self.interrupt.defer();
        let batch_folder = BatchFolder(folder.to_owned());
        // The batch exists only from here on, so a command that is killed earlier leaves none that nothing will run.
        batch_folder.commit()?;
        on_detached();

        let mut running = self.start_containers(&batch_folder)?;
        while !running.is_empty() {
            std::thread::sleep(TICK);
            self.tend(&batch_folder, &mut running);
        }
        Ok(())
    }

    /// Starts each container when its turn comes. Returns the threads that wait for those that are still running.
    fn start_containers(&self, batch_folder: &BatchFolder) -> Result<Vec<JoinHandle<()>>> {
        let folder = &batch_folder.0;
        let failed = |error: io::Error| io_error(folder, &error);
        let (header, settings) = (batch_folder.header()?, batch_folder.settings()?);
        let launches = folder.ancestors().nth(2).unwrap_or(folder);
        let mut claimant = Claimant::new(launches, &header, &settings, self.runtime_of);
        let lines = BufReader::new(File::open(folder.join(BatchFolder::CONTAINERS)).map_err(failed)?).lines();
        let (recipients, members) = (batch_folder.recipients()?, batch_folder.members()?);
        let mut unread = lines.enumerate();

        let (mut running, mut offers, mut due) = (Vec::new(), Vec::new(), VecDeque::new());
        loop {
            self.tend(batch_folder, &mut running);
            if batch_folder.is_cancelled() {
                return Ok(running);
            }
            // Containers are read one at a time, since there may be very many. Those with an offer come first.
            while due.is_empty()
                && let Some((index, line)) = unread.next()
            {
                let entry: ContainerEntry =
                    serde_json::from_str(&line.map_err(failed)?).map_err(|error| damaged(folder, &error))?;
                if let Some((message, recipient)) = entry.offer.as_ref().zip(recipients.get(&index)) {
                    let recipient = handover::find(batch_folder, *recipient)?;
                    recipient.batch_folder.post("runs", message)?;
                    offers.push((recipient, index, entry));
                } else {
                    due.push_back((index, entry));
                }
            }
            for (recipient, index, entry) in std::mem::take(&mut offers) {
                match handover::answer(self.runtime, &recipient, members[index][0].index) {
                    Answer::Awaited => offers.push((recipient, index, entry)),
                    Answer::Declined => due.push_back((index, entry)),
                    Answer::Taken => {}
                }
            }
            let claim = match due.front() {
                None if offers.is_empty() => return Ok(running),
                Some((index, entry)) if running.len() < settings.max_parallel => {
                    claimant.try_take(&batch_folder.container(*index), entry.gpus as usize).map_err(failed)?
                }
                _ => None,
            };
            if let Some(claim) = claim
                && let Some((index, entry)) = due.pop_front()
            {
                running.push(self.start(batch_folder.container(index), entry, claim)?);
            } else {
                std::thread::sleep(if offers.is_empty() { TICK } else { 10 * TICK });
            }
        }
    }

    /// Forgets the containers that have ended, and cancels the batch if this process has been told to stop.
    fn tend(&self, batch_folder: &BatchFolder, running: &mut Vec<JoinHandle<()>>) {
        running.retain(|thread| !thread.is_finished());
        if self.interrupt.happened() && !batch_folder.is_cancelled() {
            _ = batch_folder.cancel("all");
        }
    }

    fn start(&self, container: ContainerFolder, entry: ContainerEntry, claim: Claim) -> Result<JoinHandle<()>> {
        let log = fs::create_dir(&container.folder)
            .and_then(|()| File::options().append(true).create(true).open(container.log()))
            .and_then(|log| log.lock().map(|()| log))
            .map_err(|error| io_error(&container.folder, &error))?;
        write_whole(&container.plan(), entry.plan.as_bytes())?;
        let wait_for_end = self.runtime.start(container, entry.options, &claim.devices, log)?;
        let thread = std::thread::Builder::new().spawn(move || {
            wait_for_end();
            drop(claim);
        });
        Ok(thread.map_err(|error| Diagnostic::error(format!("cannot watch over a container: {error}")))?)
    }
}
