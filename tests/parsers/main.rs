//! Awkward values go through `sweep apply` and the runner into real Python parsers, and must come back unchanged.
//!
//! `SWEEP_TEST_PYTHON` names an interpreter that has the packages of `requirements.txt`.

#[path = "../support/mod.rs"]
mod support;

mod base_files;
mod declared;
mod hydra;
mod options;
mod tables;
mod trial;
mod typed;
mod values;
