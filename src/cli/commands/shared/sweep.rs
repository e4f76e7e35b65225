//! The pure stages in order: from a sweep file, or a launch's recipe, to a launch that is ready to go.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::flags::SweepFlags;
use super::machine::Machine;
use super::sources::Sources;
use crate::engine::project::{self, Repository};
use crate::model::error::{Diagnostics, Result, Source, Span};
use crate::model::run::{Fetch, Header, Member, OneOff, Origin};
use crate::model::value::hex;
use crate::planner::expand::{Run, expand};
use crate::planner::expr::Expr;
use crate::planner::load::{Loaded, Request, load};
use crate::planner::plan::{Batch, Plan, select};
use crate::planner::spec::{Code, CodeSource, Facts, Feature, Spec};
use crate::targets::{self, Target};

/// Stands for the launch id until there is one.
pub const NO_ID: &str = "launch-id";

pub struct Sweep {
    loaded: Loaded,
    /// Read with `NO_ID`.
    pub spec: Spec,
    pub project: PathBuf,
    pub sources: Sources,
    /// For each variant.
    pub environment_hashes: Vec<u32>,
    pub one_off: Option<OneOff>,
}

/// What makes a sweep's runs one round of one launch.
pub struct Round<'a> {
    pub id: &'a str,
    pub created: i64,
    /// The launch's latest round so far, if this is a retry.
    pub after: Option<&'a Header>,
}

impl<'a> Round<'a> {
    /// For a launch that is only shown or checked.
    pub fn unsent(id: &'a str) -> Self {
        Self { id, created: 0, after: None }
    }
}

impl Sweep {
    pub fn read(
        machine: &Machine,
        file: &Path,
        flags: &SweepFlags,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Self, Vec<Run>)> {
        let sets = flags.all_sets();
        let request =
            Request { file, user_config: machine.user_config.as_deref(), profiles: &flags.profiles, sets: &sets };
        Self::from_loaded(machine, load(&request, diagnostics)?, file, &flags.only, diagnostics)
    }

    /// `file` need not exist: it says where the project is.
    pub fn from_loaded(
        machine: &Machine,
        loaded: Loaded,
        file: &Path,
        only: &[String],
        diagnostics: &mut Diagnostics,
    ) -> Result<(Self, Vec<Run>)> {
        let (folder, code) = (project::folder_of(file), Code::peek(&loaded.root));
        let project = project::root(&folder, &code);
        let needs_git = code.source == CodeSource::Git || loaded.root.get("build").is_some() || loaded.mentions("git.");
        let found = needs_git.then(|| repository(project.as_ref().unwrap_or(&folder), &folder));
        let git = found.flatten().map(|repository| repository.head);
        let spec = Spec::read(&loaded, Facts { git, ..machine.facts() }, diagnostics)?;
        let project = diagnostics.keep(project);
        let sources = project.as_ref().map(|root| Sources::read(&spec, file, root, &machine.state_dir, diagnostics));

        let runs = keep_only(&spec, expand(&spec, diagnostics)?, only)?;
        Ok((Self::new(loaded, spec, project.unwrap_or_default(), sources.unwrap_or_default()), runs))
    }

    fn new(loaded: Loaded, spec: Spec, project: PathBuf, sources: Sources) -> Self {
        let environment_hashes =
            select::environment_hashes(&spec, targets::uses(spec.target, Feature::Image), sources.version().as_deref());
        Self { loaded, spec, project, sources, environment_hashes, one_off: None }
    }

    /// Nothing then says that the image has the project's files, so they are no part of its runs' stamps.
    pub fn without_build(self) -> Self {
        let mut sources = self.sources;
        sources.build = None;
        Self { one_off: self.one_off, ..Self::new(self.loaded, self.spec, self.project, sources) }
    }

    pub fn repository(&self) -> Option<Repository> {
        repository(&self.project, &self.sources.folder)
    }

    /// The sweep as a launch had it, with `sets` laid over it and over each of its overrides.
    pub fn recall(
        recipe: &str,
        header: &Header,
        sets: &[String],
        diagnostics: &mut Diagnostics,
    ) -> Result<(Self, Vec<Run>)> {
        let loaded = Loaded::from_recipe(recipe, sets, diagnostics)?;
        let facts = Facts { launch_id: NO_ID.to_owned(), user: header.user.clone(), git: header.git.clone() };
        let spec = Spec::read(&loaded, facts, diagnostics)?;
        let runs = expand(&spec, diagnostics)?;
        let sweep = Self::new(loaded, spec, header.project.clone().unwrap_or_default(), Sources::recall(header));
        Ok((Self { one_off: header.one_off, ..sweep }, runs))
    }

    pub fn target(&self, machine: &Machine, flags: &SweepFlags) -> Box<dyn Target> {
        targets::open(flags.destination.address(machine, self.spec.target, self.spec.place.clone()))
    }

    /// A run's place in a first round.
    pub fn member(&self, run: &Run) -> Member {
        Member {
            index: run.index,
            id: run.id,
            environment_hash: self.environment_hashes[run.variant],
            earlier_attempts: 0,
            reset_output_dir: false,
        }
    }

    /// All of `runs`, as a launch that is only shown or checked.
    pub fn unsent(
        &self,
        target: &dyn Target,
        id: &str,
        runs: Vec<Run>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Batch> {
        let members = runs.iter().map(|run| self.member(run)).collect();
        self.launch(target, &Round::unsent(id), runs, members, diagnostics)
    }

    /// Plans `runs`, of which `members` has one each, and has the target vet the result.
    pub fn launch(
        &self,
        target: &dyn Target,
        round: &Round<'_>,
        runs: Vec<Run>,
        members: Vec<Member>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Batch> {
        let facts = Facts { launch_id: round.id.to_owned(), ..self.spec.facts.clone() };
        let mut again = Diagnostics::default();
        let spec = Spec::read(&self.loaded, facts, &mut again)?;
        // Only errors can be new: those that the launch id brings.
        again.check()?;
        targets::validate_features(&spec, diagnostics)?;

        let sends_code = targets::uses(spec.target, Feature::Image);
        let (fetch, archive) = self.sources.route(&spec, target, diagnostics)?;
        let recipe = self.loaded.recipe();
        let mut digest = Sha256::new().chain_update(&recipe).chain_update(format!("{:?}", spec.facts.git));
        // The stamps leave the sweep file out, and the archive has it.
        digest.update(match (&fetch, archive) {
            (Some(Fetch::Cache { sha256, .. }), _) | (_, Some(project::Archive { sha256, .. })) => sha256.as_str(),
            _ => "",
        });
        let is_fetched = round.after.map_or(&fetch, |last| &last.origin.fetch).is_some();
        members
            .iter()
            .for_each(|member| digest.update([&member.id.0[..], &member.environment_hash.to_be_bytes()].concat()));
        let first = Header {
            version: Header::VERSION,
            id: round.id.to_owned(),
            created: round.created,
            sweep: spec.name.clone(),
            user: spec.facts.user.clone(),
            git: spec.facts.git.clone(),
            origin: Origin { fetch, ..Origin::default() },
            batch: 0,
            retried: None,
            runs: runs.len(),
            digest: hex(&digest.finalize()[..8]),
            code: self.sources.version(),
            snapshot: archive.map(|archive| archive.sha256.clone()),
            output: spec.output.is_some(),
            needs_log_for_status: is_fetched
                || spec.retries > 0
                || spec.interactive
                || spec.variants.iter().any(|variant| !variant.shape.setup.is_empty()),
            entrypoint: spec.container.keep_entrypoint,
            project: (!sends_code).then(|| self.project.clone()),
            one_off: self.one_off,
        };
        let header = match round.after {
            None => first,
            Some(last) => Header {
                batch: last.batch + 1,
                retried: Some(targets::now_millis()),
                output: first.output,
                needs_log_for_status: first.needs_log_for_status,
                entrypoint: first.entrypoint,
                ..last.clone()
            },
        };
        let run_dirs = target.run_dirs(&spec, &self.project);
        let snapshot = archive.map(|archive| archive.bytes.clone());
        let launch = Batch { plan: Plan::new(spec, runs, run_dirs, diagnostics)?, header, members, recipe, snapshot };
        target.validate_offline(&launch, diagnostics)?;
        Ok(launch)
    }
}

/// The runs for which each `--only` holds.
pub fn keep_only(spec: &Spec, runs: Vec<Run>, conditions: &[String]) -> Result<Vec<Run>> {
    conditions.iter().try_fold(runs, |runs, text| {
        Ok(select::only(spec, runs, &Expr::compile(text, &Span::whole(&Source::inline("--only", text)))?)?)
    })
}

/// The project's, else the sweep file's.
fn repository(root: &Path, folder: &Path) -> Option<Repository> {
    Repository::around(root).or_else(|| Repository::around(Some(folder).filter(|folder| *folder != root)?))
}
