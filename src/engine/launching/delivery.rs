//! What has to happen before containers can get their code: the check of the commit, the upload and the build.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::engine::event::Event;
use crate::engine::instance::Engine;
use crate::engine::ledger::Ledger;
use crate::engine::project::{self, Archive, Builder, Cache, Snapshot};
use crate::engine::sweep::{Sweep, files_that_are_no_code, starts_in_the_project};
use crate::model::error::{Diagnostic, Diagnostics, Result, grouped};
use crate::model::run::{BatchHeader, Fetch, Header};
use crate::planner::plan::Batch;
use crate::planner::spec::Spec;
use crate::targets::target::Target;

/// Making one only looks. `carry_out` acts, once the user has agreed.
#[derive(Default)]
pub struct Delivery {
    upload: Option<Upload>,
    builder: Option<Builder>,
    /// The snapshot of a first batch, which the ledger may keep.
    pub snapshot: Option<Archive>,
    /// Whether nothing of the launch exists yet, so that its time may still change.
    is_new_launch: bool,
}

/// One thing that a delivery does.
pub struct Action {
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
    /// Prepares the delivery for a new launch, and records in its header where the code comes from.
    pub fn new(
        sweep: &Sweep,
        target: &dyn Target,
        batch: &mut Batch,
        allow_dirty: bool,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self> {
        record_commit(sweep, &mut batch.header, allow_dirty, diagnostics)?;
        let builder = builder(sweep, batch)?;
        if let Some(Fetch::Cache { urls, by_service: true, .. }) = &mut batch.header.origin.fetch {
            *urls = replicas(sweep.spec(), target)?;
        }
        Ok(Self {
            upload: upload(sweep, &batch.header)?,
            builder,
            snapshot: snapshot_to_keep(sweep),
            is_new_launch: true,
        })
    }

    /// Prepares the delivery for a launch that was cut short. The batch takes on the header that is `there`, so that
    /// all of the launch's containers get one image, also if a build would now give another.
    pub fn to_complete(sweep: &Sweep, batch: &mut Batch, there: &Header) -> Result<Self> {
        let Header { git, origin, digest, about, snapshot, snapshot_bytes, .. } = there.clone();
        // The snapshot goes the way that it went then, even if a cache has been named or given up since.
        let travelling = sweep.sources.snapshot.as_ref().filter(|_| snapshot.is_some());
        batch.snapshot = travelling.map(Snapshot::archive).transpose()?.map(|archive| archive.bytes.clone());
        (batch.header.about, batch.header.snapshot, batch.header.snapshot_bytes) = (about, snapshot, snapshot_bytes);
        (batch.header.git, batch.header.origin, batch.header.digest) = (git, origin, digest);
        pin_image(batch);
        Ok(Self { upload: upload(sweep, &batch.header)?, snapshot: snapshot_to_keep(sweep), ..Self::default() })
    }

    /// A cache drops what has not been used for a while, and its replica may have moved.
    pub fn for_later_batch(engine: &Engine, target: &dyn Target, batch: &mut Batch) -> Result<Self> {
        pin_image(batch);
        let spec = &batch.plan.spec;
        let Some(Fetch::Cache { sha256, urls, by_service }) = &mut batch.header.origin.fetch else {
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
                engine.tell(warning.hint("the runs will fail if the cache has dropped the snapshot"));
                return Ok(Self::default());
            }
        }
        let (root, bytes) = take_again(engine, spec, sha256).ok_or_else(|| {
            Diagnostic::error(format!("the cache at {} no longer has the snapshot {sha256}", cache.url))
                .hint("retry in the project's folder, with its files as they were then")
                .hint("or `sweep apply`, which launches the failed runs with the files as they are now")
        })?;
        Ok(Self { upload: Some(Upload { cache, root, sha256: sha256.clone(), bytes }), ..Self::default() })
    }

    /// Returns what `carry_out` will do.
    pub fn actions(&self) -> Vec<Action> {
        let upload = self.upload.iter().map(|Upload { cache, root, bytes, .. }| {
            let size = grouped(bytes.len() as u128);
            let what = format!("a snapshot of {} ({size} bytes) goes to the cache at {}", root.display(), cache.url);
            Action { what, script: Vec::new() }
        });
        let build = self.builder.iter().map(|builder| Action { what: builder.describe(), script: builder.script() });
        upload.chain(build).collect()
    }

    pub fn carry_out(&self, engine: &Engine, batch: &mut Batch) -> Result<()> {
        let on_output = |line: &[u8]| engine.emit(Event::BuildOutput(line));
        let built = self.builder.as_ref().map(|builder| builder.run(&on_output)).transpose()?;
        if let Some(Upload { cache, sha256, bytes, .. }) = &self.upload {
            cache.put(sha256, bytes)?;
        }
        // Others take a launch that is older than a minute, and not all there, for one that was cut short.
        if self.is_new_launch {
            batch.header.created = engine.now_millis();
            // Launches of other sweeps may have been made meanwhile, and `last` must mean this one.
            let highest = engine.ledger()?.highest_sequence()?.max(batch.header.batch.sequence - 1);
            batch.header.batch.sequence = BatchHeader::next_sequence(highest, batch.header.created);
        }
        if let Some(built) = built {
            engine.emit(Event::Built(&built.pinned));
            batch.header.origin.built = Some(built);
            pin_image(batch);
        }
        Ok(())
    }
}

/// Runs that start in the project need no archive, so none is made of files that could hardly shrink enough to be kept.
fn snapshot_to_keep(sweep: &Sweep) -> Option<Archive> {
    let snapshot = sweep.sources.snapshot.as_ref()?;
    let is_hopeless = starts_in_the_project(sweep.spec()) && snapshot.size() > 8 * Ledger::MAX_SNAPSHOT_BYTES;
    if is_hopeless { None } else { snapshot.archive().ok().cloned() }
}

/// Returns `None` if the snapshot needs no cache, or the cache has it already.
fn upload(sweep: &Sweep, header: &Header) -> Result<Option<Upload>> {
    let (Some(Fetch::Cache { sha256, urls, .. }), Some(snapshot)) = (&header.origin.fetch, &sweep.sources.snapshot)
    else {
        return Ok(None);
    };
    let cache = Cache::new(&sweep.spec().code.cache, urls.first().map_or("", String::as_str))?;
    if cache.has(sha256)? {
        return Ok(None);
    }
    let (root, bytes) = (sweep.project.clone(), snapshot.archive()?.bytes.clone());
    Ok(Some(Upload { cache, root, sha256: sha256.clone(), bytes }))
}

/// Returns `None` if the launch builds nothing, or none of its containers has the image that would be built.
fn builder(sweep: &Sweep, batch: &Batch) -> Result<Option<Builder>> {
    // These are the launch's own settings, since `image` and `args` may hold its id.
    let (plan, spec) = (&batch.plan, &batch.plan.spec);
    let Some(build) = spec.build.as_ref().filter(|_| sweep.sources.build.is_some()) else { return Ok(None) };
    // Where containers run on this machine, `--context` names their engine, and the image need not leave it.
    let runs_here = sweep.definition().is_on_this_machine();
    let named = spec.docker.engine.as_ref().map(|engine| engine.0.as_str());
    let engine = sweep.address.context.as_deref().filter(|_| runs_here).or(named);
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

fn record_commit(sweep: &Sweep, header: &mut Header, allow_dirty: bool, diagnostics: &mut Diagnostics) -> Result<()> {
    header.origin.allow_dirty = allow_dirty;
    let Some(mut repository) = sweep.repository() else { return Ok(()) };
    // If another commit has been made since, the one that the runs were chosen for still counts.
    repository.head = header.git.get_or_insert(repository.head).clone();
    if !matches!(header.origin.fetch, Some(Fetch::Git { .. })) {
        header.origin.dirty = repository.changes().ok().map(|changes| !changes.is_empty());
        return Ok(());
    }
    let changes = repository.changes()?;
    header.origin.dirty = Some(!changes.is_empty());
    if !changes.is_empty() {
        diagnostics.push(match allow_dirty {
            true => project::uncommitted(Diagnostic::warning, &changes),
            false => project::uncommitted(Diagnostic::error, &changes)
                .hint("commit and push them, or send them with --set code.from=snapshot")
                .hint("--allow-dirty launches the commit without them"),
        });
    }
    let source = repository.pushed_source(&sweep.spec().code, diagnostics);
    header.origin.fetch = diagnostics.keep(source);
    diagnostics.check()
}

fn pin_image(batch: &mut Batch) {
    let Some(built) = &batch.header.origin.built else { return };
    let images = batch.plan.spec.variants.iter_mut().filter_map(|variant| variant.shape.image.as_mut());
    images.filter(|image| **image == built.name).for_each(|image| image.clone_from(&built.pinned));
}

/// Returns where containers find the cache. The upload goes to the first, unless it has a URL of its own.
fn replicas(spec: &Spec, target: &dyn Target) -> Result<Vec<String>> {
    let services = target.services().ok_or_else(|| Diagnostic::error("this target has no Services"))?;
    let addresses = services.addresses(spec.code.cache.service()).map_err(|mut error| {
        let remedy = "the snapshot needs a cache: set its `url`, or `service`, `namespace` and `port`, in [code.cache]";
        error.diagnostics = error.diagnostics.into_iter().map(|said| said.hint(remedy)).collect();
        error
    })?;
    Ok(addresses.iter().map(|address| format!("http://{address}")).collect())
}

/// Returns the launch's root and archive, if the files of the project around the working directory still make it.
fn take_again(engine: &Engine, spec: &Spec, sha256: &str) -> Option<(PathBuf, Vec<u8>)> {
    let here = project::folder_of(Path::new(""));
    // The launch does not know where its sweep file was, which `code.root` is relative to.
    let roots =
        [project::root(&here, &spec.code).ok(), project::work_tree(&here).map(PathBuf::from), Some(here.clone())];
    roots.into_iter().flatten().unique().find_map(|root| {
        let left_out = files_that_are_no_code(&root, spec, &engine.environment.state_dir);
        let snapshot = Snapshot::take(&root, &spec.code, &left_out, &mut Diagnostics::default()).ok()?;
        snapshot.archive().ok().filter(|archive| archive.sha256 == sha256).map(|archive| (root, archive.bytes.clone()))
    })
}
