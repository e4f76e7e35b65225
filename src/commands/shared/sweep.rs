//! The pure stages in order: from a sweep file, or a launch's recipe, to a launch that is ready to go.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::flags::SweepFlags;
use super::machine::Machine;
use crate::error::{Diagnostics, Result, Source, Span};
use crate::expand::{Run, expand};
use crate::expr::Expr;
use crate::load::{Loaded, Request, load};
use crate::plan::{Launch, Plan, select};
use crate::project::{self, Snapshot};
use crate::run::{Header, Member, OneOff};
use crate::spec::{CodeSource, Facts, Feature, Spec};
use crate::target::{self, Target};
use crate::value::hex;

/// Stands for the launch id until there is one.
pub const NO_ID: &str = "launch-id";

pub struct Sweep {
    loaded: Loaded,
    /// Read with `NO_ID`.
    pub spec: Spec,
    pub project: PathBuf,
    snapshot: Option<Snapshot>,
    /// The snapshot's fingerprint.
    code: Option<String>,
    /// For each variant.
    pub stamps: Vec<u32>,
    pub one_off: Option<OneOff>,
}

/// What makes a sweep's runs one round of one launch.
pub struct Round<'a> {
    pub id: &'a str,
    pub created: i64,
    /// The launch's latest round so far, if this is a retry.
    pub after: Option<&'a Header>,
}

impl Sweep {
    pub fn read(
        machine: &Machine,
        file: &Path,
        flags: &SweepFlags,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Self, Vec<Run>)> {
        let target = flags.destination.target.map(|target| format!("target={target}"));
        let sets: Vec<String> = flags.sets.iter().cloned().chain(target).collect();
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
        let git = loaded.mentions("git.").then(|| project::git_facts(&project::folder_of(file))).flatten();
        let spec =
            Spec::read(&loaded, Facts { launch_id: NO_ID.to_owned(), user: machine.user.clone(), git }, diagnostics)?;
        let project = diagnostics.keep(project::root(file, &spec.code));
        if let Some(root) = &project {
            diagnostics.keep(project::check_workdir(root, &spec.code));
        }
        let wants_snapshot = project.as_ref().filter(|_| spec.code.source == CodeSource::Snapshot);
        let snapshot = wants_snapshot
            .map(|root| {
                let results =
                    spec.output.iter().map(|output| root.join(&output.value)).chain([machine.state_dir.clone()]);
                Snapshot::take(root, &spec.code, results.collect(), diagnostics)
            })
            .and_then(|taken| diagnostics.keep(taken));

        let mut runs = expand(&spec, diagnostics)?;
        for text in only {
            runs = select::only(&spec, runs, &Expr::compile(text, &Span::whole(&Source::inline("--only", text)))?)?;
        }
        let code = snapshot.as_ref().map(Snapshot::fingerprint);
        let stamps = select::stamps(&spec, target::uses(spec.target, Feature::Image), code.as_deref());
        Ok((Self { loaded, spec, project: project.unwrap_or_default(), snapshot, code, stamps, one_off: None }, runs))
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
        let stamps = select::stamps(&spec, target::uses(spec.target, Feature::Image), header.code.as_deref());
        Ok((
            Self {
                loaded,
                spec,
                project: header.project.clone().unwrap_or_default(),
                snapshot: None,
                code: header.code.clone(),
                stamps,
                one_off: header.one_off,
            },
            runs,
        ))
    }

    pub fn target(&self, machine: &Machine, flags: &SweepFlags) -> Box<dyn Target> {
        target::open(flags.destination.address(machine, self.spec.target, self.spec.place.clone()))
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    /// A run's place in a first round.
    pub fn member(&self, run: &Run) -> Member {
        Member { index: run.index, id: run.id, stamp: self.stamps[run.variant], earlier_attempts: 0, afresh: false }
    }

    /// Plans `runs`, of which `members` has one each, and has the target vet the result.
    pub fn launch(
        &self,
        target: &dyn Target,
        round: &Round<'_>,
        runs: Vec<Run>,
        members: Vec<Member>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Launch> {
        let facts = Facts { launch_id: round.id.to_owned(), ..self.spec.facts.clone() };
        let mut again = Diagnostics::default();
        let spec = Spec::read(&self.loaded, facts, &mut again)?;
        // Only errors can be new: those that the launch id brings.
        again.check()?;
        target::vet_features(&spec, diagnostics)?;

        let sends_code = target::uses(spec.target, Feature::Image);
        let archive = self.snapshot.as_ref().filter(|_| sends_code).map(Snapshot::archive).transpose()?;
        let recipe = self.loaded.recipe();
        let mut digest = Sha256::new().chain_update(&recipe).chain_update(format!("{:?}", spec.facts.git));
        members.iter().for_each(|member| digest.update([&member.id.0[..], &member.stamp.to_be_bytes()].concat()));
        let first = Header {
            version: Header::VERSION,
            id: round.id.to_owned(),
            created: round.created,
            sweep: spec.name.clone(),
            user: spec.facts.user.clone(),
            git: spec.facts.git.clone(),
            round: 0,
            retried: None,
            runs: runs.len(),
            digest: hex(&digest.finalize()[..8]),
            code: self.code.clone(),
            snapshot: archive.as_ref().map(|archive| hex(&Sha256::digest(archive))),
            output: spec.output.is_some(),
            eventful: spec.retries > 0
                || spec.interactive
                || spec.variants.iter().any(|variant| !variant.shape.setup.is_empty()),
            project: (!sends_code).then(|| self.project.clone()),
            one_off: self.one_off,
        };
        let header = match round.after {
            None => first,
            Some(last) => Header {
                round: last.round + 1,
                retried: Some(target::now_millis()),
                output: first.output,
                eventful: first.eventful,
                ..last.clone()
            },
        };
        let run_dirs = target.run_dirs(&spec, &self.project);
        let launch =
            Launch { plan: Plan::new(spec, runs, run_dirs, diagnostics)?, header, members, recipe, snapshot: archive };
        target.vet(&launch, diagnostics)?;
        Ok(launch)
    }
}
