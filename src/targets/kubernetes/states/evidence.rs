//! What is fetched beside Jobs and pods to tell the state of their runs.

use std::collections::HashMap;

use crate::model::run::record::Records;
use crate::targets::kubernetes::waiting::Clue;

/// What was fetched beside the objects, by the name of a pod or a Job.
#[derive(Default)]
pub struct Evidence {
    pub logs: HashMap<String, Records>,
    /// What commands have seen succeed, by the ConfigMap and the key that it is kept under.
    pub successes: HashMap<(String, String), Records>,
    pub clues: HashMap<String, Clue>,
}
