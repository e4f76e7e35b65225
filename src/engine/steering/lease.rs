//! Who steers a launch. One process at a time holds the lease in its note.
//!
//! The lease only saves work. If two steer for a moment all the same, the target takes just one of their batches.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::engine::find::Launch;
use crate::engine::instance::Engine;
use crate::engine::note::{read_note, update_note};
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::{EndKind, Header, LaunchStatus, Lease, SteeringEnd, SteeringNote};
use crate::targets::host::home::make_private_folder;

const RENEWAL: Duration = Duration::from_secs(10);
/// How long `cancel` and `delete` wait for a steerer to let go.
const LETTING_GO: Duration = Duration::from_secs(10);

/// A steerer keeps this file locked. So on its own machine its death shows at once, and not only when its lease expires.
fn lock_path(state_dir: &Path, token: &str) -> Option<PathBuf> {
    token.chars().all(|c| c.is_ascii_hexdigit()).then(|| state_dir.join("steering").join(format!("{token}.lock")))
}

/// Returns the file in which a steerer on this machine says what it does.
pub fn log_path(launch: &Launch<'_>) -> PathBuf {
    launch.engine.environment.state_dir.join("steering").join(format!("{}.log", launch.id))
}

/// Returns the lease of the process that steers, if there seems to be one.
pub fn steerer_of<'n>(engine: &Engine, note: &'n SteeringNote) -> Option<&'n Lease> {
    let lease = note.lease.as_ref()?;
    let lock = lock_path(&engine.environment.state_dir, &lease.token).and_then(|path| File::open(path).ok());
    let has_died = lock.is_some_and(|lock| lock.try_lock_shared().is_ok());
    (!has_died && !lease.has_expired(engine.now_millis())).then_some(lease)
}

pub struct Holder<'l> {
    launch: &'l Launch<'l>,
    header: Header,
    token: String,
    lock: (PathBuf, File),
    /// When it last renewed the lease, by `Clock::elapsed`.
    renewed: Duration,
    /// Another's lease, and since when that has not changed.
    rival: Option<(Lease, Duration)>,
}

impl<'l> Holder<'l> {
    pub fn new(launch: &'l Launch<'l>, header: Header) -> Result<Self> {
        let token = format!("{:016x}", fastrand::u64(..));
        let path = lock_path(&launch.engine.environment.state_dir, &token).unwrap_or_default();
        let locked = || {
            make_private_folder(path.parent().unwrap_or(&path))?;
            let file = File::create(&path)?;
            file.lock().map(|()| file)
        };
        let file = locked().map_err(|error| {
            Diagnostic::error(format!("cannot write {}: {error}", path.display())).kind(ErrorKind::Storage)
        })?;
        Ok(Self { launch, header, token, lock: (path, file), renewed: Duration::ZERO, rival: None })
    }

    pub fn holds(&self, note: &SteeringNote) -> bool {
        note.lease.as_ref().is_some_and(|lease| lease.token == self.token)
    }

    fn lease(&self) -> Lease {
        let engine = self.launch.engine;
        let holder = format!("{} (process {})", engine.user, std::process::id());
        Lease { holder, token: self.token.clone(), renewed: engine.now_millis() }
    }

    /// Takes the lease if it is free and the steering has not ended. Returns the note.
    pub fn claim(&mut self) -> Result<SteeringNote> {
        let (engine, now) = (self.launch.engine, self.launch.engine.environment.clock.elapsed());
        // This needs no clock but our own, so it frees a lease whose holder's clock is ahead.
        let silent = self.rival.as_ref().filter(|(_, since)| (now - *since).as_millis() as i64 > Lease::MILLIS);
        let mut dead = None;
        let note = update_note(self.launch.target(), &self.header, |note| {
            let steerer = steerer_of(engine, note);
            let is_free = steerer.is_none_or(|lease| silent.is_some_and(|(silent, _)| silent == lease));
            if note.end.is_none() && (is_free || self.holds(note)) {
                dead = note.lease.clone().filter(|_| steerer.is_none());
                (note.lease, note.problem) = (Some(self.lease()), None);
            }
        })?;
        if let Some(path) = dead.and_then(|dead| lock_path(&engine.environment.state_dir, &dead.token)) {
            _ = fs::remove_file(path);
        }
        if self.rival.as_ref().map(|(lease, _)| lease) != note.lease.as_ref() {
            self.rival = note.lease.clone().map(|lease| (lease, now));
        }
        self.renewed = now;
        Ok(note)
    }

    /// Returns the note as it is now, and renews the lease if that is due.
    pub fn keep(&mut self) -> Result<SteeringNote> {
        let now = self.launch.engine.environment.clock.elapsed();
        if now - self.renewed < RENEWAL {
            return read_note(self.launch.target(), &self.header);
        }
        self.renewed = now;
        self.change(|_| {})
    }

    /// Changes the note, unless another process has taken over or the steering has ended.
    pub fn change(&self, mut change: impl FnMut(&mut SteeringNote)) -> Result<SteeringNote> {
        update_note(self.launch.target(), &self.header, |note| {
            if self.holds(note) && note.end.is_none() {
                note.lease = Some(self.lease());
                change(note);
            }
        })
    }

    /// `problem` is why it gives up, if it does. If the target cannot be told, the lease expires.
    pub fn release(self, problem: Option<String>) {
        let released = update_note(self.launch.target(), &self.header, |note| {
            if self.holds(note) {
                (note.lease, note.problem) = (None, problem.clone());
            }
        });
        if released.is_ok() || released.is_err_and(|error| error.kind == ErrorKind::NotFound) {
            _ = fs::remove_file(&self.lock.0);
        }
    }
}

/// Ends the steering of a launch that is about to be cancelled or deleted. It waits for the steerer to let go, so that no
/// batch is on its way afterwards.
pub fn end_steering(launch: &Launch<'_>, status: &LaunchStatus, reason: &str) -> Result<()> {
    if !status.awaits_steering() {
        return Ok(());
    }
    let (clock, end) = (&launch.engine.environment.clock, SteeringEnd::new(EndKind::Cancelled, reason));
    let mut note = update_note(launch.target(), &status.header, |note| _ = note.end.get_or_insert(end.clone()))?;
    let deadline = clock.elapsed() + LETTING_GO;
    while steerer_of(launch.engine, &note).is_some() && clock.elapsed() < deadline {
        clock.sleep(Duration::from_millis(100));
        note = read_note(launch.target(), &status.header)?;
    }
    Ok(())
}

/// Has the runs of a retry steered as the others were, unless the user has cancelled the launch. Returns whether they are.
pub fn resume_steering(launch: &Launch<'_>, header: &Header) -> Result<bool> {
    if header.steering.is_none() {
        return Ok(false);
    }
    let note = update_note(launch.target(), header, |note| _ = note.end.take_if(|end| end.kind != EndKind::Cancelled))?;
    Ok(note.end.is_none())
}
