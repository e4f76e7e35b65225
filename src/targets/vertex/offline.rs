//! What can be said of a batch without asking Google.

use std::path::Path;

use super::render::{self, names};
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::Destination;
use crate::planner::plan::Batch;
use crate::planner::spec::Spec;
use crate::targets::render::{Format, Render, Sink};

pub struct Offline;

impl Render for Offline {
    fn run_dirs(&self, spec: &Spec, _: &Path) -> String {
        spec.run_dirs_or(render::SCRATCH)
    }

    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        lacks_image(batch, Diagnostic::warning).into_iter().for_each(|warning| diagnostics.push(warning));
        render::validate_offline(batch, diagnostics)
    }

    fn render(&self, batch: &Batch, format: Format, sink: &mut Sink<'_>) -> Result<()> {
        lacks_image(batch, Diagnostic::error).map_or(Ok(()), Err)?;
        render::write_documents(batch, format == Format::Json, sink)
    }

    fn native_commands(&self, destination: &Destination, launch_id: &str) -> Vec<String> {
        let (project, region) = (&destination.namespace, destination.context.as_deref().unwrap_or_default());
        let filter = format!("labels.{}={launch_id}", names::LAUNCH_LABEL);
        vec![format!("gcloud ai custom-jobs list --project {project} --region {region} --filter {filter}")]
    }
}

pub fn lacks_image(batch: &Batch, level: fn(&'static str) -> Diagnostic) -> Option<Diagnostic> {
    batch.plan.spec.lacks_an_image().then(|| {
        level("a launch on Vertex AI needs an `image`")
            .hint("add image = \"us-docker.pkg.dev/PROJECT/REPOSITORY/NAME:TAG\" above the first [table] header")
    })
}
