//! Validates a batch before any container is made: first from the sweep file alone, and then against this machine and
//! its engine.

use std::path::Path;

use itertools::Itertools;

use super::engine::{ADDRESSES, ContainerEngine};
use super::options::{self, INPUT, OWN, WORK};
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::planner::plan::Batch;
use crate::planner::spec::{Spec, Volume};
use crate::targets::host::host_batch::HostBatch;

pub fn no_image(batch: &Batch, level: fn(&'static str) -> Diagnostic) -> Option<Diagnostic> {
    batch.plan.spec.lacks_an_image().then(|| {
        level("the docker target needs an `image`")
            .hint("add image = \"python:3.13-slim\" above the first [table] header, or use `--target local`")
    })
}

pub fn validate_offline(batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
    let spec = &batch.plan.spec;
    no_image(batch, Diagnostic::warning).into_iter().for_each(|warning| diagnostics.push(warning));
    if spec.variants.iter().any(|variant| variant.shape.resources.accelerator.is_some()) {
        diagnostics
            .push(Diagnostic::notice("the docker target takes any GPU of this machine, whatever `accelerator` says"));
    }
    if spec.identity.gid.is_some() && spec.identity.uid.is_none() {
        let error = Diagnostic::error("the docker target cannot set `identity.gid` without `identity.uid`");
        diagnostics.push(error.hint("add the `uid`, or list the group under `groups`"));
    }
    let steers_client = |name: &str| ["PATH", "HOME"].contains(&name) || ADDRESSES.contains(&name);
    for secret in spec.secrets.iter().filter(|secret| secret.is_from_this_machine() && steers_client(&secret.name)) {
        let error = Diagnostic::error(format!("a secret named {} would steer the engine itself", secret.name));
        diagnostics.push(error.at(&secret.span).hint("give it another name, and export it in `setup`"));
    }
    if let Some(file) =
        spec.docker.credentials.as_ref().filter(|file| !["/", "~/"].iter().any(|start| file.value.0.starts_with(start)))
    {
        let error = Diagnostic::error("`docker.credentials` must start with / or ~/").at(&file.span);
        diagnostics.push(error.hint("gcloud's file is \"~/.config/gcloud/application_default_credentials.json\""));
    }
    validate_folders(spec, diagnostics);
    diagnostics.check()
}

fn validate_folders(spec: &Spec, diagnostics: &mut Diagnostics) {
    let paths = || spec.mounts.iter().map(|mount| Path::new(&mount.path));
    let is_taken = |path: &&Path| {
        [WORK, INPUT, OWN, "/dev/shm"].iter().any(|own| path.starts_with(own)) || Path::new(WORK).starts_with(path)
    };
    if let Some(path) = paths().find(is_taken).or(paths().duplicates().next()) {
        let error = Diagnostic::error(format!("{} is in use already, so nothing can be mounted there", path.display()));
        diagnostics.push(
            error.hint(format!("choose another `path` under [[mounts]]; /tmp, {OWN}, {INPUT} and /dev/shm are taken")),
        );
    }
    spec.check_lasting_folders(spec.docker.options.is_some(), diagnostics);
}

/// Checks the files and folders that containers get from this machine. The sweep file may be a stranger's, so they are
/// listed before the user is asked to confirm.
pub fn check_files(host_batch: &HostBatch<'_>, diagnostics: &mut Diagnostics) {
    let spec = &host_batch.batch.plan.spec;
    if host_batch.batch_folder.0.to_str().is_none_or(|folder| folder.contains(':')) {
        let error = Diagnostic::error(format!("an engine cannot mount {}", host_batch.batch_folder.0.display()));
        diagnostics.push(error.hint("set SWEEP_STATE_DIR to a UTF-8 path without a colon"));
    }
    if let Some((file, written)) = options::credentials(spec).zip(spec.docker.credentials.as_ref()) {
        diagnostics.push(match file.is_file() {
            true => Diagnostic::notice(format!("the containers can read the credentials in {}", file.display())),
            false => Diagnostic::error(format!("there is no file {}", file.display()))
                .at(&written.span)
                .hint("`gcloud auth application-default login` makes gcloud's"),
        });
    }
    for mount in &spec.mounts {
        let Volume::HostPath(folder) = &mount.source else { continue };
        let access = if mount.read_only { "read" } else { "change" };
        diagnostics.push(match Path::new(folder).try_exists() {
            Ok(false) => Diagnostic::error(format!("there is no {folder} to mount at {}", mount.path))
                .hint("make it, or give this machine its own `mounts` in a profile"),
            _ => Diagnostic::notice(format!("the containers can {access} {folder}")),
        });
    }
}

/// Checks that the engine has the volumes and images that must be there already.
pub fn check_engine(engine: &ContainerEngine, spec: &Spec, diagnostics: &mut Diagnostics) {
    let program = &engine.program;
    for source in spec.mounts.iter().map(|mount| &mount.source).unique() {
        // The engine would make an empty volume, in which the runs find no data.
        if let Volume::Claim(name) = source
            && engine.ask(&["volume", "inspect", name]).is_err()
        {
            let error = Diagnostic::error(format!("{program} has no volume `{name}` to stand for that claim"));
            diagnostics
                .push(error.hint(format!("run `{program} volume create {name}`, or mount a `host_path` instead")));
        }
    }
    let must_be_there = spec.container.never_pulls() && spec.build.is_none();
    let images = spec.variants.iter().filter_map(|variant| variant.shape.image.as_deref()).unique();
    for image in images.filter(|image| must_be_there && engine.ask(&["image", "inspect", "--", image]).is_err()) {
        let error = Diagnostic::error(format!("{program} has no image {image}, and `container.pull` is \"never\""));
        diagnostics.push(error.hint(format!("build it, or run `{program} pull {image}`")));
    }
}
