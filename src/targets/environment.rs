//! What the program that uses the engine hands in, so that tests and other programs can hand in their own.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::model::error::{Diagnostic, Error, ErrorKind};

#[derive(Clone)]
pub struct Environment {
    /// The folder with the ledger and with the launches that run on this machine.
    pub state_dir: PathBuf,
    pub clock: Arc<dyn Clock>,
    pub interrupt: Arc<dyn Interrupt>,
    /// A program whose `supervise` subcommand runs a batch on this machine. Without one, nothing can start here.
    pub supervisor: Option<PathBuf>,
}

pub trait Clock: Send + Sync {
    /// Milliseconds since 1970. This may be wrong, and may jump.
    fn now_millis(&self) -> i64;

    /// The time since some fixed moment. This never jumps, so timeouts use it.
    fn elapsed(&self) -> Duration;

    fn sleep(&self, time: Duration);
}

pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now_millis(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
    }

    fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

/// A request to stop the work in hand, such as Ctrl-C. It is not `cancel`, which stops runs.
pub trait Interrupt: Send + Sync {
    /// From now on, an interrupt is only noted. This is called before work that has to clean up after itself.
    fn defer(&self);

    fn happened(&self) -> bool;
}

/// This serves a caller that never interrupts.
pub struct NoInterrupt;

impl Interrupt for NoInterrupt {
    fn defer(&self) {}

    fn happened(&self) -> bool {
        false
    }
}

pub fn interrupted() -> Error {
    Error::new(ErrorKind::Interrupted, Diagnostic::error("interrupted"))
}
