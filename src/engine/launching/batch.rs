//! Plans runs as one batch of a launch, and writes its header. This uses no network and no ledger.

use super::digest::Ingredients;
use crate::analysis::history::History;
use crate::engine::instance::Engine;
use crate::engine::sweep::{Sweep, has_its_own_files, starts_in_the_project};
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result};
use crate::model::run::{BatchHeader, Header, Member, Origin, SteeringOptions};
use crate::planner::expand::Run;
use crate::planner::load::AddedRun;
use crate::planner::plan::{Batch, Plan, Surroundings};
use crate::planner::spec::metrics::{Metric, MetricSource};
use crate::planner::spec::{At, Facts, Spec};

/// How long a container waits for more runs. That covers one look at its last result, and a hand-over.
const LINGER_SECONDS: u32 = 15;

/// Where a batch stands in its launch.
#[derive(Clone, Copy)]
pub enum Position<'a> {
    /// `created` is 0 for a batch that is only shown or checked.
    First { launch_id: &'a str, created: i64, sequence: i64 },
    /// `last` is the header of the launch's latest batch so far. With this batch, the launch has `total` runs.
    After { last: &'a Header, batch: BatchHeader, total: usize },
}

/// The runs of a batch, and what else it is planned from.
#[derive(Clone)]
pub struct Draft<'a> {
    pub sweep: &'a Sweep,
    pub position: Position<'a>,
    pub runs: Vec<Run>,
    /// One for each of `runs`.
    pub members: Vec<Member>,
    pub surroundings: Surroundings,
}

impl Draft<'_> {
    pub fn plan(self, engine: &Engine) -> Result<Batch> {
        let planned = engine.telling(|diagnostics| self.plan_under(None, engine, diagnostics));
        planned.map_err(|error| error.or_kind(ErrorKind::InvalidSweep))
    }

    /// `max_parallel` stands in for the sweep's own.
    pub fn plan_under(
        self,
        max_parallel: Option<usize>,
        engine: &Engine,
        diagnostics: &mut Diagnostics,
    ) -> Result<Batch> {
        let Self { sweep, position, runs, members, surroundings } = self;
        let mut spec = sweep.settings.bind(match position {
            Position::First { launch_id, .. } => launch_id,
            Position::After { last, .. } => &last.id,
        })?;
        if let Some(value) = max_parallel {
            spec.max_parallel = Some(At { value, span: spec.base.span.clone(), key: spec.base.span.clone() });
        }
        sweep.sources.exposed_secret.iter().for_each(|found| diagnostics.push(found.clone()));
        sweep.definition().validate_features(&spec, diagnostics)?;
        let (fetch, archive) = sweep.sources.route(&spec, diagnostics)?;
        let header = match position {
            Position::First { created, sequence, launch_id } => Header {
                version: Header::VERSION,
                id: spec.facts.launch_id.clone(),
                created,
                sweep: spec.name.clone(),
                user: spec.facts.user.clone(),
                git: spec.facts.git.clone(),
                origin: Origin { fetch, ..Origin::default() },
                batch: BatchHeader { sequence, ..BatchHeader::default() },
                runs: runs.len(),
                code: sweep.sources.version(),
                snapshot: archive.map(|archive| archive.sha256.clone()),
                snapshot_bytes: archive.map(|archive| archive.bytes.len()),
                about: sweep.about.clone(),
                project: if has_its_own_files(&spec) { None } else { Some(sweep.project.clone()) },
                one_off: sweep.one_off,
                steering: sweep.steering.clone().map(|options| SteeringOptions { quota: max_parallel, ..options }),
                owner: if launch_id == Facts::NO_LAUNCH_ID { None } else { sweep.owner() },
                ..Header::default()
            },
            Position::After { last, batch, total } => {
                Header { batch, runs: total, code: sweep.sources.version(), ..last.clone() }
            }
        };
        let recipe = sweep.settings.loaded.recipe(&added_among(&spec, &runs));
        let renderer = engine.renderer(&sweep.address);
        let run_dirs = renderer.run_dirs(&spec, &sweep.project);
        let plan = Plan::new(spec, runs, run_dirs, &surroundings, diagnostics)?;
        let header = with_container_facts(header, &plan);
        let files = sweep.sources.files.iter().filter(|_| starts_in_the_project(&plan.spec)).flat_map(|files| &files.0);
        let live_code = files.map(|(path, (sha256, _))| (sweep.project.join(path), sha256.clone())).collect();
        warn_of_shared_files(&plan, &header, diagnostics);
        let mut batch =
            Batch { plan, header, members, recipe, live_code, snapshot: archive.map(|archive| archive.bytes.clone()) };
        if matches!(position, Position::First { .. }) {
            batch.header.digest = Ingredients::of(&batch).digest();
        }
        renderer.validate_offline(&batch, diagnostics)?;
        tracing::debug!(runs = batch.members.len(), containers = batch.plan.containers.len(), "planned a batch");
        Ok(batch)
    }
}

/// Returns the sequence of a batch that is made now, after all that this machine has seen anywhere.
pub fn next_sequence(engine: &Engine, history: &History) -> Result<i64> {
    let highest = history.highest_sequence().max(engine.ledger()?.highest_sequence()?);
    Ok(BatchHeader::next_sequence(highest, engine.now_millis()))
}

/// Sets what a reader must know of the batch's containers. A retry's `--set` may change any of it.
fn with_container_facts(header: Header, plan: &Plan) -> Header {
    let spec = &plan.spec;
    let has_setup = spec.variants.iter().any(|variant| !variant.shape.setup.is_empty());
    Header {
        output: spec.output.is_some(),
        run_dirs: Some(plan.run_dirs.clone()),
        needs_log_for_status: has_setup || header.origin.fetch.is_some() || spec.retries > 0 || spec.interactive,
        has_queues: plan.has_queues(),
        linger: if plan.expects_more_runs { LINGER_SECONDS } else { 0 },
        entrypoint: spec.container.keep_entrypoint,
        ..header
    }
}

fn warn_of_shared_files(plan: &Plan, header: &Header, diagnostics: &mut Diagnostics) {
    let is_in_files =
        |(_, metric): &(&String, &Metric)| matches!(metric.from, MetricSource::Files(_) | MetricSource::Tensorboard);
    let has_own_folders = plan.has_private_code(header) || plan.spec.code.workdir_in_run_dir.is_some();
    let shares = plan.containers.iter().any(|container| container.runs.len() - container.waiting > 1);
    let shares = shares || (starts_in_the_project(&plan.spec) && plan.containers_at_once() > 1);
    if let Some((name, _)) = plan.spec.metrics.iter().find(is_in_files).filter(|_| shares && !has_own_folders) {
        let notice = Diagnostic::notice(format!(
            "runs share a working folder, so `{name}` is sought only in each run's `run.dir`"
        ));
        diagnostics.push(notice.hint("have the program write there, or set code.workdir = \"{{ run.dir }}\""));
    }
}

fn added_among(spec: &Spec, runs: &[Run]) -> Vec<AddedRun> {
    runs.iter().filter(|run| run.is_added).map(|run| run.as_added(spec)).collect()
}
