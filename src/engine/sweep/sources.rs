//! A sweep's code as it is on this machine, read with no network and without running anything of the project's.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::named_files;
use crate::engine::project::{self, BuildInputs, Cache, Repository, Snapshot};
use crate::model::error::{Diagnostic, Diagnostics, Result, grouped};
use crate::model::run::{Fetch, Header};
use crate::planner::spec::{CodeSource, Feature, Spec};
use crate::targets::definition::Capabilities;
use crate::targets::registry;

/// The port of a bazel-remote, where its Service cannot be asked.
const USUAL_CACHE_PORT: u16 = 8080;

#[derive(Default)]
pub struct Sources {
    /// The folder of the sweep file.
    pub folder: PathBuf,
    pub snapshot: Option<Snapshot>,
    checkout: Option<Fetch>,
    /// What stands for the code: the commit, or a hash of the snapshot's files.
    code: Option<String>,
    /// A hash of what the image is built from, if this launch builds it.
    pub build: Option<String>,
}

/// Returns the files that hold secrets, and the folders that runs and sweep itself write to.
/// If those counted as code, every finished run would be stale.
pub fn files_that_are_no_code(root: &Path, spec: &Spec, state_dir: &Path) -> Vec<PathBuf> {
    let written = spec.output.iter().map(|output| root.join(&output.value)).chain([state_dir.to_owned()]);
    written.chain(project::secret_files(spec)).collect()
}

impl Sources {
    pub fn read(spec: &Spec, file: &Path, root: &Path, state_dir: &Path, diagnostics: &mut Diagnostics) -> Self {
        let definition = registry::definition(spec.target);
        let (code, in_containers) = (&spec.code, definition.uses(Feature::Image));
        let (left_out, sweep_file) = (files_that_are_no_code(root, spec, state_dir), file.canonicalize().ok());
        let mut sources = Self { folder: project::folder_of(file), ..Self::default() };
        match (code.source, &code.workdir) {
            (CodeSource::Image, Some(workdir)) if in_containers => diagnostics.push(
                Diagnostic::notice("the code is the image's, so runs start where the image says").at(&workdir.key),
            ),
            _ => _ = diagnostics.keep(project::check_workdir(root, code)),
        }
        match code.source {
            CodeSource::Image => {}
            CodeSource::Git => {
                sources.code = spec.facts.git.as_ref().map(|git| git.commit.clone());
                if in_containers {
                    let source =
                        Repository::needed(root, code).and_then(|found| found.likely_source(code, diagnostics));
                    sources.checkout = diagnostics.keep(source);
                }
            }
            CodeSource::Snapshot => {
                let taken = Snapshot::take(root, code, &left_out, diagnostics);
                sources.snapshot = diagnostics.keep(taken);
                let inside = sweep_file.as_deref().and_then(|file| file.strip_prefix(root).ok());
                sources.code = sources.snapshot.as_ref().map(|snapshot| snapshot.fingerprint(inside));
            }
        }
        if in_containers && code.source != CodeSource::Image {
            named_files::check(spec, root, sources.snapshot.as_ref(), diagnostics);
        }
        if let Some(build) = spec.build.as_ref().filter(|_| definition.uses(Feature::Table("build")))
            && let Some(inputs) = diagnostics.keep(BuildInputs::find(root, build))
        {
            inputs.refuse_secrets(project::secret_files(spec), diagnostics);
            sources.build = Some(inputs.fingerprint(&left_out.into_iter().chain(sweep_file).collect_vec()));
        }
        sources
    }

    /// Returns as much as a launch's header tells.
    pub fn recall(header: &Header) -> Self {
        Self { code: header.code.clone(), ..Self::default() }
    }

    /// Returns the version of the code. When it changes, finished runs are stale.
    pub fn version(&self) -> Option<String> {
        Some(self.code.iter().chain(&self.build).join("+")).filter(|version| !version.is_empty())
    }

    /// Returns how containers get the code: by themselves, or as an archive that travels with the launch.
    pub fn route(
        &self,
        spec: &Spec,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Option<Fetch>, Option<&project::Archive>), Diagnostic> {
        let definition = registry::definition(spec.target);
        let Capabilities { snapshot_room, has_services, .. } = definition.capabilities;
        let Some(snapshot) = self.snapshot.as_ref().filter(|_| definition.uses(Feature::Image)) else {
            return Ok((self.checkout.clone(), None));
        };
        let (archive, cache) = (snapshot.archive()?, &spec.code.cache);
        if archive.bytes.len() <= snapshot_room && cache.always != Some(true) {
            return Ok((None, Some(archive)));
        }
        let given = Cache::given_url(cache)?;
        let by_service = given.is_none();
        let url = match given {
            Some(url) => url,
            None if !has_services => return Err(self.needs_a_cache(Diagnostic::error, snapshot_room)),
            None => {
                let service = cache.service();
                if !cache.names_a_service() && cache.upload_url.is_none() && cache.always != Some(true) {
                    let (name, namespace) = (service.name, service.namespace);
                    let fallback = format!("without that, `apply` looks for the Service `{name}` in `{namespace}`");
                    diagnostics.push(self.needs_a_cache(Diagnostic::warning, snapshot_room).hint(fallback));
                }
                format!("http://{}.{}.svc:{USUAL_CACHE_PORT}", service.name, service.namespace)
            }
        };
        Ok((Some(Fetch::Cache { sha256: archive.sha256.clone(), urls: vec![url], by_service }), None))
    }

    fn needs_a_cache(&self, level: fn(String) -> Diagnostic, snapshot_room: usize) -> Diagnostic {
        let room = grouped(snapshot_room as u128);
        let said = level(format!("the snapshot needs a cache: compressed, up to {room} bytes travel with a launch"));
        let said = self.snapshot.iter().fold(said, |said, snapshot| snapshot.name_largest_files(said));
        said.hint("narrow `code.include`, or name a bazel-remote in `code.cache.url` or REMOTE_CACHE_ADDRESS")
    }
}
