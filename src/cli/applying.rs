//! All that `apply`, `run` and `shell` do once they have read their sweep.

use super::asking::{ask_and_commit, print_id};
use super::flags::{CodeFlags, DryRun, Format, LaunchFlags, Waiting};
use super::ui::{self, Out};
use super::waiting::{Waiter, show_ending};
use crate::cli::view::plan_totals::headline;
use crate::engine::find::Launch;
use crate::engine::instance::Engine;
use crate::engine::launching::{ApplyOptions, Prepared, Step, plan_dry_run, prepare, validate};
use crate::engine::sweep::Sweep;
use crate::engine::watch::{SweepOutcome, Until};
use crate::model::error::{Diagnostic, Result};
use crate::model::run::{OneOff, Rerun};
use crate::planner::expand::Run;
use crate::planner::plan::Batch;
use crate::targets::render::{self, Render};
use crate::targets::submission::Receipt;

pub struct Applying<'a> {
    pub launch: &'a LaunchFlags,
    pub code: &'a CodeFlags,
    pub rerun: Rerun,
    pub expects_more_runs: bool,
    pub waiting: Waiting,
}

impl Applying<'_> {
    /// Returns the launch, unless nothing was due or this is a dry run.
    pub fn apply<'e>(&self, engine: &'e Engine, mut sweep: Sweep, runs: Vec<Run>) -> Result<Option<Launch<'e>>> {
        if self.code.no_build {
            sweep.skip_build();
        }
        let (launch_id, allow_dirty) = (self.launch.launch_id.clone(), self.code.allow_dirty);
        let is_dry_run = self.launch.dry_run.is_some();
        let options = ApplyOptions {
            launch_id,
            rerun: self.rerun,
            allow_dirty,
            is_dry_run,
            expects_more_runs: self.expects_more_runs,
        };
        if self.launch.dry_run == Some(DryRun::Client) {
            let batch = plan_dry_run(engine, &sweep, runs, &options)?;
            self.print_manifests(&*engine.renderer(&sweep.address), &batch)?;
            let headline = headline(&batch.plan);
            ui::say(format!("{headline}; a client dry run cannot ask what is done already, so this is the whole plan"));
            return Ok(None);
        }
        let prepared = prepare(engine, &sweep, runs, &options)?;
        if matches!(prepared.step, Step::NothingDue) {
            ui::say(format!("nothing to launch on {}", prepared.destination));
        }
        if self.launch.dry_run == Some(DryRun::Server) {
            return self.show_server_dry_run(engine, prepared).map(|()| None);
        }

        let Prepared { connection, destination, skipped, step } = prepared;
        let launched = match step {
            Step::NothingDue => None,
            Step::AlreadyLaunched(batch) => {
                let id = &batch.header.id;
                ui::say(format!("`{id}` has been launched already; `sweep status {id}` shows what is there of it"));
                let native_commands = engine.renderer(&sweep.address).native_commands(&destination, id);
                Some((Launch::at(engine, connection.clone(), id)?, Receipt { native_commands }))
            }
            Step::Commit(proposal) => {
                let (launch, receipt) = ask_and_commit(*proposal, self.launch.yes)?;
                ui::say(format!("launched `{}`", launch.id));
                Some((launch, receipt))
            }
        };
        let (launch, receipt) = launched.unzip();
        // A shell's stdout belongs to what is typed in it.
        if matches!(sweep.one_off, Some(OneOff::Shell { .. })) {
            return Ok(launch);
        }
        print_id(self.launch.format, launch.as_ref().map(|launch| launch.id.as_str()), self.waiting.is_wanted())?;
        if self.waiting.is_wanted() {
            let (connection, launched, skipped) = (&connection, launch.as_ref(), &skipped);
            self.wait_for_sweep(&SweepOutcome { engine, connection, launched, skipped, rerun: self.rerun })?;
        } else if let (Some(launch), Some(receipt)) = (&launch, &receipt) {
            say_next_steps(&launch.id, receipt);
        }
        Ok(launch)
    }

    fn show_server_dry_run(&self, engine: &Engine, prepared: Prepared<'_>) -> Result<()> {
        let (batch, renderer) = match prepared.step {
            Step::NothingDue => return Ok(()),
            Step::AlreadyLaunched(batch) => {
                let renderer = validate(engine, &*prepared.connection.target, &batch)?;
                (*batch, renderer)
            }
            Step::Commit(proposal) => {
                for action in proposal.delivery.actions() {
                    ui::report(&[Diagnostic::notice(format!("without --dry-run, {}", action.what))]);
                }
                (proposal.batch, proposal.renderer)
            }
        };
        self.print_manifests(&*renderer, &batch)?;
        ui::say(format!("{}; {} accepts it", headline(&batch.plan), prepared.destination));
        Ok(())
    }

    fn print_manifests(&self, renderer: &dyn Render, batch: &Batch) -> Result<()> {
        let format = match self.launch.format {
            Format::Text => render::Format::Text,
            Format::Json => render::Format::Json,
        };
        let mut out = Out::new();
        renderer.render(batch, format, &mut |text| out.write(&*ui::safe_for_stdout(text)))?;
        out.flush()
    }

    fn wait_for_sweep(&self, outcome: &SweepOutcome<'_>) -> Result<()> {
        let waiter = Waiter::from_flags(outcome.engine, &self.waiting);
        let wait = |launch: &Launch<'_>| {
            let owns_launch = outcome.launched.is_some_and(|own| own.id == launch.id);
            Waiter { owns_launch, ..waiter.clone() }.wait(launch)
        };
        outcome.judge(wait, |launch, status| show_ending(launch, status, Until::Finished))
    }
}

fn say_next_steps(id: &str, receipt: &Receipt) {
    ui::say("");
    for (command, what) in [
        ("status", "each run's state"),
        ("logs", "what they print; -f follows"),
        ("wait", "until they end"),
        ("results", "the runs, ranked by their metrics"),
        ("delete", "stop and remove it"),
    ] {
        ui::say(format!("  {:<width$}  # {what}", format!("sweep {command} {id}"), width = id.len() + 14));
    }
    if !receipt.native_commands.is_empty() {
        ui::say("");
        receipt.native_commands.iter().for_each(|command| ui::say(format!("  {command}")));
    }
}
