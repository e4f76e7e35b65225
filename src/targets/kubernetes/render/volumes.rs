//! What a pod mounts: the runner's own folders, and the user's volumes.

use std::path::Path;

use itertools::Itertools;

use super::folders::{INPUT, WORK};
use super::tree::{flag, list, optional, present};
use super::{names, pieces};
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{Table, Value};
use crate::planner::expr::table;
use crate::planner::plan::Batch;
use crate::planner::spec::{Resources, Spec, Volume};

/// Returns the volumes, and their mounts. `files` has the name of a ConfigMap and a key in it, for each file that the
/// runner needs beside the code.
pub fn of_pod(batch: &Batch, resources: &Resources, files: &[(String, String)]) -> (Vec<Value>, Vec<Value>) {
    let header = &batch.header;
    let from_annotation = |(path, key): (&str, &str)| {
        let field = table([("fieldPath", format!("metadata.annotations['{key}']").into())]);
        table([("path", path.into()), ("fieldRef", field)])
    };
    let annotations = table([("items", list([("cancel", names::CANCEL), ("bell", names::BELL)].map(from_annotation)))]);
    let successes = (!header.output).then(|| names::done_config_map(header));
    let messages = [names::cancel_config_map(header)].into_iter().chain(successes);
    let messages =
        messages.map(|name| table([("configMap", table([("name", name.into()), ("optional", Value::Bool(true))]))]));
    let files = files.iter().map(|(name, key)| {
        let item = table([("key", key.as_str().into()), ("path", key.as_str().into())]);
        table([("configMap", table([("name", name.as_str().into()), ("items", list([item]))]))])
    });
    let sources = [table([("downwardAPI", annotations)])].into_iter().chain(messages).chain(files);
    let shm = present([("medium", "Memory".into()), ("sizeLimit", optional(resources.shm.or(resources.memory)))]);

    let mut volumes = vec![
        table([("name", "sweep".into()), ("emptyDir", Table::default().into())]),
        table([("name", "sweep-input".into()), ("projected", table([("sources", sources.collect())]))]),
    ];
    let mut mounts = vec![mount("sweep", WORK, false), mount("sweep-input", INPUT, true)];
    for piece in pieces::of(header) {
        let source = table([("name", piece.config_map.into())]);
        volumes.push(table([("name", piece.volume.as_str().into()), ("configMap", source)]));
        mounts.push(mount(&piece.volume, &piece.folder, true));
    }
    let spec = &batch.plan.spec;
    let shm = (!spec.container.host_ipc).then_some(("shm", "/dev/shm", shm));
    let home = spec.scratch_home().map(|home| ("home", home, Table::default()));
    for (name, path, settings) in shm.into_iter().chain(home) {
        volumes.push(table([("name", name.into()), ("emptyDir", settings.into())]));
        mounts.push(mount(name, path, false));
    }
    add_own(spec, &mut volumes, &mut mounts);
    (volumes, mounts)
}

fn mount(name: &str, path: &str, read_only: bool) -> Value {
    present([("name", name.into()), ("mountPath", path.into()), ("readOnly", flag(read_only))]).into()
}

/// Adds the sweep's `[[mounts]]`.
pub fn add_own(spec: &Spec, volumes: &mut Vec<Value>, mounts: &mut Vec<Value>) {
    // A pod that lists one claim as two volumes never starts.
    let own = &spec.mounts;
    for (number, source) in own.iter().map(|mount| &mount.source).unique().enumerate() {
        let name = format!("mount-{number}");
        let volume = match source {
            Volume::Claim(claim) => ("persistentVolumeClaim", table([("claimName", claim.as_str().into())])),
            Volume::HostPath(path) => ("hostPath", table([("path", path.as_str().into())])),
        };
        volumes.push(table([("name", name.as_str().into()), volume]));
        mounts.extend(
            own.iter().filter(|mount| mount.source == *source).map(|own| mount(&name, &own.path, own.read_only)),
        );
    }
}

/// Finds an `output` that would vanish with its container, and mounts that would hide one another.
pub fn check_folders(spec: &Spec, diagnostics: &mut Diagnostics) {
    let paths = || spec.mounts.iter().map(|mount| Path::new(&mount.path));
    if let Some(path) = paths().chain([WORK, INPUT, "/dev/shm"].map(Path::new)).duplicates().next() {
        let error = Diagnostic::error(format!("two volumes are mounted at {}", path.display()));
        diagnostics.push(
            error.hint(format!("choose another `path` under [[mounts]]; {WORK}, {INPUT} and /dev/shm are taken")),
        );
    }
    spec.check_lasting_folders(spec.kubernetes.patch.is_some() || spec.template.is_some(), diagnostics);
}
