//! Where the runs' folders are. Runs whose folders one shell can read are taken together.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::rc::Rc;

use indexmap::IndexMap;

use crate::analysis::results::Row;
use crate::engine::results::Whereabouts;
use crate::engine::sweep::recall;
use crate::model::error::Result;
use crate::model::run::{Header, LaunchStatus, RunId, State};
use crate::planner::plan::Plan;
use crate::planner::spec::Spec;
use crate::targets::folders::{Folders, Place};

pub struct Source<'a> {
    spec: Rc<Spec>,
    run_dirs: String,
    launch: Option<&'a Header>,
    container_id: Option<&'a str>,
    pub runs: Vec<SourceRun<'a>>,
}

pub struct SourceRun<'a> {
    /// Its position among the rows.
    pub position: usize,
    pub folder: PathBuf,
    /// The launch whose outcome of it counts, if one is known.
    pub launch: Option<&'a Header>,
}

impl Source<'_> {
    pub fn place(&self) -> Place<'_> {
        Place { spec: &self.spec, run_dirs: &self.run_dirs, launch: self.launch, container_id: self.container_id }
    }
}

/// A run whose folder is known to be gone is in none of them. `image` stands in for the sweep's own.
pub fn sources<'a>(
    whereabouts: &'a Whereabouts<'_>,
    folders: &dyn Folders,
    plan: &Plan,
    rows: &[Row],
    image: Option<&str>,
) -> Result<Vec<Source<'a>>> {
    // A launch id may have been used again, and then the later launch counts.
    let launched = whereabouts.launches.iter().flat_map(|launch| launch.runs.iter().map(move |run| (launch, run)));
    let launched: HashMap<(&str, RunId), _> =
        launched.map(|(launch, run)| ((&*launch.header.id, run.member.id), (launch, run))).collect();
    let (mut specs, mut sources) = (HashMap::new(), IndexMap::new());
    for (position, row) in rows.iter().enumerate() {
        let found = row.launch.as_deref().and_then(|id| launched.get(&(id, row.id)));
        let (launch, status) = found.copied().unzip();
        let header = launch.map(|launch| &launch.header);
        let key = header.map(|header| (&header.id, header.created));
        let spec = match specs.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(spec_of(whereabouts, launch, plan, image)?),
        };
        // A run that this machine knows nothing of may still have a folder in `output`.
        let run_dirs = header.and_then(|header| header.run_dirs.clone()).unwrap_or_else(|| plan.run_dirs.clone());
        let present = header.filter(|header| whereabouts.site.has(header));
        let container_id = status.and_then(|status| status.container_id.as_deref()).filter(|_| present.is_some());
        let (scratch_of, scratch_in) = match spec.output {
            Some(_) => (None, None),
            None if present.is_none() => continue,
            None if !folders.has_scratch_in_containers() => (key, None),
            None if launch.is_some_and(|launch| has_running_run(launch, container_id)) => (key, container_id),
            None => continue,
        };
        let volume = spec.mount_around(&run_dirs).map(|mount| (mount.source.clone(), mount.path.clone()));
        let folder = PathBuf::from(format!("{run_dirs}/{}", row.id));
        let new =
            Source { spec: spec.clone(), run_dirs: run_dirs.clone(), launch: present, container_id, runs: Vec::new() };
        let source = sources.entry((run_dirs, volume, scratch_of, scratch_in)).or_insert(new);
        if row.state == Some(State::Running) && present.is_some() {
            (source.launch, source.container_id) = (present, container_id);
        }
        source.runs.push(SourceRun { position, folder, launch: header });
    }
    Ok(sources.into_values().collect())
}

fn has_running_run(launch: &LaunchStatus, container_id: Option<&str>) -> bool {
    launch.runs.iter().any(|run| run.state == State::Running && run.container_id.as_deref() == container_id)
}

/// Returns the sweep as it was launched, since the file may have other mounts by now.
fn spec_of(
    Whereabouts { site, .. }: &Whereabouts<'_>,
    launch: Option<&LaunchStatus>,
    plan: &Plan,
    image: Option<&str>,
) -> Result<Rc<Spec>> {
    let header = launch.map(|launch| &launch.header);
    let recipe = header.map(|header| site.any_recipe(header)).transpose()?.flatten();
    let mut spec = match header.zip(recipe) {
        Some((header, recipe)) => {
            recall(&recipe, header, &site.connection.address, &[])?.0.settings.bind(&header.id)?
        }
        None => plan.spec.clone(),
    };
    for variant in spec.variants.iter_mut().filter(|_| image.is_some()) {
        variant.shape.image = image.map(str::to_owned);
    }
    Ok(Rc::new(spec))
}
