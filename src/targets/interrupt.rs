//! Ctrl-C as a flag that long work looks at, so that it can clean up first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::model::error::{Diagnostic, Error, ErrorKind};

static FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// From now on the first SIGINT or SIGTERM only sets the flag, and the second ends the process.
pub fn defer() {
    FLAG.get_or_init(|| {
        let flag = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // If this fails, the signal keeps its default action, which also ends the work.
            _ = signal_hook::flag::register_conditional_shutdown(
                signal,
                ErrorKind::Interrupted.exit_code().into(),
                flag.clone(),
            );
            _ = signal_hook::flag::register(signal, flag.clone());
        }
        flag
    });
}

/// SIGHUP and SIGQUIT set the flag too, for work that has a terminal to put back.
pub fn defer_all() {
    defer();
    for (signal, flag) in [SIGHUP, SIGQUIT].into_iter().filter_map(|signal| Some((signal, FLAG.get()?))) {
        _ = signal_hook::flag::register(signal, flag.clone());
    }
}

pub fn happened() -> bool {
    FLAG.get().is_some_and(|flag| flag.load(Ordering::Relaxed))
}

pub fn error() -> Error {
    Error::new(ErrorKind::Interrupted, Diagnostic::error("interrupted"))
}
