//! Ctrl-C as a flag that long work looks at, so that it can clean up first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2};
use signal_hook::flag;

use crate::model::error::ErrorKind;
use crate::targets::environment::Interrupt;

static HAS_SIGNAL: OnceLock<Arc<AtomicBool>> = OnceLock::new();

pub struct Signals;

impl Interrupt for Signals {
    fn defer(&self) {
        deferring_flag();
    }

    fn happened(&self) -> bool {
        HAS_SIGNAL.get().is_some_and(|has_signal| has_signal.load(Ordering::Relaxed))
    }
}

/// Makes SIGHUP and SIGQUIT set the flag too, for work that has a terminal to put back.
pub fn defer_hangup() {
    for signal in [SIGHUP, SIGQUIT] {
        _ = flag::register(signal, deferring_flag().clone());
    }
}

/// A signal that `nohup` or a shell had this process ignore would stay ignored in its children. One that it handles is
/// back at its default in them.
pub fn give_children_the_defaults() {
    for signal in [SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN, SIGTTOU] {
        _ = flag::register(signal, Arc::default());
    }
}

/// From the first call on, the first SIGINT or SIGTERM only sets the flag, and the second ends the process.
fn deferring_flag() -> &'static Arc<AtomicBool> {
    HAS_SIGNAL.get_or_init(|| {
        let has_signal = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // If this fails, the signal keeps its default action, which also ends the work.
            _ = flag::register_conditional_shutdown(
                signal,
                ErrorKind::Interrupted.exit_code().into(),
                has_signal.clone(),
            );
            _ = flag::register(signal, has_signal.clone());
        }
        has_signal
    })
}
