//! What the fake cluster holds, and what a test can do to it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use itertools::Itertools;

use super::container::Container;
use crate::model::run::LaunchStatus;
use crate::targets::target::StoredNote;

/// Its clones are the same cluster.
#[derive(Clone, Default)]
pub struct FakeCluster(Arc<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    /// Oldest first.
    pub containers: Vec<Container>,
    /// The steering notes, by their launch's id and time.
    pub notes: HashMap<(String, i64), StoredNote>,
    /// How often a note has been stored.
    pub swaps: usize,
    pub is_down: bool,
    pub next_fault: Option<Fault>,
    /// While this is set, watches show these containers and not the present ones.
    pub frozen_for_watches: Option<Vec<Container>>,
}

/// What goes wrong in one submission.
pub enum Fault {
    /// The target refuses, and nothing is left.
    Refuse,
    /// This many containers are made, and cannot be removed again.
    CutAfter(usize),
    /// This happens after the command's last look at the target, and before its containers are made.
    Race(Box<dyn FnOnce() + Send>),
}

impl FakeCluster {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn set_down(&self, is_down: bool) {
        self.state().is_down = is_down;
    }

    pub fn fail_next_submission(&self, fault: Fault) {
        self.state().next_fault = Some(fault);
    }

    /// Makes watches lag: until this is called with `false`, they show the cluster as it is now.
    pub fn freeze_watches(&self, is_frozen: bool) {
        let mut state = self.state();
        state.frozen_for_watches = is_frozen.then(|| state.containers.clone());
    }

    /// Returns the indices of the runs in each of the launch's containers, oldest first.
    pub fn containers(&self, launch_id: &str) -> Vec<Vec<usize>> {
        let state = self.state();
        let own = state.containers.iter().filter(|container| container.header.id == launch_id);
        own.map(|container| container.members.iter().map(|member| member.index).collect()).collect()
    }

    pub fn start(&self, launch_id: &str, run: usize) {
        self.in_latest_container(launch_id, run, |container| container.record(run, "running exit=-"));
    }

    pub fn print(&self, launch_id: &str, run: usize, text: &str) {
        self.in_latest_container(launch_id, run, |container| container.print(run, text));
    }

    pub fn exit(&self, launch_id: &str, run: usize, code: i32) {
        let event = format!("{} exit={code}", if code == 0 { "succeeded" } else { "failed" });
        self.in_latest_container(launch_id, run, |container| container.record(run, &event));
    }

    /// Removes the containers that hold this run, as a time to live or a colleague's `kubectl delete` would.
    pub fn expire(&self, launch_id: &str, run: usize) {
        self.state().containers.retain(|container| container.header.id != launch_id || !container.has_run(run));
    }

    fn in_latest_container(&self, launch_id: &str, run: usize, change: impl FnOnce(&mut Container)) {
        let mut state = self.state();
        let holds_run = |container: &&mut Container| container.header.id == launch_id && container.has_run(run);
        change(state.containers.iter_mut().rfind(holds_run).expect("the cluster has this run"));
    }
}

/// Returns the launches that these containers make up.
pub(super) fn launches(containers: &[Container]) -> Vec<LaunchStatus> {
    let launch = |id: &String| {
        let own = containers.iter().filter(|container| container.header.id == *id).collect_vec();
        let latest = own.iter().map(|container| &container.header).max_by_key(|header| header.batch.number)?;
        let batches = own.iter().map(|container| container.header.batch);
        let runs = own.iter().flat_map(|container| container.statuses()).collect();
        let active = own.iter().any(|container| !container.has_ended());
        Some(LaunchStatus { active, ..LaunchStatus::new(latest.clone(), batches, runs) })
    };
    containers.iter().map(|container| &container.header.id).unique().filter_map(launch).collect()
}
