//! What `sweep doctor` finds out about one thing that a sweep needs.

use crate::model::error::{Diagnostic, Diagnostics, Level, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Fine,
    /// The check could not be made, usually for lack of rights.
    Unknown,
    /// The sweep can run, but may wait or lack something.
    Warning,
    Problem,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub subject: &'static str,
    pub severity: Severity,
    pub detail: String,
    pub remedies: Vec<String>,
}

/// What a target finds out about a batch.
pub struct Diagnosis {
    /// One finding for each thing that the batch needs there.
    pub needs: Vec<Finding>,
    /// Whether the target would take it. This is empty if one of `needs` is a problem, which it would only repeat.
    pub acceptance: Vec<Finding>,
}

pub fn has_problem(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.severity == Severity::Problem)
}

impl Severity {
    pub fn word(self) -> &'static str {
        match self {
            Self::Fine => "ok",
            Self::Unknown => "unknown",
            Self::Warning => "warning",
            Self::Problem => "problem",
        }
    }

    pub fn on(self, subject: &'static str, detail: impl Into<String>) -> Finding {
        Finding { subject, severity: self, detail: detail.into(), remedies: Vec::new() }
    }
}

impl Finding {
    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedies.push(remedy.into());
        self
    }

    pub fn from_diagnostic(subject: &'static str, diagnostic: Diagnostic) -> Self {
        let severity = if diagnostic.level == Level::Error { Severity::Problem } else { Severity::Warning };
        Self { subject, severity, detail: diagnostic.message, remedies: diagnostic.hints }
    }

    /// Runs the checks that `apply` has a target make.
    pub fn of_validation(validate: impl FnOnce(&mut Diagnostics) -> Result<()>) -> Vec<Self> {
        Self::of_step("launch", |diagnostics| {
            validate(diagnostics).map(|()| "it passes the checks that `apply` makes".to_owned())
        })
    }

    /// Runs a step of `apply`, and turns its diagnostics into findings. A step that succeeds returns the text of a
    /// finding that all is fine.
    pub fn of_step(subject: &'static str, step: impl FnOnce(&mut Diagnostics) -> Result<String>) -> Vec<Self> {
        let mut diagnostics = Diagnostics::default();
        let (fine, refusals) = match step(&mut diagnostics) {
            Ok(detail) => (Some(Severity::Fine.on(subject, detail)), Vec::new()),
            Err(error) => (None, error.diagnostics),
        };
        let complaints = diagnostics.take().into_iter().chain(refusals);
        fine.into_iter().chain(complaints.map(|complaint| Self::from_diagnostic(subject, complaint))).collect()
    }
}
