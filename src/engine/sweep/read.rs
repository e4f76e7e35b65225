//! A sweep that has been read and checked, with its code as it is on this machine.

use std::path::{Path, PathBuf};

use super::sources::Sources;
use crate::engine::disk::Disk;
use crate::engine::find::PartialAddress;
use crate::engine::history::{is_of_another_project, last_seen};
use crate::engine::instance::Engine;
use crate::engine::project::{self, Repository};
use crate::model::error::{Diagnostics, ErrorKind, Result, Source, Span};
use crate::model::run::{LaunchStatus, OneOff};
use crate::planner::expand::{Run, expand};
use crate::planner::expr::Expr;
use crate::planner::load::{Loaded, Request, load};
use crate::planner::plan::{self, EnvironmentHashes};
use crate::planner::spec::{Code, CodeSource, Feature, Settings, Spec};
use crate::targets::address::Address;
use crate::targets::definition::Definition;
use crate::targets::registry;

/// What is laid over a sweep as it is read.
#[derive(Clone, Debug, Default)]
pub struct SweepOptions {
    pub profiles: Vec<String>,
    /// Each is `KEY=VALUE`.
    pub sets: Vec<String>,
    /// Only the runs for which all of these expressions hold are kept.
    pub only: Vec<String>,
    pub address: PartialAddress,
}

impl SweepOptions {
    /// Returns `sets`, with the target as one more.
    pub fn all_sets(&self) -> Vec<String> {
        self.sets.iter().cloned().chain(self.address.target.map(|target| format!("target={target}"))).collect()
    }
}

pub struct Sweep {
    pub settings: Settings,
    pub address: Address,
    /// The project's root folder.
    pub project: PathBuf,
    pub sources: Sources,
    pub one_off: Option<OneOff>,
}

impl Sweep {
    /// Returns the sweep and its runs.
    pub fn read(engine: &Engine, file: &Path, options: &SweepOptions) -> Result<(Self, Vec<Run>)> {
        let (user_config, sets) = (engine.user_config.as_deref(), options.all_sets());
        let request = Request { file, user_config, profiles: &options.profiles, sets: &sets };
        let read = engine.telling(|diagnostics| {
            Self::from_loaded(engine, load(&Disk, &request, diagnostics)?, file, options, diagnostics)
        });
        read.map_err(|error| error.or_kind(ErrorKind::InvalidSweep))
    }

    /// `file` need not exist. It says where the project is.
    pub fn from_loaded(
        engine: &Engine,
        loaded: Loaded,
        file: &Path,
        options: &SweepOptions,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Self, Vec<Run>)> {
        let (folder, code) = (project::folder_of(file), Code::peek(&loaded.root));
        let root = project::root(&folder, &code);
        let needs_git = code.source == CodeSource::Git || loaded.root.get("build").is_some() || loaded.mentions("git.");
        let repository = if needs_git { repository(root.as_ref().unwrap_or(&folder), &folder) } else { None };
        let settings = Settings::read(loaded, engine.user.clone(), repository.map(|found| found.head), diagnostics)?;
        let spec = &settings.spec;
        let root = diagnostics.keep(root);
        let sources =
            root.as_ref().map(|root| Sources::read(&settings, file, root, &engine.environment.state_dir, diagnostics));
        let runs = keep_only(spec, expand(spec, diagnostics)?, &options.only)?;
        let address = options.address.complete(spec.target, Some(&settings.loaded.root), &spec.facts);
        tracing::debug!(sweep = spec.name, target = %spec.target, runs = runs.len(), "read the sweep");
        let (project, sources) = (root.unwrap_or_default(), sources.unwrap_or_default());
        Ok((Self { settings, address, project, sources, one_off: None }, runs))
    }

    /// Returns the settings as they are before there is a launch id.
    pub fn spec(&self) -> &Spec {
        &self.settings.spec
    }

    pub fn definition(&self) -> &'static Definition {
        registry::definition(self.spec().target)
    }

    /// Uses `image` as it is. Nothing then says that the image has the project's files, so they make no run stale.
    pub fn skip_build(&mut self) {
        self.sources.build = None;
    }

    pub fn environment_hashes(&self) -> EnvironmentHashes {
        let of = |version: Option<String>| {
            plan::environment_hashes(self.spec(), self.definition().uses(Feature::Image), version.as_deref())
        };
        EnvironmentHashes { current: of(self.sources.version()), as_of_0_1: of(self.sources.version_as_of_0_1()) }
    }

    /// Returns what tells this project's launches from others of the same name, if anything does.
    pub fn owner(&self) -> Option<String> {
        if self.spec().is_on_this_machine() {
            return Some(self.project.to_string_lossy().into_owned());
        }
        self.sources.first_commit.get_or_init(|| self.repository()?.first_commit()).clone()
    }

    pub fn repository(&self) -> Option<Repository> {
        repository(&self.project, &self.sources.folder)
    }

    /// Returns this project's launches of the sweep as they were last seen. This asks only the ledger.
    pub fn last_seen(&self, engine: &Engine) -> Vec<LaunchStatus> {
        let mut launches = last_seen(engine, &*engine.connect(&self.address).target, &self.spec().name);
        launches.retain(|launch| !is_of_another_project(&launch.header, || self.owner()));
        launches
    }
}

/// Returns the runs for which each condition holds.
pub fn keep_only(spec: &Spec, runs: Vec<Run>, conditions: &[String]) -> Result<Vec<Run>> {
    conditions.iter().try_fold(runs, |runs, text| {
        Ok(plan::only(spec, runs, &Expr::compile(text, &Span::whole(&Source::inline("--only", text)))?)?)
    })
}

/// Returns the project's repository, or else the sweep file's.
fn repository(root: &Path, folder: &Path) -> Option<Repository> {
    match Repository::around(root) {
        None if folder != root => Repository::around(folder),
        found => found,
    }
}
