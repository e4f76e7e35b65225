//! Looks at each thing that a sweep needs, and finds the remedy for what is missing.

use std::path::Path;

use itertools::Itertools;

use super::disk::Disk;
use super::instance::Engine;
use super::launching::Delivery;
use super::project;
use super::sweep::{Sweep, SweepOptions};
use crate::model::error::Result;
use crate::planner::expand::Run;
use crate::planner::load::Fileless;
use crate::planner::plan::Batch;
use crate::planner::spec::{Feature, Secret, TargetName};
use crate::targets::finding::{Diagnosis, Finding, has_problem};
use crate::targets::registry;
use crate::targets::target::Target;

/// Returns the plainest sweep under the user's config, which has the needs that any launch would have.
pub fn plainest_sweep(engine: &Engine, options: &SweepOptions) -> Result<(Sweep, Vec<Run>)> {
    engine.telling(|diagnostics| {
        let mut layers = Fileless::over(&Disk, engine.user_config.as_deref(), diagnostics)?;
        options.profiles.iter().for_each(|name| layers.add_profile(name));
        layers.add_sets(&options.all_sets())?;
        layers.take("code");
        layers.take("build");
        layers.add_sets(&["command=['true']".to_owned()])?;
        let target = layers.get("target").and_then(|target| TargetName::from_word(target.as_str()?));
        let needs_an_image = match target.unwrap_or_default() {
            TargetName::Slurm => layers.get("slurm").is_some_and(|slurm| slurm.get("container").is_some()),
            target => registry::definition(target).uses(Feature::Image),
        };
        if layers.get("image").is_none() && needs_an_image {
            layers.add_sets(&["image=busybox".to_owned()])?;
        }
        let options = SweepOptions { only: Vec::new(), ..options.clone() };
        Sweep::from_loaded(engine, layers.finish("doctor"), Path::new("doctor"), &options, diagnostics)
    })
}

/// `batch` is the whole sweep, planned offline.
pub fn diagnose(engine: &Engine, sweep: &Sweep, batch: Batch) -> Vec<Finding> {
    let mut findings = Finding::of_step("ledger", |_| {
        engine.ledger()?;
        Ok(engine.environment.state_dir.display().to_string())
    });
    findings
        .extend(batch.plan.spec.secrets.iter().filter(|secret| secret.is_from_this_machine()).flat_map(find_secret));
    findings.extend(on_target(sweep, &*engine.connect(&sweep.address).target, batch));
    findings
}

fn find_secret(secret: &Secret) -> Vec<Finding> {
    Finding::of_step("secret", |_| {
        let is_there = project::read_secrets(std::slice::from_ref(secret))?.iter().any(|(_, value)| !value.is_empty());
        let verb = if is_there { "is in" } else { "is optional, and not in" };
        Ok(format!("{} {verb} {}", secret.name, secret.source))
    })
}

/// Each step needs those before it, so a problem ends the search.
fn on_target(sweep: &Sweep, target: &dyn Target, mut batch: Batch) -> Vec<Finding> {
    let mut findings = Finding::of_step("destination", |_| {
        let destination = target.destination()?;
        Ok(format!("{destination} {}", destination.server).trim_end().to_owned())
    });
    if has_problem(&findings) {
        return findings;
    }
    let Diagnosis { needs, acceptance } = match target.diagnose(&batch) {
        Ok(diagnosis) => diagnosis,
        Err(error) => return [findings, Finding::of_step("server", |_| Err(error))].concat(),
    };
    findings.extend(needs);
    if batch.header.origin.fetch.is_some() || batch.plan.spec.build.is_some() {
        findings.extend(Finding::of_step("code", |diagnostics| {
            let actions = Delivery::new(sweep, target, &mut batch, false, diagnostics)?.actions();
            let mut lines = actions.iter().flat_map(|action| [&action.what].into_iter().chain(&action.script));
            Ok(if actions.is_empty() { "containers can fetch it".to_owned() } else { lines.join("; ") })
        }));
    }
    findings.extend(acceptance);
    findings
}
