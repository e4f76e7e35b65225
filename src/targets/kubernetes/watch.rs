//! Watches a launch's workloads and pods, and sends its status whenever that may have changed.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::future::select_all;
use k8s_openapi::api::core::v1::Pod;
use tokio::sync::mpsc::Sender;
use tokio::time::sleep;

use super::client::Client;
use super::handover::Adopter;
use super::mirror::Mirror;
use super::observe::Observer;
use super::render::names;
use super::workload::Workload;
use super::{kinds, listing};
use crate::model::error::{Diagnostics, Result};
use crate::model::run::LaunchStatus;
use crate::targets::target::{Detail, Which};
use crate::targets::watch::Sighting;

const TICK: Duration = Duration::from_millis(100);
/// Clues are fetched, not watched, so they are asked for again this often.
const CLUE_INTERVAL: Duration = Duration::from_secs(5);

/// Goes on until no one listens, or until a failure that will not pass.
pub async fn watch(client: &Client, id: &str, detail: Detail, sender: &Sender<Sighting>) -> Result<()> {
    let selector = &kinds::within(client.target(), &names::selector(id));
    let kinds = listing::kinds_to_read(client).await.map_err(|failure| client.error(failure))?;
    let (workloads, pods) = (kinds.into_iter().map(Mirror::of_kind).collect::<Vec<_>>(), &Mirror::of_pods());
    let mut sightings = Sightings {
        client,
        id,
        selector,
        detail,
        workloads: &workloads,
        pods,
        observer: Observer::new(client),
        adopter: Adopter::default(),
        next_clues: Instant::now(),
        confirmed: HashSet::new(),
    };
    let send_all = async {
        loop {
            let began = Instant::now();
            let sighting = sightings.next().await;
            // A vast launch takes long to go through, and must leave time for the watches.
            let pause = TICK + 2 * began.elapsed().min(CLUE_INTERVAL);
            if let Some(sighting) = sighting {
                _ = sender.send(sighting).await;
            }
            sleep(pause).await;
        }
    };
    let follow_workloads = select_all(workloads.iter().map(|mirror| Box::pin(mirror.follow(client, selector))));
    tokio::select! {
        (failure, ..) = follow_workloads => Err(client.error(failure)),
        failure = pods.follow(client, selector) => Err(client.error(failure)),
        () = sender.closed() => Ok(()),
        never = send_all => never,
    }
}

/// Turns what the mirrors hold into the launch's status.
struct Sightings<'a> {
    client: &'a Client,
    id: &'a str,
    selector: &'a str,
    detail: Detail,
    workloads: &'a [Mirror<Workload>],
    pods: &'a Mirror<Pod>,
    observer: Observer<'a>,
    adopter: Adopter,
    next_clues: Instant,
    /// The runs, by batch and index, whose inferred ending has been held against a fresh list of pods.
    confirmed: HashSet<(u32, usize)>,
}

impl Sightings<'_> {
    /// Returns `None` if there is nothing new.
    async fn next(&mut self) -> Option<Sighting> {
        let outages = self.workloads.iter().map(|mirror| &mirror.outage).chain([&self.pods.outage]);
        if let Some(failure) = outages.filter_map(|outage| outage.borrow().clone()).next() {
            return Some(Err(self.client.error(failure)));
        }
        let changes = self.workloads.iter().map(|mirror| &mirror.changed).chain([&self.pods.changed]);
        let wants_clues = Instant::now() >= self.next_clues;
        if !wants_clues && !changes.clone().any(|changed| changed.get()) {
            return None;
        }
        let listed = self.workloads.iter().map(Mirror::snapshot).collect::<Option<Vec<_>>>()?;
        let pods = self.pods.snapshot()?;
        changes.for_each(|changed| changed.set(false));

        let pods = pods.iter().map(|pod| &**pod);
        let workloads = listing::complete(listed.concat(), pods.clone(), self.client.now_millis());
        let (which, diagnostics) = (Which::Launch(self.id), &mut Diagnostics::default());
        let described = match self.observer.describe(workloads.iter(), pods, which, diagnostics).await {
            Ok(described) => described,
            Err(error) => return Some(Err(error)),
        };
        if wants_clues {
            self.observer.look_for_clues(&described).await;
            self.next_clues = Instant::now() + CLUE_INTERVAL;
        }
        let launch = self.observer.statuses(&described, self.detail).await.pop();
        if wants_clues {
            self.adopter.adopt(self.client, &self.observer, &described).await;
        }
        self.is_confirmed(launch.as_ref()).await.then_some(Ok(launch))
    }

    /// The watches are not in step, so an ending that is only inferred may have a pod that knows better.
    /// The first time that one shows, the pods are listed anew, and the next sighting has what they say.
    async fn is_confirmed(&mut self, launch: Option<&LaunchStatus>) -> bool {
        let inferred =
            launch.iter().flat_map(|launch| &launch.runs).filter(|run| run.state.has_ended() && !run.recorded);
        let unconfirmed: Vec<_> =
            inferred.map(|run| (run.batch, run.member.index)).filter(|run| !self.confirmed.contains(run)).collect();
        if unconfirmed.is_empty() {
            return true;
        }
        if self.pods.catch_up(self.client, self.selector).await.is_ok() {
            self.confirmed.extend(unconfirmed);
            self.pods.changed.set(true);
        }
        false
    }
}
