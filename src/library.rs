//! The library's whole public surface: load, plan, render. It shows nothing of the stages, so that they can change.

use std::fmt;
use std::path::Path;

use crate::cli::commands::shared::machine::Machine;
use crate::cli::commands::shared::sweep;
use crate::cli::ui;
use crate::model::error::{self, Diagnostics};
use crate::model::run::check_launch_id;
use crate::model::value::text;
use crate::planner::expand;
use crate::planner::load::{Request, load};
use crate::planner::plan::{Batch, Invoker, Placed};
use crate::targets::Target;

/// What went wrong, as the command would print it: each mistake with its file, line and remedy.
#[derive(Clone)]
pub struct Error(String);

impl Error {
    fn new(error: impl Into<error::Error>) -> Self {
        Self(plain_texts(&error.into().diagnostics).join("\n"))
    }
}

fn plain_texts(diagnostics: &[error::Diagnostic]) -> Vec<String> {
    diagnostics.iter().map(|diagnostic| anstream::adapter::strip_str(&ui::render(diagnostic)).to_string()).collect()
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The same text, so that `unwrap` and `main` show it as it is meant to be read.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
    machine: Machine,
    warnings: Vec<String>,
}

impl Sweep {
    /// Reads a sweep file and the files that it names. Unlike the command, this leaves the user's own config out.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let read = |file: &Path| -> error::Result<Self> {
            let (machine, diagnostics) = (Machine::new()?, &mut Diagnostics::default());
            let request = Request { file, user_config: None, profiles: &options.profiles, sets: &options.sets };
            let (sweep, runs) =
                sweep::Sweep::from_loaded(&machine, load(&request, diagnostics)?, file, &[], diagnostics)?;
            Ok(Self { sweep, runs, machine, warnings: plain_texts(&diagnostics.take()) })
        };
        read(path.as_ref()).map_err(Error::new)
    }

    /// Packs all of the sweep's runs, as the launch `launch_id`. This uses no network and no ledger.
    pub fn plan(&self, launch_id: &str) -> Result<Plan, Error> {
        check_launch_id(launch_id).map_err(Error::new)?;
        let (target, diagnostics) =
            (self.sweep.target(&self.machine, &Default::default()), &mut Diagnostics::default());
        let launch = self.sweep.unsent(&*target, launch_id, self.runs.clone(), diagnostics);
        let launch = launch.map_err(Error::new)?;
        Ok(Plan { launch, target, warnings: [self.warnings.clone(), plain_texts(&diagnostics.take())].concat() })
    }
}

/// A sweep's runs, packed into containers.
pub struct Plan {
    launch: Batch,
    target: Box<dyn Target>,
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
        let (plan, mut invoker) = (&self.launch.plan, Invoker::quiet(&self.launch.plan));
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
        self.launch.plan.containers.len()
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
        self.target.preview(&self.launch, false, &mut write).map_err(Error::new)?;
        Ok(rendered)
    }
}
