//! `sweep doctor`: each thing that a sweep needs, and the remedy for what is missing.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::shared::choose_file;
use super::shared::delivery::Delivery;
use super::shared::flags::{CodeFlags, Format, Output, SweepFlags, Where};
use super::shared::machine::Machine;
use super::shared::sweep::{NO_ID, Sweep};
use crate::cli::view::plan::headline;
use crate::cli::{ui, view};
use crate::engine::project::SecretValues;
use crate::model::error::{Diagnostic, Diagnostics, Result, count};
use crate::planner::expand::Run;
use crate::planner::load::Fileless;
use crate::planner::plan::Batch;
use crate::planner::spec::{Feature, TargetName};
use crate::targets::finding::{Finding, Severity};
use crate::targets::{self, Target, Which};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sweep: SweepFlags,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let file = choose_file::if_any(&machine, &args.sweep);
    let mut diagnostics = Diagnostics::default();
    let (sweep, runs) = match &file {
        Some(file) => Sweep::read(&machine, file, &args.sweep, &mut diagnostics)?,
        None => plainest_sweep(&machine, &args.sweep, &mut diagnostics)?,
    };
    let target = sweep.target(&machine, &args.sweep);
    let mut launch = sweep.unsent(&*target, NO_ID, runs, &mut diagnostics)?;
    ui::flush(&mut diagnostics);

    let mut findings = on_this_machine(&machine, file, &launch);
    findings.extend(on_target(&sweep, &*target, &args.sweep.destination, &mut launch));
    match args.output.format {
        Format::Text => ui::print(view::findings::table(&findings))?,
        Format::Json => ui::print_json(&view::findings::json(&findings))?,
    }
    match findings.iter().filter(|finding| finding.severity == Severity::Problem).count() {
        0 => Ok(()),
        problems => Err(Diagnostic::error(format!("found {}", count(problems, "problem"))).into()),
    }
}

/// With no file, what any launch under the user's config would need.
fn plainest_sweep(machine: &Machine, flags: &SweepFlags, diagnostics: &mut Diagnostics) -> Result<(Sweep, Vec<Run>)> {
    let mut layers = Fileless::over(machine.user_config.as_deref(), diagnostics)?;
    flags.profiles.iter().for_each(|name| layers.add_profile(name));
    layers.add_sets(&flags.all_sets())?;
    ["code", "build"].into_iter().for_each(|key| _ = layers.take(key));
    let target = layers.get("target").and_then(|target| TargetName::from_word(target.as_str()?));
    let needs_image = layers.get("image").is_none() && targets::uses(target.unwrap_or_default(), Feature::Image);
    let stand_ins = ["command=['true']"].into_iter().chain(needs_image.then_some("image=busybox"));
    layers.add_sets(&stand_ins.map(str::to_owned).collect::<Vec<_>>())?;
    Sweep::from_loaded(machine, layers.finish("doctor"), Path::new("doctor"), &[], diagnostics)
}

fn on_this_machine(machine: &Machine, file: Option<PathBuf>, launch: &Batch) -> Vec<Finding> {
    let sweep = match file {
        Some(_) => Severity::Fine.on("sweep", headline(&launch.plan)),
        None => Severity::Unknown.on("sweep", "no file is named, so this checks a plain launch"),
    };
    let ledger =
        Finding::of_step("ledger", |_| Ok(machine.ledger().map(|_| machine.state_dir.display().to_string())?));
    let secrets = launch.plan.spec.secrets.iter().filter(|secret| secret.is_from_this_machine()).flat_map(|secret| {
        Finding::of_step("secret", |_| {
            let is_there = SecretValues::read(std::slice::from_ref(secret))?.iter().any(|(_, value)| !value.is_empty());
            Ok(format!(
                "{} {} {}",
                secret.name,
                if is_there { "is in" } else { "is optional, and not in" },
                secret.source
            ))
        })
    });
    [sweep].into_iter().chain(ledger).chain(secrets).collect()
}

/// Each step needs those before it, so a problem ends the round.
fn on_target(sweep: &Sweep, target: &dyn Target, flags: &Where, launch: &mut Batch) -> Vec<Finding> {
    let is_sound = |findings: &[Finding]| findings.iter().all(|finding| finding.severity != Severity::Problem);
    let mut findings = Finding::of_step("destination", |_| {
        let destination = target.destination()?;
        Ok(format!("{destination} {}", destination.server).trim_end().to_owned())
    });
    if !is_sound(&findings) {
        return findings;
    }
    match target.diagnose(launch) {
        Ok(found) => findings.extend(found),
        Err(error) => return [findings, Finding::of_step("server", |_| Err(error))].concat(),
    }
    let is_reachable = is_sound(&findings);
    if launch.header.origin.fetch.is_some() || launch.plan.spec.build.is_some() {
        findings.extend(Finding::of_step("code", |_| {
            let steps = Delivery::for_apply(sweep, target, launch, &CodeFlags::default(), flags, None)?.steps();
            let mut lines = steps.iter().flat_map(|step| [&step.what].into_iter().chain(&step.script));
            Ok(if steps.is_empty() { "containers can fetch it".to_owned() } else { lines.join("; ") })
        }));
    }
    if is_reachable {
        findings.extend(Finding::of_step("launch", |diagnostics| {
            target.check(launch, diagnostics)?;
            target.list(Which::Launch(NO_ID)).map(|_| "it passes the checks that `apply` makes".to_owned())
        }));
    }
    findings
}
