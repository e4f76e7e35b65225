//! What has to happen before containers can get their code: the check of the commit, the upload and the build.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::flags::{CodeFlags, Where};
use super::machine::Machine;
use super::sources::no_code;
use super::sweep::Sweep;
use crate::cli::ui;
use crate::engine::project::{self, Builder, Cache, Snapshot};
use crate::model::error::{Diagnostic, Diagnostics, Result, grouped};
use crate::model::run::{Fetch, Header};
use crate::planner::plan::Batch;
use crate::planner::spec::{Feature, Spec};
use crate::targets::{self, Target, now_millis};

/// Making one only looks. `carry_out` acts, once the user has agreed.
#[derive(Default)]
pub struct Delivery {
    upload: Option<Upload>,
    builder: Option<Builder>,
    /// Whether the launch is there in part, and so has its time already.
    is_resumed: bool,
}

/// One thing that a delivery does.
pub struct Step {
    pub what: String,
    /// The lines that the sweep file has it execute.
    pub script: Vec<String>,
}

struct Upload {
    cache: Cache,
    root: PathBuf,
    sha256: String,
    bytes: Vec<u8>,
}

impl Delivery {
    /// Completes the header. `resumed` is this very launch, if it was cut short.
    pub fn for_apply(
        sweep: &Sweep,
        target: &dyn Target,
        launch: &mut Batch,
        flags: &CodeFlags,
        destination: &Where,
        resumed: Option<&Header>,
    ) -> Result<Self> {
        let (spec, mut diagnostics) = (&sweep.spec, Diagnostics::default());
        let mut delivery = Self { is_resumed: resumed.is_some(), ..Self::default() };
        if let Some(resumed) = resumed {
            // All of a launch's containers get one image, also if a build would now give another.
            (launch.header.git, launch.header.origin) = (resumed.git.clone(), resumed.origin.clone());
            pin_image(launch);
        } else {
            record_commit(sweep, &mut launch.header, flags, &mut diagnostics)?;
            ui::flush(&mut diagnostics);
            delivery.builder = builder(sweep, launch, destination)?;
        }
        if let (Some(Fetch::Cache { sha256, urls, by_service }), Some(snapshot)) =
            (&mut launch.header.origin.fetch, &sweep.sources.snapshot)
        {
            if *by_service && resumed.is_none() {
                *urls = replicas(spec, target)?;
            }
            let cache = Cache::new(&spec.code.cache, urls.first().map_or("", String::as_str))?;
            if !cache.has(sha256)? {
                let (root, bytes) = (sweep.project.clone(), snapshot.archive()?.bytes.clone());
                delivery.upload = Some(Upload { cache, root, sha256: sha256.clone(), bytes });
            }
        }
        Ok(delivery)
    }

    /// A cache drops what has not been used for a while, and its replica may have moved.
    pub fn for_retry(machine: &Machine, target: &dyn Target, launch: &mut Batch) -> Result<Self> {
        pin_image(launch);
        let spec = &launch.plan.spec;
        let Some(Fetch::Cache { sha256, urls, by_service }) = &mut launch.header.origin.fetch else {
            return Ok(Self::default());
        };
        if *by_service && let Ok(found) = replicas(spec, target) {
            *urls = found;
        }
        let cache = Cache::new(&spec.code.cache, urls.first().map_or("", String::as_str))?;
        match cache.has(sha256) {
            Ok(false) => {}
            Ok(true) => return Ok(Self::default()),
            Err(error) => {
                let warning = error.into_warning();
                ui::report(&[warning.hint("the runs will fail if the cache has dropped the snapshot")]);
                return Ok(Self::default());
            }
        }
        let (root, bytes) = take_again(machine, spec, sha256).ok_or_else(|| {
            Diagnostic::error(format!("the cache at {} no longer has the snapshot {sha256}", cache.url))
                .hint("retry in the project's folder, with its files as they were then")
                .hint("or `sweep apply`, which launches the failed runs with the files as they are now")
        })?;
        Ok(Self { upload: Some(Upload { cache, root, sha256: sha256.clone(), bytes }), ..Self::default() })
    }

    /// What `carry_out` will do.
    pub fn steps(&self) -> Vec<Step> {
        let upload = self.upload.iter().map(|Upload { cache, root, bytes, .. }| {
            let size = grouped(bytes.len() as u128);
            let what = format!("a snapshot of {} ({size} bytes) goes to the cache at {}", root.display(), cache.url);
            Step { what, script: Vec::new() }
        });
        let build = self.builder.iter().map(|builder| Step { what: builder.describe(), script: builder.script() });
        upload.chain(build).collect()
    }

    pub fn carry_out(&self, launch: &mut Batch) -> Result<()> {
        let built = self.builder.as_ref().map(Builder::run).transpose()?;
        if let Some(Upload { cache, sha256, bytes, .. }) = &self.upload {
            cache.put(sha256, bytes)?;
        }
        // Others take a launch that is older than a minute, and not all there, for one that was cut short.
        if launch.header.batch == 0 && !self.is_resumed && (built.is_some() || self.upload.is_some()) {
            launch.header.created = now_millis();
        }
        let Some(built) = built else { return Ok(()) };
        ui::say(format!("built {}", built.pinned));
        launch.header.origin.built = Some(built);
        pin_image(launch);
        Ok(())
    }
}

/// What a client dry run's manifests rely on, and it does not see to.
pub fn left_undone(sweep: &Sweep, launch: &Batch) -> Vec<Diagnostic> {
    let code = launch.header.origin.fetch.as_ref().map(|fetch| match fetch {
        Fetch::Git { .. } => "a client dry run does not check that your changes are committed and pushed",
        Fetch::Cache { .. } => "a dry run does not upload the snapshot, which these containers fetch from a cache",
    });
    let image = sweep.sources.build.as_ref().map(|_| "a dry run builds nothing, so `image` is not pinned to a digest");
    code.into_iter().chain(image).map(Diagnostic::notice).collect()
}

/// `None` if the launch builds nothing, or none of its containers has the image that would be built.
fn builder(sweep: &Sweep, launch: &Batch, destination: &Where) -> Result<Option<Builder>> {
    // The launch's own, since `image` and `args` may hold its id.
    let (plan, spec) = (&launch.plan, &launch.plan.spec);
    let Some(build) = spec.build.as_ref().filter(|_| sweep.sources.build.is_some()) else { return Ok(None) };
    // Where containers run on this machine, `--context` names their engine, and the image need not leave it.
    let runs_here = targets::uses(spec.target, Feature::Docker);
    let named = spec.docker.engine.as_ref().map(|engine| engine.0.as_str());
    let engine = destination.context.as_deref().filter(|_| runs_here).or(named);
    let pushes = build.push.unwrap_or(!runs_here);
    if !pushes && !runs_here {
        let error = Diagnostic::error(format!("the {} target gets images only from a registry", spec.target));
        return Err(error.at(&build.span).hint("take out `push = false`").into());
    }
    if !pushes && spec.container.pull.is_some_and(|pull| pull.to_string() == "always") {
        let error = Diagnostic::error("an image that is not pushed cannot be pulled").at(&build.span);
        return Err(error.hint("set `build.push = true`, or take out `container.pull`").into());
    }
    if plan.containers.iter().all(|container| plan.shape_of(container).image.as_ref() != Some(&build.image)) {
        return Ok(None);
    }
    Ok(Some(Builder::new(build, &sweep.project, engine, pushes)?))
}

fn record_commit(sweep: &Sweep, header: &mut Header, flags: &CodeFlags, diagnostics: &mut Diagnostics) -> Result<()> {
    header.origin.allow_dirty = flags.allow_dirty;
    let Some(mut repository) = sweep.repository() else { return Ok(()) };
    // The commit that the runs were chosen for, if another has been made since.
    repository.head = header.git.get_or_insert(repository.head).clone();
    if !matches!(header.origin.fetch, Some(Fetch::Git { .. })) {
        header.origin.dirty = repository.changes().ok().map(|changes| !changes.is_empty());
        return Ok(());
    }
    let changes = repository.changes()?;
    header.origin.dirty = Some(!changes.is_empty());
    if !changes.is_empty() {
        diagnostics.push(match flags.allow_dirty {
            true => project::uncommitted(Diagnostic::warning, &changes),
            false => project::uncommitted(Diagnostic::error, &changes)
                .hint("commit and push them, or send them with --set code.from=snapshot")
                .hint("--allow-dirty launches the commit without them"),
        });
    }
    let source = repository.pushed_source(&sweep.spec.code, diagnostics);
    header.origin.fetch = diagnostics.keep(source);
    diagnostics.check()
}

fn pin_image(launch: &mut Batch) {
    let Some(built) = &launch.header.origin.built else { return };
    let images = launch.plan.spec.variants.iter_mut().filter_map(|variant| variant.shape.image.as_mut());
    images.filter(|image| **image == built.name).for_each(|image| image.clone_from(&built.pinned));
}

/// Where containers find the cache. The upload goes to the first, unless it has a URL of its own.
fn replicas(spec: &Spec, target: &dyn Target) -> Result<Vec<String>> {
    let services = target.services().ok_or_else(|| Diagnostic::error("this target has no Services"))?;
    let addresses = services.addresses(spec.code.cache.service()).map_err(|mut error| {
        let remedy = "the snapshot needs a cache: set its `url`, or `service`, `namespace` and `port`, in [code.cache]";
        error.diagnostics = error.diagnostics.into_iter().map(|said| said.hint(remedy)).collect();
        error
    })?;
    Ok(addresses.iter().map(|address| format!("http://{address}")).collect())
}

/// The launch's root and archive, if the files of the project around the working directory still make it.
fn take_again(machine: &Machine, spec: &Spec, sha256: &str) -> Option<(PathBuf, Vec<u8>)> {
    let here = project::folder_of(Path::new(""));
    // The launch does not know where its sweep file was, which `code.root` is relative to.
    let roots =
        [project::root(&here, &spec.code).ok(), project::work_tree(&here).map(PathBuf::from), Some(here.clone())];
    roots.into_iter().flatten().unique().find_map(|root| {
        let never = no_code(&root, spec, &machine.state_dir);
        let snapshot = Snapshot::take(&root, &spec.code, &never, &mut Diagnostics::default()).ok()?;
        snapshot.archive().ok().filter(|archive| archive.sha256 == sha256).map(|archive| (root, archive.bytes.clone()))
    })
}
