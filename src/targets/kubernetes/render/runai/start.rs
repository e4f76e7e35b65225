//! Starts the runner in a workload, whose command is one string with rules of quoting that are not documented.
//!
//! So the command is fixed and plain, and all else travels packed in variables.

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;

use super::rules::{INPUT, WORK};
use crate::model::run::record::FAILURE_CODES;
use crate::model::value::text::write_shell_word;
use crate::planner::plan::Batch;
use crate::targets::compress::gzip;
use crate::targets::runner::{Script, needs_job_uid, runner};

/// One variable may hold 131,071 bytes.
const PIECE: usize = 100_000;

pub struct StartCommand {
    /// The arguments of `/bin/sh`.
    pub arguments: String,
    pub variables: Vec<(String, String)>,
}

/// `exports` are the container's variables that the workload cannot carry itself.
pub fn pack(batch: &Batch, input: &str, exports: &[(&str, &str)]) -> StartCommand {
    let mut script = String::new();
    if batch.plan.spec.interactive {
        // Run:ai starts an interactive container again when it ends. Its runs are not repeated, but reported again.
        let code = FAILURE_CODES.end();
        _ = writeln!(script, "[ ! -e {WORK}/records ] || {{ tee /dev/termination-log <{WORK}/records; exit {code}; }}");
    }
    _ = writeln!(script, "mkdir -p {INPUT} || exit 2");
    if needs_job_uid(&batch.header) {
        script.push_str("sweep_job=$(date +%s)\n");
    }
    let mut plan = String::new();
    if !exports.is_empty() {
        Script::write_exports(exports, &mut plan);
        plan.push('\n');
    }
    script.push_str("set -- ");
    write_shell_word(&mut script, &(plan + input));
    _ = writeln!(script, "\n{}", runner());

    let packed = BASE64_STANDARD.encode(gzip(script.as_bytes()));
    let piece = |(number, start): (usize, usize)| {
        (format!("sweep_start_{number}"), packed[start..packed.len().min(start + PIECE)].to_owned())
    };
    let variables = (0..packed.len()).step_by(PIECE).enumerate().map(piece).collect_vec();
    let names = variables.iter().map(|(name, _)| name).join(" ");
    let pieces: String = variables.iter().map(|(name, _)| format!("${name}")).collect();
    let unpack = format!("echo {pieces} | base64 -d | gzip -dc >{WORK}-start");
    StartCommand { arguments: format!("-c '{unpack} && unset {names} && exec /bin/sh {WORK}-start'"), variables }
}
