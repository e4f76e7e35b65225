//! The library's whole public surface: load, plan, render. It shows nothing of the engine, so that that can change.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use crate::cli::ui::plain_text;
use crate::engine::event::Event;
use crate::engine::instance::{Engine, current_user, usual_state_dir};
use crate::engine::launching::plan_offline;
use crate::engine::sweep::{self, SweepOptions};
use crate::model::error::{self, Result};
use crate::model::run::check_launch_id;
use crate::model::value::text;
use crate::planner::expand;
use crate::planner::plan::{Batch, Invoker, Placed};
use crate::targets::address::Address;
use crate::targets::environment::{Environment, NoInterrupt, SystemClock};
use crate::targets::render::Format;

/// What went wrong. Its text is what the command would print: each mistake with its file, line and remedy.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    text: String,
}

/// What sort of thing went wrong. Programs should look at this, since the text of an [`Error`] may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is wrong, such as a launch id with a space in it.
    Usage,
    /// The sweep file, a file that it names, or an option that is laid over it has a mistake.
    InvalidSweep,
    /// The sweep file, or a file that it names, is not there.
    NotFound,
    /// There is no folder to keep state in.
    Storage,
    /// Anything else. A later release may give such an error a kind of its own.
    Other,
}

impl Error {
    /// Returns what sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The warnings that came before the error are part of its text.
    fn new(error: impl Into<error::Error>, earlier_warnings: Vec<String>) -> Self {
        let error = error.into();
        let kind = match error.kind {
            error::ErrorKind::Usage => ErrorKind::Usage,
            error::ErrorKind::InvalidSweep => ErrorKind::InvalidSweep,
            error::ErrorKind::NotFound => ErrorKind::NotFound,
            error::ErrorKind::Storage => ErrorKind::Storage,
            _ => ErrorKind::Other,
        };
        Self { kind, text: earlier_warnings.into_iter().chain(error.diagnostics.iter().map(plain_text)).join("\n") }
    }
}

/// Does some work with an engine that launches nothing. Returns the result and the warnings.
fn with_engine<T>(work: impl FnOnce(&Engine) -> error::Result<T>) -> Result<(T, Vec<String>), Error> {
    let (sender, warnings) = std::sync::mpsc::channel();
    let listener = move |event: Event<'_>| {
        if let Event::Diagnostic(diagnostic) = event {
            _ = sender.send(plain_text(diagnostic));
        }
    };
    let environment = Environment {
        state_dir: usual_state_dir().map_err(|error| Error::new(error, Vec::new()))?,
        clock: Arc::new(SystemClock::default()),
        interrupt: Arc::new(NoInterrupt),
        supervisor: None,
    };
    let result = work(&Engine::new(current_user(), environment, Arc::new(listener)));
    let warnings = warnings.try_iter().collect();
    match result {
        Ok(value) => Ok((value, warnings)),
        Err(error) => Err(Error::new(error, warnings)),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The same text, so that `unwrap` and `main` show it as it is meant to be read.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}

/// What is laid over a sweep file as it is loaded.
#[derive(Clone, Debug, Default)]
pub struct Options {
    profiles: Vec<String>,
    sets: Vec<String>,
}

impl Options {
    /// As `--profile NAME`.
    #[must_use]
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profiles.push(name.into());
        self
    }

    /// As `--set KEY=VALUE`.
    #[must_use]
    pub fn set(mut self, assignment: impl Into<String>) -> Self {
        self.sets.push(assignment.into());
        self
    }
}

/// A sweep file that has been read, checked and expanded.
pub struct Sweep {
    sweep: sweep::Sweep,
    runs: Vec<expand::Run>,

    warnings: Vec<String>,
}

impl Sweep {
    /// Reads a sweep file and the files that it names. Unlike the command, this leaves the user's own config out.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let Options { profiles, sets } = options.clone();
        let options = SweepOptions { profiles, sets, ..SweepOptions::default() };
        let ((sweep, runs), warnings) = with_engine(|engine| sweep::Sweep::read(engine, path.as_ref(), &options))?;
        Ok(Self { sweep, runs, warnings })
    }

    /// Packs all of the sweep's runs, as the launch `launch_id`. This uses no network and no ledger.
    pub fn plan(&self, launch_id: &str) -> Result<Plan, Error> {
        let (batch, warnings) = with_engine(|engine| {
            check_launch_id(launch_id).map_err(error::Error::usage)?;
            plan_offline(engine, &self.sweep, launch_id, self.runs.clone())
        })?;
        Ok(Plan { batch, address: self.sweep.address.clone(), warnings: [self.warnings.clone(), warnings].concat() })
    }
}

/// A sweep's runs, packed into containers.
pub struct Plan {
    batch: Batch,
    address: Address,
    warnings: Vec<String>,
}

/// One run of a [`Plan`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// Its place in the sweep, from 0.
    pub index: usize,
    /// Twelve hex digits that are the same on every machine and in every release.
    pub id: String,
    /// Such as `lr-003`.
    pub name: String,
    /// Its config, as JSON text in the form that `sweep plan -o json` has.
    pub config_json: String,
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// The index of its container.
    pub container: usize,
}

impl Plan {
    /// The runs in order. Each is made as it is asked for, since there may be a million.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = Run> + '_ {
        let (plan, mut invoker) = (&self.batch.plan, Invoker::quiet(&self.batch.plan));
        plan.runs.iter().map(move |placed: &Placed| {
            let words = &invoker.invocation(placed).expect("planning has made every command line once").words;
            let mut config_json = String::new();
            text::write_table_literal(&mut config_json, &placed.run.config, &text::STRICT_JSON);
            Run {
                index: placed.run.index,
                id: placed.run.id.to_string(),
                name: plan.name_of(placed),
                config_json,
                argv: words.iter().map(str::to_owned).collect(),
                container: placed.container,
            }
        })
    }

    /// How many containers the runs take.
    pub fn containers(&self) -> usize {
        self.batch.plan.containers.len()
    }

    /// The warnings and notices that the command would print.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What `sweep apply --dry-run` prints: on Kubernetes, the manifests as YAML.
    pub fn render(&self) -> Result<String, Error> {
        let mut rendered = String::new();
        let mut write = |text: &str| {
            rendered.push_str(text);
            Ok(())
        };
        with_engine(|engine| engine.renderer(&self.address).render(&self.batch, Format::Text, &mut write))?;
        Ok(rendered)
    }
}
