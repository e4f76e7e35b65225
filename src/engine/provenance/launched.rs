//! A launch's sweep file, as its recipes tell it.

use std::path::PathBuf;

use crate::engine::disk::Disk;
use crate::engine::find::PartialAddress;
use crate::engine::instance::Engine;
use crate::engine::results::{Site, look_or_remember};
use crate::engine::sweep::recall;
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result};
use crate::model::run::{BatchHeader, BatchKind, Header, LaunchStatus};
use crate::model::value::Table;
use crate::planner::load::{Loaded, Parent};
use crate::planner::recorded::{Change, changes, settings_of, write_sweep_file};

pub struct Launched<'e> {
    pub site: Site<'e>,
    pub status: LaunchStatus,
    pub is_deleted: bool,
}

pub struct SweepFile {
    pub text: String,
    pub settings: Table,
    /// How many runs the file lists, and how many of those the launch has. A search's draws are among neither.
    pub listed_runs: Option<(usize, usize)>,
    /// The runs that `[after]` had found.
    pub parents: Vec<Parent>,
    pub later_batches: Vec<LaterBatch>,
}

pub struct LaterBatch {
    pub header: BatchHeader,
    /// What its `--set` has changed. It is `None` if its recipe is gone.
    pub changes: Option<Vec<Change>>,
}

pub(super) fn load_recipe(recipe: &str) -> Result<Loaded> {
    Loaded::from_recipe(&Disk, recipe, &[], &mut Diagnostics::default())
}

impl<'e> Launched<'e> {
    pub fn find(engine: &'e Engine, typed: &str, wanted: &PartialAddress) -> Result<Self> {
        let (site, status) = look_or_remember(engine, typed, wanted)?;
        let entry = engine.read_ledger(|ledger| ledger.entry(&site.destination, &status.header));
        Ok(Self { site, status, is_deleted: entry.is_some_and(|entry| entry.deleted) })
    }

    pub fn header(&self) -> &Header {
        &self.status.header
    }

    /// Returns the recipe of the first batch, or of a later one with a warning.
    pub(super) fn first_recipe(&self) -> Result<String> {
        let (header, id) = (self.header(), &self.header().id);
        if let Some(recipe) = self.site.recipe_of_batch(header, 0)? {
            return Ok(recipe);
        }
        let recipe = self.site.any_recipe(header)?.ok_or_else(|| {
            Diagnostic::error(format!("neither this machine nor what is left of `{id}` has its sweep file"))
                .kind(ErrorKind::NotFound)
                .hint(format!("the ledger of the machine where {} launched it has it", header.user))
        })?;
        if self.status.batches.iter().any(|batch| batch.kind == BatchKind::Retry) {
            let warning =
                format!("the first settings of `{id}` are gone, so these have what `retry --set` may have changed");
            self.site.engine.tell(Diagnostic::warning(warning));
        }
        Ok(recipe)
    }

    pub fn sweep_file(&self) -> Result<SweepFile> {
        let recipe = self.first_recipe()?;
        let loaded = load_recipe(&recipe)?;
        let text = self.site.engine.telling(|diagnostics| Ok(write_sweep_file(&loaded, &Disk, diagnostics)))?;
        let listed_runs = recall(&recipe, self.header(), &self.site.connection.address, &[]).ok().map(|(_, listed)| {
            let members = self.status.runs.iter().map(|run| run.member);
            (listed.len(), members.filter(|own| listed.get(own.index).is_some_and(|run| run.id == own.id)).count())
        });
        let parents = loaded.parents.clone().map(|parents| parents.runs).unwrap_or_default();
        Ok(SweepFile {
            text,
            settings: settings_of(&loaded),
            listed_runs,
            parents,
            later_batches: self.later_batches(loaded)?,
        })
    }

    fn later_batches(&self, mut before: Loaded) -> Result<Vec<LaterBatch>> {
        let mut batches = Vec::new();
        for &header in self.status.batches.iter().filter(|batch| batch.number > 0) {
            // An addition copies the settings before it.
            if header.kind != BatchKind::Retry {
                batches.push(LaterBatch { header, changes: Some(Vec::new()) });
                continue;
            }
            let recipe = self.site.recipe_of_batch(self.header(), header.number)?;
            let loaded = recipe.map(|recipe| load_recipe(&recipe)).transpose()?;
            batches.push(LaterBatch { header, changes: loaded.as_ref().map(|loaded| changes(&before, loaded)) });
            before = loaded.unwrap_or(before);
        }
        Ok(batches)
    }

    /// Returns the folders in which the launch's project may be on this machine.
    pub(super) fn project_folders(&self) -> Vec<PathBuf> {
        let owner = self.header().owner.iter().map(PathBuf::from).filter(|owner| owner.is_absolute());
        self.header().project.iter().cloned().chain(owner).chain(std::env::current_dir()).collect()
    }
}
