//! Finds what Slurm cannot honour, without asking a cluster.

use super::options::warning_seconds;
use crate::model::error::{Diagnostic, Diagnostics, Span, count};
use crate::model::run::OneOff;
use crate::planner::plan::Batch;
use crate::planner::spec::slurm::TimeLimit;
use crate::planner::spec::{CodeSource, Resources, Spec, Volume};

pub fn check(batch: &Batch, diagnostics: &mut Diagnostics) {
    let spec = &batch.plan.spec;
    if spec.variants.iter().any(|variant| variant.shape.resources.tpu.is_some()) {
        let error = Diagnostic::error("the slurm target has no TPUs");
        diagnostics.push(error.hint("`resources.accelerator` is a type of GPU, as `sinfo -o %G` shows it"));
    }
    if let Some(output) = spec.output.as_ref().filter(|_| !batch.plan.run_dirs.starts_with('/')) {
        let error = Diagnostic::error("`output` must be a whole path here").at(&output.span);
        diagnostics
            .push(error.hint("name a folder on the cluster's shared disk from /, without ~, as in /scratch/NAME/runs"));
    }
    if let Some(image) = spec.steering.image.as_ref().filter(|_| !spec.steering.job) {
        let error = Diagnostic::error("on Slurm, the job that steers runs in no image").at(&image.key);
        diagnostics.push(error.hint("set `steer.job = true`, and install `sweep` on the cluster"));
    }
    if let Some(time) = &spec.slurm.time {
        check_time(batch, time.value, Some(&time.span), diagnostics);
    }
    check_gpu_options(spec, diagnostics);
    match &spec.slurm.container {
        Some(container) => check_container(batch, &container.span, diagnostics),
        None => check_without_container(spec, diagnostics),
    }
}

/// Runs are packed and pinned by `resources.gpu`. With another number, GPUs would idle or runs would lack theirs.
fn check_gpu_options(spec: &Spec, diagnostics: &mut Diagnostics) {
    // An item is `[TYPE:]NUMBER`, or in `gres` that after `gpu`, where the number may be left out for 1.
    let number = |item: &str| item.rsplit(':').next().and_then(|last| last.parse::<u64>().ok()).unwrap_or(1);
    for (name, value) in spec.slurm.options() {
        let items = value.unwrap_or_default().split(',');
        let asked: u64 = match name {
            "gpus" | "gpus-per-node" | "gpus-per-task" => items.map(number).sum(),
            "gres" => items.filter(|item| item.split(':').next() == Some("gpu")).map(number).sum(),
            _ => continue,
        };
        let planned = |own: &Resources| u64::from(own.gpu) * if name == "gpus" { u64::from(own.nodes) } else { 1 };
        let mut plans = spec.overrides().iter().map(|variant| planned(&variant.shape.resources));
        if let Some(planned) = plans.find(|planned| *planned != asked).filter(|_| asked > 0) {
            let asked = count(asked as usize, "GPU");
            diagnostics.push(
                Diagnostic::error(format!("`{name}` asks for {asked}, but the runs are planned for {planned}"))
                    .at(spec.slurm.options.as_ref().and_then(|options| options.0.get(name)).map(|own| &own.span))
                    .hint("give the number for each node in `resources.gpu`, which needs no option"),
            );
        }
    }
}

/// `limit` is the one that the jobs will have, which may be their partition's default.
pub fn check_time(batch: &Batch, limit: TimeLimit, span: Option<&Span>, diagnostics: &mut Diagnostics) {
    let plan = &batch.plan;
    if let Some(warning) = warning_seconds(&plan.spec) {
        if u64::from(warning) >= limit.seconds() {
            let message = format!("runs are stopped {warning} seconds before the time limit of {limit}, so at once");
            diagnostics.push(Diagnostic::error(message).at(span).hint("raise `slurm.time`, or lower `grace`"));
        }
        return;
    }
    let shell = match batch.header.one_off {
        Some(OneOff::Shell { seconds }) => Some(u64::from(seconds)),
        _ => None,
    };
    let longest = plan.containers.iter().filter_map(|container| container.seconds).max();
    if longest
        .or(plan.spec.timeout.map(|timeout| timeout.0.into()))
        .or(shell)
        .is_some_and(|time| time > limit.seconds())
    {
        let warning = Diagnostic::warning(format!("the time limit of {limit} may end a container before its runs"));
        diagnostics
            .push(warning.at(span).hint("raise `slurm.time`, or set `output` so that they go on in the next job"));
    }
}

fn check_container(batch: &Batch, span: &Span, diagnostics: &mut Diagnostics) {
    let spec = &batch.plan.spec;
    if spec.lacks_an_image() {
        let error = Diagnostic::error("`slurm.container` needs an `image`").at(span);
        diagnostics.push(error.hint("name one in a registry, or give the whole path of one on the cluster"));
    }
    // `sweep cp` reads the folders on the login node, by the path that the runs know.
    let mount = spec.output.as_ref().and_then(|output| spec.mount_around(output));
    if mount.is_some_and(|mount| mount.read_only || mount.source != Volume::HostPath(mount.path.clone())) {
        let error = Diagnostic::error("`output` must be writable, and have the same path in the container as outside");
        let span = spec.output.as_ref().map(|output| &output.span);
        diagnostics.push(error.at(span).hint("give its path on the shared disk, which is mounted for you"));
    }
    let sources = spec.mounts.iter().filter_map(|mount| match &mount.source {
        Volume::HostPath(source) => Some([source, &mount.path]),
        Volume::Claim(_) => None,
    });
    if let Some(path) = sources.flatten().chain([&batch.plan.run_dirs]).find(|path| path.contains([',', ':', '\n'])) {
        let error = Diagnostic::error(format!("`{path}` cannot be mounted in a container")).at(span);
        diagnostics.push(error.hint("use a path without commas and colons"));
    }
}

fn check_without_container(spec: &Spec, diagnostics: &mut Diagnostics) {
    const REMEDY: &str = "set `slurm.container` to \"apptainer\" or \"pyxis\"";
    if let Some(build) = &spec.build {
        diagnostics.push(Diagnostic::error("nothing would run the image of [build]").at(&build.span).hint(REMEDY));
    } else if spec.variants.iter().any(|variant| variant.shape.image.is_some()) {
        let notice = Diagnostic::notice("runs use the node's own programs, and not `image`");
        diagnostics.push(notice.hint(format!("to run in it, {REMEDY}")));
    }
    if let Some(mount) = spec.mounts.iter().find(|mount| mount.source != Volume::HostPath(mount.path.clone())) {
        let error = Diagnostic::error(format!("without a container, nothing can be mounted at {}", mount.path));
        diagnostics.push(error.hint(format!("use the folder's own path, or {REMEDY}")));
    }
    if spec.code.source == CodeSource::Image && !spec.shares_the_project() {
        let notice = Diagnostic::notice("no code is sent, so runs start in your home folder on the cluster");
        diagnostics.push(notice.hint("code.from = \"snapshot\" sends this project along"));
    }
}
