//! Reads run folders in a container of its own, since only a container sees a volume, or may read what root wrote.

use std::path::Path;

use itertools::Itertools;

use super::engine::ContainerEngine;
use super::options::{self, SCRATCH};
use super::runtime::DockerRuntime;
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::planner::spec::{Spec, Volume};
use crate::targets::environment::Interrupt;
use crate::targets::folders::{Folders, Place, Shell};
use crate::targets::host::container_engine::find_container_engine;
use crate::targets::host::folder::BatchFolder;
use crate::targets::piped_shell::PipedShell;
use crate::targets::submission::new_call_id;

/// Those of `docker.options` that decide which image starts, which files it sees, and who reads them.
const OPTIONS_FOR_READING: [&str; 9] = [
    "-v",
    "--volume",
    "--volumes-from",
    "--mount",
    "--user",
    "--userns",
    "--group-add",
    "--security-opt",
    "--platform",
];

struct ReadingContainer<'a> {
    shell: PipedShell<'a>,
    engine: ContainerEngine,
    name: String,
}

impl Folders for DockerRuntime {
    fn open_shell<'a>(
        &'a self,
        place: &Place<'_>,
        interrupt: &'a dyn Interrupt,
        _: &dyn Fn(Diagnostic),
    ) -> Result<Box<dyn Shell + 'a>> {
        let first_batch = place.launch.map(|launch| BatchFolder::new(&self.launches.join(&launch.id), 0));
        let engine = match &first_batch {
            Some(first_batch) => ContainerEngine::of(first_batch)?,
            None => {
                let in_file = place.spec.docker.engine.as_ref().map(|engine| engine.0.as_str());
                ContainerEngine::named(find_container_engine(self.named.as_deref().or(in_file))?)
            }
        };
        let volume = match (&place.spec.output, first_batch) {
            (Some(_), _) => mount_of_output(&engine, place)?,
            (None, Some(first_batch)) => Some(options::own_mount(&first_batch.scratch(), SCRATCH, "ro")),
            (None, None) => None,
        };
        let name = format!("sweep-reader-{}", new_call_id());
        let mut run = engine.command();
        // The shell ends with its input, so the container goes even if this process is killed. A log would be a second
        // copy of all that is read.
        run.args(["run", "--rm", "--interactive", "--log-driver=none", "--network=none", "--entrypoint=/bin/sh"]);
        run.arg(format!("--name={name}")).args(place.spec.container.never_pulls().then_some("--pull=never"));
        run.args(options::user(&place.spec.identity)).args(volume).args(options_for_reading(place.spec));
        let shell = PipedShell::start(run.args(["--", place.image()?]), interrupt)?;
        Ok(Box::new(ReadingContainer { shell, engine, name }))
    }
}

fn mount_of_output(engine: &ContainerEngine, place: &Place<'_>) -> Result<Option<String>, Diagnostic> {
    let Some(mount) = place.spec.mount_around(place.run_dirs) else { return Ok(None) };
    let (kind, source, is_there) = match &mount.source {
        Volume::Claim(name) => ("volume", name, engine.ask(&["volume", "inspect", name]).map(drop)),
        Volume::HostPath(path) => ("bind", path, Path::new(path).metadata().map(drop).map_err(|why| why.to_string())),
    };
    // The engine would make an empty volume.
    is_there.map_err(|why| {
        Diagnostic::error(format!("cannot mount `{source}`, which has `output`: {why}")).kind(ErrorKind::NotFound)
    })?;
    Ok(Some(options::mount(kind, source, &mount.path, true)))
}

/// An option's value may follow `=`, or be the next word.
fn options_for_reading(spec: &Spec) -> Vec<&str> {
    let words = spec.docker.options.iter().flat_map(|options| &options.0).map(|word| word.0.as_str()).collect_vec();
    let with_values = words.chunk_by(|_, next| !next.starts_with('-'));
    let is_for_reading = |option: &&[&str]| OPTIONS_FOR_READING.contains(&option[0].split('=').next().unwrap_or(""));
    with_values.filter(is_for_reading).flatten().copied().collect()
}

impl Shell for ReadingContainer<'_> {
    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.shell.send(bytes)
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.shell.receive(buffer)
    }
}

impl Drop for ReadingContainer<'_> {
    fn drop(&mut self) {
        // Podman's `rm` would first wait ten seconds for a shell that ignores SIGTERM.
        _ = self.engine.ask(&["kill", &self.name]);
        _ = self.engine.ask(&["rm", "--force", "--volumes", &self.name]);
    }
}
