//! Renders a CustomJob for each container of a batch.

mod check;
mod machines;
pub mod names;
mod settings;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use serde_json::{Value, json};

pub use settings::machine_of;
use settings::{job_seconds, user_labels};

use crate::model::error::{Diagnostic, Diagnostics, Result, grouped};
use crate::model::run::Member;
use crate::planner::plan::Batch;
use crate::targets::compress::pack_recipe;
use crate::targets::runner::shell::stripped;
use crate::targets::runner::{Hardware, RunnerOptions, Script, runner};

/// Where runs get their folders if the sweep has no `output`. Any user of an image can write in /tmp.
pub const SCRATCH: &str = "/tmp/sweep-job/runs";
/// Every job carries the snapshot, and the service does not say how large a job may be.
pub const SNAPSHOT_ROOM: usize = 90_000;
const RUNNER_OPTIONS: RunnerOptions<'static> = RunnerOptions {
    work: Some("/tmp/sweep-job/work"),
    input: "/tmp/sweep-job/input",
    report: None,
    is_container: true,
    crowded: false,
    log_rotates: false,
};

const MAX_VARIABLES: usize = 100;
/// Half of what Linux gives a process for its arguments and variables together.
const MAX_ARGUMENT_BYTES: usize = 1_000_000;
/// The most that one variable or argument holds.
const PIECE: usize = 30_000;
const MAX_RECIPE_BYTES: usize = 4 * PIECE;
/// A larger recipe is only on a batch's first job.
const SMALL_RECIPE_BYTES: usize = 10_000;

/// Starts the runner. Google documents that `$$` becomes `$` in variables, but is silent on arguments. So the arguments
/// are escaped, and the first one shows whether the service unescaped them. If it did not, this script does. The script
/// itself holds nothing that the service could expand.
const START: &str = r#"if [ ${#1} = 2 ]; then for sweep_i; do shift; sweep_i=`printf %s. "$sweep_i" | sed 's/[$][$]/$/g'`; set -- "$@" "${sweep_i%.}"; done; fi; sweep_i=$2; shift 2; eval "$sweep_i""#;

pub struct Renderer<'a> {
    batch: &'a Batch,
    script: Script<'a>,
    call: Option<&'a str>,
    recipe: String,
    code: String,
}

/// Finds what the service or `Renderer::job` would refuse. The largest container stands for all.
pub fn validate_offline(batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
    let plan = &batch.plan;
    check::settings(plan, diagnostics);
    diagnostics.check()?;
    let mut renderer = Renderer::new(batch, None, None);
    if renderer.recipe.is_empty() {
        let notice = "this sweep is too large to be stored on its jobs, so only this machine can `retry` it";
        diagnostics.push(Diagnostic::notice(notice));
    }
    let size = |&number: &usize| plan.runs_in(&plan.containers[number]).map(|placed| placed.size).sum::<usize>();
    (0..plan.containers.len()).max_by_key(size).map_or(Ok(()), |largest| renderer.job(largest).map(drop))
}

pub fn container_label(batch: u32, number: usize) -> String {
    format!("{batch}-{number}")
}

fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(PIECE));
        (!piece.is_empty()).then_some(piece)
    })
}

/// Leaves out the entries that are null.
fn present(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|entries| entries.retain(|_, value| !value.is_null()));
    object
}

impl<'a> Renderer<'a> {
    /// `earlier_code` is the snapshot as the first batch's jobs have it, for a retry.
    pub fn new(batch: &'a Batch, call: Option<&'a str>, earlier_code: Option<String>) -> Self {
        let recipe = pack_recipe(&batch.recipe);
        let code = batch.snapshot.as_ref().map(|archive| BASE64_STANDARD.encode(archive));
        Self {
            batch,
            script: Script::new(batch),
            call,
            recipe: if recipe.len() <= MAX_RECIPE_BYTES { recipe } else { String::new() },
            code: code.or(earlier_code).unwrap_or_default(),
        }
    }

    /// Returns the body of the request that creates the job of one container.
    pub fn job(&mut self, number: usize) -> Result<Value> {
        let Batch { plan, header, .. } = self.batch;
        let (container, settings) = (&plan.containers[number], &plan.spec.vertex);
        let machine = machine_of(plan, container)?;
        let shares = settings.nfs.as_ref().map(|shares| {
            shares
                .0
                .iter()
                .map(|share| json!({ "server": share.server, "path": share.path, "mountPoint": share.name }))
                .collect_vec()
        });
        let pool = present(json!({
            "machineSpec": present(json!({
                "machineType": machine.name,
                "acceleratorType": machine.gpus.as_ref().map(|(kind, _)| kind),
                "acceleratorCount": machine.gpus.as_ref().map(|(_, number)| number),
            })),
            "replicaCount": "1",
            "diskSpec": settings::boot_disk_gb(plan, container).map(|size| json!({ "bootDiskSizeGb": size })),
            "nfsMounts": shares,
            "containerSpec": self.container(number)?,
        }));
        let label = container_label(header.batch.number, number);
        let mut labels = present(json!({
            names::MANAGED_LABEL.0: names::MANAGED_LABEL.1,
            names::LAUNCH_LABEL: header.id,
            names::SWEEP_LABEL: names::label_value(&header.sweep),
            names::USER_LABEL: names::label_value(&header.user),
            names::CONTAINER_LABEL: label,
            names::CALL_LABEL: self.call,
        }));
        user_labels(&plan.spec).into_iter().for_each(|(key, value)| labels[key] = value.into());
        let batch_suffix = if header.batch.number == 0 { String::new() } else { format!("-r{}", header.batch.number) };
        Ok(json!({
            "displayName": format!("{:.80}-{}{batch_suffix}-{number}", header.sweep, header.id),
            "labels": labels,
            "jobSpec": present(json!({
                "scheduling": present(json!({
                    "timeout": format!("{}s", job_seconds(&plan.spec, container)),
                    "strategy": settings.spot.filter(|spot| *spot).map(|_| "SPOT"),
                })),
                "serviceAccount": settings.service_account.as_ref().map(|account| &account.0),
                "network": settings.network.as_ref().map(|network| &network.0),
                "enableWebAccess": settings.web_access,
                "workerPoolSpecs": [pool],
            })),
        }))
    }

    /// Returns the variables that describe the launch, with no `$` in them for the service to expand.
    fn description(&self, number: usize) -> Vec<(String, String)> {
        let mut members = String::new();
        let positions = &self.batch.plan.containers[number].runs;
        Member::write_line(positions.iter().map(|&position| self.batch.members[position]), &mut members);
        let header = self.batch.header.to_json().replace('$', "\\u0024");
        let recipe = if number == 0 || self.recipe.len() <= SMALL_RECIPE_BYTES { &self.recipe } else { "" };
        let texts =
            [(names::HEADER, &*header), (names::MEMBERS, &members), (names::RECIPE, recipe), (names::CODE, &self.code)];
        let cut =
            |(name, text)| pieces(text).enumerate().map(move |(at, piece)| (names::piece(name, at), piece.to_owned()));
        texts.into_iter().flat_map(cut).collect()
    }

    fn container(&mut self, number: usize) -> Result<Value> {
        let plan = &self.batch.plan;
        let (container, description) = (&plan.containers[number], self.description(number));
        let shape = plan.shape_of(container);

        // The runner exports the variables that the service would refuse or change, and PATH, which might lack the
        // runner's tools.
        let is_plain = |(name, value): &(&str, &str)| {
            (1..=PIECE).contains(&value.len()) && !value.contains('$') && *name != "PATH"
        };
        let (mut variables, mut exported): (Vec<_>, Vec<_>) =
            self.script.container_env().into_iter().partition(is_plain);
        exported.extend(variables.split_off(variables.len().min(MAX_VARIABLES.saturating_sub(description.len()))));
        variables.extend(description.iter().map(|(name, value)| (name.as_str(), value.as_str())));

        let mut input = "sweep_job=$CLOUD_ML_JOB_ID\n".to_owned();
        if !exported.is_empty() {
            Script::write_exports(&exported, &mut input);
            input.push('\n');
        }
        self.script.write_settings(container, &RUNNER_OPTIONS, Hardware::as_planned(self.batch, container), &mut input);
        input += self.script.parts(&RUNNER_OPTIONS);
        let described = || description.iter().map(|(name, _)| name);
        input += &format!(
            "\n{}\nsweep_arrive {number} \"{}\"\nunset {}",
            stripped(include_str!("../../../../templates/runner/vertex.sh")),
            described().filter(|name| name.starts_with(names::CODE)).map(|name| format!("${name}")).join(""),
            described().join(" ")
        );
        self.script.write_runs(container, '\n', &mut input)?;

        let start = ["/bin/sh", "-c", START, "sweep"].map(str::to_owned).to_vec();
        let escaped = ["$", runner()].into_iter().chain(pieces(&input)).map(|text| text.replace('$', "$$"));
        let (command, mut args) =
            if plan.spec.container.keep_entrypoint { (None, start) } else { (Some(start), Vec::new()) };
        args.extend(escaped);
        let size: usize = args.iter().map(String::len).sum();
        if size >= MAX_ARGUMENT_BYTES {
            let (size, limit) = (grouped(size as u128), grouped(MAX_ARGUMENT_BYTES as u128));
            let error = Diagnostic::error(format!("a job's arguments would take {size} bytes; the limit is {limit}"));
            return Err(error.hint("raise `node_fraction`, or pass less with args.only_overrides = true").into());
        }
        let env = variables.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect_vec();
        Ok(present(json!({ "imageUri": shape.image, "command": command, "args": args, "env": env })))
    }
}

/// Writes the jobs as a JSON list or as YAML documents, one at a time.
pub fn write_documents(batch: &Batch, as_json: bool, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    let mut renderer = Renderer::new(batch, None, None);
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, min_fold_chars: usize::MAX };
    write(if as_json { "[" } else { "" })?;
    for number in 0..batch.plan.containers.len() {
        let job = renderer.job(number)?;
        write(&match as_json {
            true => format!("{}\n{job}", if number == 0 { "" } else { "," }),
            false => serde_saphyr::to_string_with_options(&job, options.clone())
                .map(|text| format!("---\n{text}"))
                .map_err(|error| Diagnostic::error(format!("cannot write a job as YAML: {error}")))?,
        })?;
    }
    write(if as_json { "\n]\n" } else { "" })
}
