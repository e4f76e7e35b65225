//! Finds the settings that Vertex AI cannot honour.

use std::path::Path;

use itertools::Itertools;

use super::names;
use super::settings::{DEFAULT_TIMEOUT, MAX_LABELS, machine_of, needed_seconds, user_labels};
use crate::model::error::{Diagnostic, Diagnostics, count};
use crate::planner::plan::Plan;
use crate::planner::spec::Spec;
use crate::planner::spec::vertex::LabelKey;

pub fn settings(plan: &Plan, diagnostics: &mut Diagnostics) {
    let spec = &plan.spec;
    machines(plan, diagnostics);
    labels(spec, diagnostics);
    folders(spec, diagnostics);
    timeouts(plan, diagnostics);
    if let Some(limit) = spec.max_parallel.as_ref().filter(|limit| limit.value < plan.containers.len()) {
        let error = Diagnostic::error(
            "Vertex AI starts as many jobs as the project's quota allows, whatever `max_parallel` says",
        );
        diagnostics.push(
            error.at(&limit.span).hint("set refill = true, so that this many jobs each take a queue of up to 400 runs"),
        );
    }
    let (container, identity) = (&spec.container, &spec.identity);
    let nodes = || spec.variants.iter().map(|variant| &variant.shape.resources);
    let has_ids = identity.uid.or(identity.gid).is_some() || !identity.groups.is_empty();
    let unused = [
        ("`resources.shm`", nodes().any(|node| node.shm.is_some())),
        ("`resources.cpu_limit`", nodes().any(|node| node.cpu_limit.is_some() && node.cpu_limit != node.cpu)),
        (
            "`resources.memory_limit`",
            nodes().any(|node| node.memory_limit.is_some() && node.memory_limit != node.memory),
        ),
        (
            "`resources.shrink` beside a `machine_type`",
            spec.vertex.machine_type.is_some() && nodes().any(|node| node.shrink),
        ),
        ("`container.pull`", container.pull.is_some()),
        ("`container.host_ipc`", container.host_ipc),
        ("`container.host_network`", container.host_network),
        ("`container.ports`", !container.ports.is_empty()),
        ("the ids in [identity]", has_ids && !container.keep_entrypoint),
    ];
    let unused = unused.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name).join(", ");
    if !unused.is_empty() {
        diagnostics.push(Diagnostic::notice(format!("the vertex target does not use {unused}")));
    }
}

fn machines(plan: &Plan, diagnostics: &mut Diagnostics) {
    let settings = &plan.spec.vertex;
    let mut seen = Vec::new();
    for container in &plan.containers {
        let wanted = plan.resources_of(container);
        if seen.contains(&wanted) {
            continue;
        }
        seen.push(wanted.clone());
        let Some(machine) = diagnostics.keep(machine_of(plan, container)) else { continue };
        let is_named =
            wanted.accelerator.is_some() || settings.accelerator.is_some() || settings.machine_type.is_some();
        if wanted.gpu > 0 && !is_named {
            let notice = Diagnostic::notice("no kind of GPU is named, so the jobs get T4s");
            diagnostics.push(notice.hint("set `resources.accelerator`, such as \"nvidia-l4\""));
        }
        if !machine.is_known() && (wanted.cpu.is_some() || wanted.memory.is_some()) {
            let warning =
                Diagnostic::warning(format!("sweep cannot tell whether {machine} holds all that [resources] asks for"));
            let span = settings.machine_type.as_ref().map(|given| &given.span);
            diagnostics.push(warning.at(span).hint("the runs get the whole machine and no more, so look up its size"));
        }
        if machine.gpu_count() > plan.shape_of(container).resources.gpu {
            let gpus = count(wanted.gpu as usize, "GPU");
            diagnostics.push(Diagnostic::warning(format!("a job that asks for {gpus} gets, and pays for, {machine}")));
        }
    }
}

fn labels(spec: &Spec, diagnostics: &mut Diagnostics) {
    for (key, value) in spec.vertex.labels.iter().flat_map(|labels| &labels.0) {
        let name = diagnostics.keep(LabelKey::new(key).map_err(|error| error.at(&value.key)));
        if name.is_some_and(|name| names::OWN_LABELS.contains(&name.0.as_str())) {
            let error = Diagnostic::error(format!("sweep sets `{key}` itself, to find the launch again"));
            diagnostics.push(error.at(&value.key).hint("choose another name"));
        }
    }
    let sent = user_labels(spec);
    let left_out =
        spec.labels.keys().filter(|key| !sent.contains_key(key.as_str())).map(|key| format!("`{key}`")).join(", ");
    if !left_out.is_empty() {
        let warning = Diagnostic::warning(format!("of [labels], the jobs cannot have {left_out}"));
        diagnostics.push(
            warning
                .hint("Google Cloud takes only lower-case letters, digits, - and _; [vertex.labels] is for it alone"),
        );
    }
    let room = MAX_LABELS - names::OWN_LABELS.len();
    if sent.len() > room {
        let error =
            Diagnostic::error(format!("a job has room for {room} of your labels, and there are {}", sent.len()));
        diagnostics.push(error.hint("remove some"));
    }
}

fn folders(spec: &Spec, diagnostics: &mut Diagnostics) {
    let shares = spec.vertex.nfs.as_ref();
    if let Some(shares) = shares.filter(|shares| !shares.0.is_empty() && spec.vertex.network.is_none()) {
        let error = Diagnostic::error("a job reaches an NFS server only through a peered network").at(&shares.key);
        diagnostics.push(error.hint("set `vertex.network`"));
    }
    for (key, folder) in [("output", &spec.output), ("identity.folder", &spec.identity.folder)] {
        let Some(folder) = folder else { continue };
        let path = Path::new(&folder.value);
        let in_bucket = path.strip_prefix("/gcs").is_ok_and(|rest| rest.file_name().is_some());
        let on_share = shares
            .iter()
            .flat_map(|shares| &shares.0)
            .any(|share| path.starts_with(format!("/mnt/nfs/{}", share.name)));
        if !(in_bucket || on_share) || folder.split('/').contains(&"..") {
            let remedy = match folder.strip_prefix("gs://") {
                Some(rest) => format!("buckets are folders there: write \"/gcs/{rest}\""),
                None => "give a path beneath /gcs/BUCKET, or beneath /mnt/nfs/NAME for one of `vertex.nfs`".to_owned(),
            };
            let error =
                Diagnostic::error(format!("`{key}` lies on no volume of Vertex AI, so it would vanish with its job"));
            diagnostics.push(error.at(&folder.span).hint(remedy));
        }
    }
}

fn timeouts(Plan { spec, containers, .. }: &Plan, diagnostics: &mut Diagnostics) {
    let Some(limit) = &spec.vertex.timeout else { return };
    let remedy = format!("leave it out for {} days, or as much more as `timeout` needs", DEFAULT_TIMEOUT / 86_400);
    if limit.0 == 0 {
        diagnostics
            .push(Diagnostic::error("a `timeout` of zero would stop every job at once").at(&limit.span).hint(remedy));
    } else if containers
        .iter()
        .filter_map(|container| needed_seconds(spec, container))
        .any(|needed| needed > limit.0.into())
    {
        let warning =
            Diagnostic::warning("a job may be stopped before its runs have had their `timeout` and `retries`");
        diagnostics.push(warning.at(&limit.span).hint(remedy));
    }
}
