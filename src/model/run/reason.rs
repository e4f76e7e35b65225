//! Why a run is in its state: a code for logic, and a sentence for people.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    pub code: ReasonCode,
    pub text: String,
}

/// Declares the codes together with the words under which the ledger stores them.
macro_rules! codes {
    ($($(#[$doc:meta])* $code:ident = $word:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ReasonCode { $($(#[$doc])* $code,)* }

        impl ReasonCode {
            pub fn word(self) -> &'static str {
                match self { $(Self::$code => $word,)* }
            }

            pub fn from_word(word: &str) -> Self {
                match word { $($word => Self::$code,)* _ => Self::Other }
            }
        }
    };
}

codes! {
    /// Its container waits for a queue, a node, an image or a volume.
    Waiting = "waiting",
    /// Its pod has started before the launch's Secret was made.
    AwaitingSecret = "awaiting-secret",
    /// The code is being unpacked, or `setup` is running.
    Preparing = "preparing",
    /// Its container was lost, and another is on its way.
    Restarting = "restarting",
    /// It is being cancelled, or its container is being stopped.
    Stopping = "stopping",
    /// It has ended, and its records have not arrived yet.
    AwaitingLog = "awaiting-log",
    /// The program ended with an exit code other than 0.
    ProgramFailed = "program-failed",
    /// One of the workers of a run on several nodes has failed.
    WorkerFailed = "worker-failed",
    CommandNotFound = "command-not-found",
    Signal = "signal",
    Timeout = "timeout",
    OutOfMemory = "out-of-memory",
    /// The code, `setup` or the run's folder failed, so the program never started.
    NotPrepared = "not-prepared",
    /// Its container could not start, failed, or was stopped from outside.
    ContainerFailed = "container-failed",
    /// Its pod is gone, but the runner's exit code says that this run failed.
    FailedByExitCode = "failed-by-exit-code",
    /// No container was ever seen for it.
    NeverMade = "never-made",
    /// Its container is gone or has ended, and nothing says how the run did.
    OutcomeLost = "outcome-lost",
    /// Its container cannot be looked at just now.
    Unreachable = "unreachable",
    /// The launch ended before the run's turn came.
    NeverStarted = "never-started",
    /// The launch was deleted.
    Deleted = "deleted",
    /// The code is not known. Release 0.1 stored only the sentence.
    Other = "other",
}

impl ReasonCode {
    pub fn because(self, text: impl Into<String>) -> Reason {
        Reason { code: self, text: text.into() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
