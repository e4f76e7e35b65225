//! One set of scenarios, run against every target. Their sweep files are the same everywhere: only the user's config
//! says where they go.

mod files;
mod folders;
mod provenance;
mod scenarios;
mod sites;
mod stages;
mod steered;

use std::path::PathBuf;

use crate::support::Sandbox;

/// A place where one target really runs containers, for one test.
pub trait Site {
    /// Its `sweep` leads here, with a user's config that names the target and an image of busybox.
    fn sandbox(&self) -> &Sandbox;

    /// The names of all that launches have made, as the target itself tells them.
    fn belongings(&self) -> Vec<String>;

    /// Whether a running run can be stopped without its neighbours.
    fn cancels_single_runs(&self) -> bool {
        true
    }

    /// Whether a live container takes new runs.
    fn refills_slots(&self) -> bool {
        true
    }

    /// The settings that give a sweep an `output`, and where that lies on this machine, if the target can have one here.
    fn output(&self) -> Option<(String, PathBuf)> {
        // Run:ai's workloads mount no folder of a node.
        if self.sandbox().read("../home/.config/sweep/config.toml").contains("'workloads'") {
            return None;
        }
        let disk = disk_of(self.sandbox());
        Some((format!("output = '/disk/t'\nmounts = [{{ host_path = {disk:?}, path = '/disk' }}]"), disk.join("t")))
    }

    /// Whether any container has not ended.
    fn is_busy(&self) -> bool;
}

pub fn disk_of(sandbox: &Sandbox) -> PathBuf {
    sandbox.write("../disk/.keep", "").path("../disk").canonicalize().unwrap()
}

/// Makes a test of each scenario for each `name: site`, where the name's first word is the target.
macro_rules! conform {
    (@each $target:ident, $site:expr, [$($scenario:ident,)*]) => {
        mod $target {
            use super::*;

            $(#[test]
            #[ignore = "needs its target"]
            fn $scenario() {
                scenarios::$scenario(&$site, stringify!($target).split('_').next().unwrap());
            })*
        }
    };
    ($scenarios:tt $($target:ident: $site:expr,)*) => {
        $(conform!(@each $target, $site, $scenarios);)*
    };
}

conform! {
    [
        a_launch_from_its_dry_run_to_its_deletion,
        one_run_is_cancelled_and_then_all,
        a_run_that_is_out_of_time_fails_whatever_its_exit_code,
        one_command_runs_without_a_file,
        a_launch_shows_its_file_its_note_and_its_code,
        packed_runs_work_apart_and_their_files_give_metrics,
        a_queue_starts_each_run_as_its_share_comes_free,
        a_watcher_sees_live_metrics_and_adds_and_cancels_runs,
        run_folders_are_copied_while_runs_go_and_after_their_launch_is_deleted,
        a_colleague_gets_the_table_and_the_logs_from_output_alone,
    ]
    local: sites::Local::new(),
    docker_with_podman: crate::docker::Machine::new(crate::engine::Engine::podman()),
    docker_with_docker: crate::docker::Machine::new(crate::engine::Engine::docker()),
    kubernetes: sites::OnCluster::kubernetes(),
    jobset_with_outside_data: sites::OnCluster::jobset(),
    runai_with_jobs: sites::OnCluster::runai("jobs"),
    runai_with_workloads: sites::OnCluster::runai("workloads"),
    slurm: crate::slurm::Slurm::with_accounting(),
    vertex: sites::Vertex::new(),
}

/// These take long, so each target has them in only one of its forms.
mod when_steered {
    use super::*;

    conform! {
        [
            a_search_outlives_its_steerer_and_keeps_its_budget,
            failures_halt_a_sweep_and_cancel_and_delete_end_its_steering,
        ]
        local: sites::Local::new(),
        docker_with_podman: crate::docker::Machine::new(crate::engine::Engine::podman()),
        kubernetes: sites::OnCluster::kubernetes(),
        jobset_with_outside_data: sites::OnCluster::jobset(),
        runai_with_workloads: sites::OnCluster::runai("workloads"),
        slurm: crate::slurm::Slurm::new(),
        vertex: sites::Vertex::new(),
    }
}

mod in_stages {
    use super::*;

    conform! {
        [a_stage_starts_from_the_checkpoint_of_the_best_run,]
        local: sites::Local::new(),
        docker_with_podman: crate::docker::Machine::new(crate::engine::Engine::podman()),
        kubernetes: sites::OnCluster::kubernetes(),
        jobset_with_outside_data: sites::OnCluster::jobset(),
        runai_with_jobs: sites::OnCluster::runai("jobs"),
        vertex: sites::Vertex::new(),
        slurm: crate::slurm::Slurm::new(),
    }
}
