//! What a dry run shows of a docker batch: the engine's command lines.

use std::path::Path;

use itertools::Itertools;
use serde_json::json;

use super::engine::ContainerEngine;
use super::{check, options};
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::value::text::shell_words;
use crate::planner::plan::Batch;
use crate::planner::spec::Spec;
use crate::targets::host::host_batch::HostBatch;
use crate::targets::host::renderer::Preview;
use crate::targets::render::{Format, Sink};
use crate::targets::runner::Script;

pub struct EngineCommands(pub ContainerEngine);

impl Preview for EngineCommands {
    fn run_dirs(&self, spec: &Spec, _: &Path, _: &Path) -> String {
        spec.run_dirs_or(options::SCRATCH)
    }

    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        check::validate_offline(batch, diagnostics)
    }

    fn write_items(&self, host_batch: &HostBatch<'_>, format: Format, item: &mut Sink<'_>) -> Result<()> {
        check::no_image(host_batch.batch, Diagnostic::error).map_or(Ok(()), Err)?;
        let (plan, engine, mut script) = (&host_batch.batch.plan, &self.0, Script::new(host_batch.batch));
        for (index, container) in plan.containers.iter().enumerate() {
            let gpus = if host_batch.has_gpus { plan.devices_used(container) } else { 0 };
            let devices = (0..gpus).map(|device| device.to_string()).collect_vec();
            let create = options::create(engine, &devices, options::options(engine, host_batch, container));
            let start = ["start".to_owned(), "--attach".to_owned(), options::name(&host_batch.batch.header, index)];
            let commands = [create, start.into()].map(|args| [vec![engine.program.clone()], args].concat());
            let runs = container.runs.iter().map(|&run| Ok((plan.name_of(&plan.runs[run]), script.argv(run)?)));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            item(&match format {
                Format::Json => {
                    let runs = runs.iter().map(|(name, argv)| json!({ "name": name, "argv": argv })).collect_vec();
                    json!({ "container": index, "commands": commands, "runs": runs }).to_string()
                }
                Format::Text => {
                    let line = |words: &[String]| shell_words(words.iter().map(String::as_str));
                    let runs =
                        runs.iter().map(|(name, argv)| format!("# {name}: {}", line(argv)).replace('\n', "\n# "));
                    runs.chain(commands.iter().map(|command| line(command))).map(|line| line + "\n").collect()
                }
            })?;
        }
        Ok(())
    }

    fn native_commands(&self, launch_id: &str) -> Vec<String> {
        vec![shell_words([&*self.0.program, "ps", &format!("--filter=label=launch-id={launch_id}")])]
    }
}
