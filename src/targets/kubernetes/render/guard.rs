//! What a user's template and patch may not have changed in a Job.

use super::tree;
use crate::model::error::Diagnostic;
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::plan::Batch;

/// Returns the name of the container that starts the runner. A Job that completes without having run it exactly once
/// would be reported as a success, so such a Job is refused.
pub fn check(batch: &Batch, job: &Table, variables: &Table) -> Result<String, Diagnostic> {
    let (expected_job, expected_container) =
        (&tree::table_at(variables, "job"), &tree::table_at(variables, "container"));
    let at = |path: &str| job.at(&KeyPath::parse(path)).filter(|value| **value != Value::Null);
    let settings = &batch.plan.spec.kubernetes;
    let refuse = |message: &str, remedy: &str| {
        let spans = settings
            .template
            .iter()
            .map(|template| &template.span)
            .chain(settings.patch.iter().map(|patch| &patch.key));
        spans.fold(Diagnostic::error(format!("the rendered Job {message}")), Diagnostic::at).hint(remedy)
    };
    if (at("apiVersion").and_then(Value::as_str), at("kind").and_then(Value::as_str)) != (Some("batch/v1"), Some("Job"))
    {
        return Err(refuse("is not a batch/v1 Job", "start the template with {% extends \"job.yaml.j2\" %}"));
    }
    let containers = match at("spec.template.spec.containers") {
        Some(Value::List(containers)) => containers.iter().filter_map(Value::as_table).collect(),
        _ => Vec::new(),
    };
    let starts_runner =
        |container: &&&Table| ["command", "args"].iter().all(|key| container.get(key) == expected_container.get(key));
    let runners: Vec<_> =
        containers.iter().filter(starts_runner).filter_map(|container| container.get("name")?.as_str()).collect();
    let [runner] = runners[..] else {
        let remedy = "give one named container `command: {{ container.command }}` and `args: {{ container.args }}`, and patch neither";
        return Err(refuse("does not start the runs", remedy));
    };
    if containers.iter().any(|container| container.get("image").is_none()) {
        let remedy = format!("a patch changes the runs' container by its name, \"{runner}\"");
        return Err(refuse("has a container without an image", &remedy));
    }
    let counts_differ = ["completions", "parallelism"]
        .iter()
        .any(|key| Some(at(&format!("spec.{key}")).unwrap_or(&Value::Int(1))) != expected_job.get(key));
    let is_indexed = at("spec.completionMode").and_then(Value::as_str) == Some("Indexed");
    if counts_differ
        || at("spec.successPolicy").is_some()
        || (expected_job.get("indexed") == Some(&Value::Bool(true)) && !is_indexed)
    {
        let remedy = "leave completions, parallelism, completionMode and successPolicy as the built-in `job_spec` block has them";
        return Err(refuse("would not run each container once", remedy));
    }
    if at("spec.template.spec.restartPolicy").and_then(Value::as_str) != Some("Never") {
        return Err(refuse(
            "would restart finished runs",
            "give the pod `restartPolicy: Never`; `retries` repeats only the runs that failed",
        ));
    }
    let own = containers.iter().find(|container| container.get("name").and_then(Value::as_str) == Some(runner));
    let missing = own.and_then(|own| first_missing(batch, own, expected_container, is_indexed));
    let mut asked_for = tree::table_at(variables, "kubernetes");
    // A template may know better than sweep which taints its cluster's GPU nodes have.
    if settings.tolerations.is_none() {
        asked_for.insert("tolerations", Value::Null);
    }
    if let Some(missing) = missing.or_else(|| first_dropped_setting(job, &asked_for)) {
        let remedy = "keep what the built-in template has there, as a block that starts with {{ super() }} does, or take it out of the sweep file";
        return Err(refuse(&format!("lacks {missing}"), remedy));
    }
    if at("metadata.namespace").is_some() {
        return Err(refuse("names a namespace of its own", "set `kubernetes.namespace` instead"));
    }
    Ok(runner.to_owned())
}

/// Returns the first variable, volume or resource that the sweep file asks for and the container lacks. Without it,
/// runs would quietly do something else.
fn first_missing(batch: &Batch, container: &Table, expected: &Table, is_indexed: bool) -> Option<String> {
    let has = |list: &str, field: &str, wanted: &str| fields(container, list, field).any(|found| found == wanted);
    let mut variables = fields(expected, "env", "name");
    let needs_input = is_indexed || batch.header.snapshot.is_some() || batch.header.linger > 0;
    let input = needs_input.then_some(super::folders::INPUT);
    let pieces = super::pieces::of(&batch.header);
    let own = input.into_iter().chain(pieces.iter().map(|piece| piece.folder.as_str()));
    let mut paths = batch.plan.spec.mounts.iter().map(|mount| mount.path.as_str()).chain(own);
    let wanted = tree::table_at(expected, "resources.requests");
    let bounds = ["resources.limits", "resources.requests"].map(|bound| tree::table_at(container, bound));
    let resource = wanted.keys().find(|name| bounds.iter().all(|bound| bound.get(name).is_none()));
    let variable = variables.find(|name| !has("env", "name", name)).map(|name| format!("the variable {name}"));
    let volume = paths.find(|path| !has("volumeMounts", "mountPath", path)).map(|path| format!("the volume at {path}"));
    variable.or(volume).or(resource.map(|name| format!("the resource {name}")))
}

/// Returns the first field of the Job that is missing although `[kubernetes]` gives it a value.
fn first_dropped_setting(job: &Table, settings: &Table) -> Option<String> {
    let paths = [
        ("service_account", "spec.template.spec.serviceAccountName"),
        ("priority", "spec.template.spec.priorityClassName"),
        ("scheduler", "spec.template.spec.schedulerName"),
        ("node_selector", "spec.template.spec.nodeSelector"),
        ("tolerations", "spec.template.spec.tolerations"),
        ("image_pull_secrets", "spec.template.spec.imagePullSecrets"),
        ("security_context", "spec.template.spec.securityContext"),
        ("host_ipc", "spec.template.spec.hostIPC"),
        ("host_network", "spec.template.spec.hostNetwork"),
        ("ttl", "spec.ttlSecondsAfterFinished"),
    ];
    let is_given = |value: Option<&Value>| match value {
        None | Some(Value::Null | Value::Bool(false)) => false,
        Some(Value::List(items)) => !items.is_empty(),
        Some(Value::Table(table)) => !table.is_empty(),
        Some(_) => true,
    };
    let dropped =
        paths.into_iter().find(|(key, path)| is_given(settings.get(key)) && !is_given(job.at(&KeyPath::parse(path))));
    dropped.map(|(_, path)| path.to_owned())
}

/// Returns one text field of each item of a list.
fn fields<'a>(table: &'a Table, list: &str, field: &'a str) -> impl Iterator<Item = &'a str> {
    let items = match table.get(list) {
        Some(Value::List(items)) => &items[..],
        _ => &[],
    };
    items.iter().filter_map(move |item| item.as_table()?.get(field)?.as_str())
}
