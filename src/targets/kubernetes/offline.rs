//! What can be said of a batch without a cluster.

use std::path::Path;

use super::render::{self, Marks};
use super::{connect, kinds, native};
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::Destination;
use crate::planner::plan::Batch;
use crate::planner::spec::{Seconds, Spec};
use crate::targets::address::Address;
use crate::targets::render::{Format, Render, Sink};

/// This is longer than any create is repeated for.
const SHORT_TTL_SECONDS: u32 = 300;

pub struct Offline {
    pub address: Address,
    /// Only the server can tell.
    pub may_make_config_maps: bool,
}

impl Render for Offline {
    fn run_dirs(&self, spec: &Spec, _: &Path) -> String {
        spec.run_dirs_or(render::scratch(spec.target))
    }

    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        if let Err(error) = require_image(batch) {
            diagnostics.push(error.into_warning());
        }
        if batch.plan.spec.kubernetes.ttl.is_some_and(|ttl| ttl.0 < SHORT_TTL_SECONDS) {
            let warning =
                "under so short a `ttl`, outcomes can vanish unseen, and a Job whose reply was lost can be made twice";
            diagnostics.push(Diagnostic::warning(warning).hint("make it longer than you may be away, such as \"7d\""));
        }
        render::validate_offline(batch, diagnostics)
    }

    fn render(&self, batch: &Batch, format: Format, sink: &mut Sink<'_>) -> Result<()> {
        require_image(batch)?;
        let marks = Marks {
            namespace: self.address.namespace.as_deref(),
            may_make_config_maps: self.may_make_config_maps,
            ..Marks::default()
        };
        render::write_documents(&render::manifests(batch, &marks)?, format == Format::Json, sink)
    }

    fn native_commands(&self, destination: &Destination, launch_id: &str) -> Vec<String> {
        native::kubectl(destination, launch_id, kinds::of_target(self.address.target)[0])
    }

    fn expiry(&self, spec: &Spec) -> Option<Seconds> {
        spec.kubernetes.ttl
    }
}

pub fn require_image(batch: &Batch) -> Result<(), Diagnostic> {
    if !batch.plan.spec.lacks_an_image() {
        return Ok(());
    }
    Err(Diagnostic::error("a launch on Kubernetes needs an `image`")
        .hint("add image = \"python:3.13-slim\" above the first [table] header")
        .hint(connect::NO_CLUSTER))
}
