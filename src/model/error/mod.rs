//! What went wrong, where, and what to do about it. Stages return these; only the command prints them.

mod kind;
mod source;
mod suggest;

pub use kind::ErrorKind;
pub use source::{Source, Span};
pub use suggest::{did_you_mean, nearest};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Error,
    Warning,
    Notice,
}

/// One message, with the text that it is about and its remedies.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub level: Level,
    /// The kind of the error that this becomes.
    pub kind: ErrorKind,
    pub message: String,
    /// The first label points at the mistake, and the others explain it.
    pub labels: Vec<(Span, String)>,
    pub hints: Vec<String>,
}

impl Diagnostic {
    fn new(level: Level, message: impl Into<String>) -> Self {
        Self { level, kind: ErrorKind::Other, message: message.into(), labels: Vec::new(), hints: Vec::new() }
    }

    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Level::Error, message)
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Level::Warning, message)
    }

    pub fn notice(message: impl Into<String>) -> Self {
        Self::new(Level::Notice, message)
    }

    pub fn kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Turns this into a warning, for a fault that need not stop the command.
    pub fn into_warning(self) -> Self {
        Self { level: Level::Warning, ..self }
    }

    pub fn at<'a>(self, span: impl Into<Option<&'a Span>>) -> Self {
        self.label(span, "")
    }

    pub fn label<'a>(mut self, span: impl Into<Option<&'a Span>>, text: impl Into<String>) -> Self {
        self.labels.extend(span.into().map(|span| (span.shown(), text.into())));
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn maybe_hint(mut self, hint: Option<impl Into<String>>) -> Self {
        self.hints.extend(hint.map(Into::into));
        self
    }
}

/// Collects diagnostics, so that all of a file's mistakes are reported in one go.
#[derive(Debug, Default)]
pub struct Diagnostics {
    found: Vec<Diagnostic>,
    errors: usize,
}

impl Diagnostics {
    /// Nobody reads more than this. The limit also keeps it cheap to report a mistake in each of a million runs.
    const KEPT: usize = 50;

    /// Adds a diagnostic, unless the same text is already blamed at the same level.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        let is_error = diagnostic.level == Level::Error;
        self.errors += usize::from(is_error);
        let mut peers = self.found.iter().filter(|seen| seen.level == diagnostic.level);
        let full = peers.clone().count() >= Self::KEPT;
        let repeated = peers.any(|seen| match (seen.labels.first(), diagnostic.labels.first()) {
            (Some((one, _)), Some((other, _))) if is_error => one == other,
            _ => *seen == diagnostic,
        });
        if !full && !repeated {
            self.found.push(diagnostic);
        }
    }

    /// Returns the value, or records the failure and returns `None`.
    pub fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// Returns how many errors were pushed, repeats included.
    pub fn errors(&self) -> usize {
        self.errors
    }

    /// Fails with all the diagnostics so far, if any of them is an error.
    pub fn check(&mut self) -> Result<()> {
        if self.errors == 0 { Ok(()) } else { Err(self.fail()) }
    }

    pub fn fail(&mut self) -> Error {
        let first_error = self.found.iter().find(|found| found.level == Level::Error);
        Error { kind: first_error.map_or(ErrorKind::Other, |error| error.kind), diagnostics: self.take() }
    }

    pub fn take(&mut self) -> Vec<Diagnostic> {
        std::mem::take(self).found
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub diagnostics: Vec<Diagnostic>,
}

impl Error {
    pub fn new(kind: ErrorKind, diagnostic: Diagnostic) -> Self {
        Self { kind, diagnostics: vec![diagnostic] }
    }

    pub fn usage(diagnostic: Diagnostic) -> Self {
        Self::new(ErrorKind::Usage, diagnostic)
    }

    /// Gives `kind` to an error that has none of its own.
    pub fn or_kind(self, kind: ErrorKind) -> Self {
        if self.kind == ErrorKind::Other { Self { kind, ..self } } else { self }
    }

    pub fn and(mut self, diagnostic: Diagnostic) -> Self {
        self.diagnostics.push(diagnostic);
        self
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(diagnostic.kind, diagnostic)
    }
}

/// Formats a number with its noun, as in `1 run` or `30,000 runs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number as u128), if number == 1 { "" } else { "s" })
}

/// Formats a number with commas between its thousands.
pub fn grouped(number: u128) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
