//! Finds how far the sweep of a steered launch has come.

use std::collections::HashMap;

use super::gather::Gatherer;
use super::peek::Latest;
use super::site::Site;
use crate::analysis::steering::Progress;
use crate::engine::find::Launch;
use crate::engine::history::{Relatives, fetch_history};
use crate::engine::instance::Engine;
use crate::engine::sweep::{Sweep, recall};
use crate::model::error::Result;
use crate::model::run::{Header, LaunchStatus};

pub struct ProgressReader {
    sweep: Sweep,
    gatherer: Gatherer,
    /// The sweep's other launches as they were at first, and those that the target had.
    others: Vec<LaunchStatus>,
    present: Vec<Header>,
}

impl ProgressReader {
    /// Returns `None` if the launch is not steered, or if its recipe is gone.
    pub fn new(launch: &Launch<'_>, status: &LaunchStatus) -> Result<Option<Self>> {
        let header = &status.header;
        if header.steering.is_none() {
            return Ok(None);
        }
        let Some(recipe) = Site::of(launch, status).any_recipe(header)? else { return Ok(None) };
        let (sweep, _) = recall(&recipe, header, &launch.connection.address, &[])?;
        let owner = || header.owner.clone();
        let history = fetch_history(
            launch.engine,
            launch.target(),
            &launch.destination,
            Relatives::Sweep(&header.sweep, &owner),
            None,
        )?;
        // The status of an old launch does not count what later ones have found or spent.
        let others = history.others.into_iter().filter(|other| other.sequence() < status.sequence()).collect();
        Ok(Some(Self { sweep, gatherer: Gatherer::default(), others, present: history.present }))
    }

    /// `news` is what the running runs have last printed.
    pub fn read(
        &mut self,
        launch: &Launch<'_>,
        status: &LaunchStatus,
        news: &HashMap<usize, Latest>,
    ) -> Result<Progress> {
        let (site, mut study) =
            (Site { present: self.present.clone(), ..Site::of(launch, status) }, self.sweep.study()?);
        let launches = [&self.others[..], std::slice::from_ref(status)].concat();
        let mut known = self.gatherer.gather(&site, &study, &launches, Some(&status.header))?;
        for known in known.iter_mut().filter(|known| known.is_own() && !known.status.state.has_ended()) {
            if let Some(step) = news.get(&known.run.index).and_then(|latest| latest.step) {
                (known.series.axis, known.series.points) = (Some("step".to_owned()), vec![(step, f64::NAN)]);
            }
        }
        study.learn(known, &launches);
        Ok(Progress::of(&study, launch.engine.now_millis() / 1000))
    }
}

/// Returns how far a sweep file's `launches` had come when they were last seen. This asks only the ledger.
pub fn progress_as_last_seen(engine: &Engine, sweep: &Sweep, launches: &[LaunchStatus]) -> Result<Progress> {
    let mut study = sweep.study()?;
    let known = Gatherer::default().gather(&Site::offline(engine, &sweep.address), &study, launches, None)?;
    study.learn(known, launches);
    Ok(Progress::of(&study, engine.now_millis() / 1000))
}
