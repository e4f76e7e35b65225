//! What a dry run shows of a local batch: each run's command line.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::json;

use crate::model::error::Result;
use crate::model::value::text::shell_words;
use crate::planner::plan::Invoker;
use crate::planner::spec::Spec;
use crate::targets::host::host_batch::HostBatch;
use crate::targets::host::renderer::Preview;
use crate::targets::render::{Format, Sink};

pub struct CommandLines;

impl Preview for CommandLines {
    fn run_dirs(&self, spec: &Spec, project: &Path, scratch: &Path) -> String {
        let folder = spec.output.as_ref().map_or_else(|| scratch.to_owned(), |output| project.join(&output.value));
        folder.components().collect::<PathBuf>().to_string_lossy().into_owned()
    }

    fn write_items(&self, host_batch: &HostBatch<'_>, format: Format, item: &mut Sink<'_>) -> Result<()> {
        let plan = &host_batch.batch.plan;
        let mut invoker = Invoker::quiet(plan);
        for placed in &plan.runs {
            let (name, container) = (plan.name_of(placed), placed.container);
            let words = invoker.invocation(placed)?.words.iter();
            item(&match format {
                Format::Json => {
                    json!({ "name": name, "container": container, "argv": words.collect_vec() }).to_string()
                }
                Format::Text => format!("# {name}, in container {container}\n{}\n", shell_words(words)),
            })?;
        }
        Ok(())
    }
}
