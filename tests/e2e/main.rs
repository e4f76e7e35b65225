//! `sweep` against a real cluster, on which pods really run. `tests/end-to-end` starts one and runs these.

mod abuse;
mod abuse_of_queues;
mod abuse_of_steering;
mod api;
mod cancelling;
mod cluster;
mod code;
mod conformance;
mod connecting;
mod controllers;
mod converging;
mod copying;
mod credentials;
mod disks;
mod docker;
mod doctor;
mod following;
mod gates;
mod handing_over;
mod jobset;
mod kueue;
mod large;
mod lost;
mod main_job;
mod outcomes;
mod queues;
mod relay;
mod restarts;
mod results;
mod runai;
mod shell;
mod slurm;
mod steered;
mod steerers;
mod steering_job;
mod stuck;
mod submitting;
#[path = "../support/mod.rs"]
mod support;
mod vertex;

use support::{engine, git, http, pty, scripted};
