//! Waits for a run to start, joins it, and says what is left running afterwards.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use super::Args;
use crate::cli::commands::shared::find::{self, Found};
use crate::cli::commands::shared::flags::deadline;
use crate::cli::commands::shared::log_printer::LogPrinter;
use crate::cli::commands::shared::watching::{Until, Watch, conclude};
use crate::cli::ui;
use crate::cli::view::status::ending;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::model::run::{LaunchStatus, OneOff, RunStatus, State};
use crate::targets::runner::attach_command;
use crate::targets::terminal::{RunningContainer, Session, Terminal};
use crate::targets::{Detail, interrupt, now_millis};

/// A cluster cuts the connection a moment before it says that the container has ended.
const SETTLING: Duration = Duration::from_secs(10);
/// What a shell exits with when it is hung up on, killed or terminated.
const CUT_OFF: [i32; 3] = [129, 137, 143];

/// The launch, and the run that is meant, once that is running.
pub fn wait(found: &Found<'_>, args: &Args) -> Result<(LaunchStatus, RunStatus)> {
    let before = found.look(Detail::Runs)?;
    let index = choose_run(&before, args.run.as_deref())?.member.index;
    let is_new = args.id.is_none();
    let watch = Watch {
        until: Until::Started,
        deadline: args.timeout.map(deadline),
        logs: args.follow.then(|| LogPrinter::beside_progress(found, &before.header.sweep)),
        only: (before.runs.len() > 1).then(|| [index].into()),
        owns_launch: is_new,
    };
    let report = watch.run(found)?;
    let run = find::run(&report, &index.to_string())?.clone();
    if !run.state.has_ended() {
        return Ok((report, run));
    }
    if is_new {
        conclude(found, &report, Until::Finished)?;
    }
    let error = Diagnostic::error(format!("there is nothing to attach to: {}", last_words(&report, &run)));
    Err(error.hint("`sweep shell` with no id starts a new machine").into())
}

fn choose_run<'r>(report: &'r LaunchStatus, typed: Option<&str>) -> Result<&'r RunStatus> {
    let open = report.runs.iter().filter(|run| !run.state.has_ended()).collect_vec();
    match (typed, &open[..]) {
        (Some(typed), _) => find::run(report, typed),
        (None, [run]) => Ok(run),
        (None, []) => {
            Ok(report.runs.first().ok_or_else(|| Diagnostic::error(format!("`{}` is gone", report.header.id)))?)
        }
        (None, several) => {
            let id = &report.header.id;
            let example = several.iter().min_by_key(|run| run.state).map_or(0, |run| run.member.index);
            let error = Diagnostic::error(format!("`{id}` has several runs that have not ended"));
            Err(Error::usage(error.hint(format!("name one, as in `sweep shell {id} {example}`"))))
        }
    }
}

/// The threads that forward ports are never waited for, so what they use must last.
pub fn attach(found: &'static Found<'_>, terminal: &'static dyn Terminal, args: &Args) -> Result<()> {
    let (report, run) = wait(found, args)?;
    let container_id =
        run.container_id.clone().ok_or_else(|| Diagnostic::error("the run's container is not known yet"))?;
    let container = RunningContainer { launch_id: &found.id, container_id: container_id.leak() };
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let kind = std::env::var("TERM").ok().filter(|kind| !kind.is_empty()).unwrap_or_else(|| "xterm".to_owned());
    let command = attach_command(&report.header, &run, has_terminal.then_some(&kind), &args.command);
    let outcome = args.ports.iter().try_for_each(|port| port.forward(terminal, container)).and_then(|()| {
        ui::say(format!("attaching to {} of `{}`", report.name_of(&run), found.id));
        let _modes = has_terminal.then(SavedModes::save);
        terminal.attach(container, &Session { command: &command, has_terminal })
    });

    let was_cut_off =
        outcome.as_ref().map_or_else(|error| error.kind == ErrorKind::Other, |code| CUT_OFF.contains(code));
    let (report, run) = look_again(found, &run, was_cut_off).unwrap_or((report, run));
    if !run.state.has_ended() {
        say_how_to_go_on(&report, &run);
    } else {
        ui::say(last_words(&report, &run));
        if was_cut_off && ran_out_of_time(&report, &run) {
            // Someone who was typing has not failed, but a script has not come to its end.
            let is_typed = has_terminal && args.command.is_empty();
            return if is_typed { Ok(()) } else { Err(Error { kind: ErrorKind::TimedOut, diagnostics: Vec::new() }) };
        }
    }
    match outcome? {
        0 => Ok(()),
        code => Err(Error { kind: ErrorKind::Passed(u8::try_from(code).unwrap_or(u8::MAX)), diagnostics: Vec::new() }),
    }
}

fn look_again(found: &Found<'_>, run: &RunStatus, may_be_ending: bool) -> Option<(LaunchStatus, RunStatus)> {
    let began = Instant::now();
    loop {
        let report = found.look(Detail::Runs).ok()?;
        let now = report.runs.iter().find(|now| now.member.index == run.member.index)?.clone();
        if !may_be_ending || now.state != State::Running || began.elapsed() > SETTLING {
            return Some((report, now));
        }
        std::thread::sleep(Duration::from_millis(250));
    }
}

fn ran_out_of_time(report: &LaunchStatus, run: &RunStatus) -> bool {
    matches!(report.header.one_off, Some(OneOff::Shell { .. })) && run.state == State::Succeeded
}

fn last_words(report: &LaunchStatus, run: &RunStatus) -> String {
    match ran_out_of_time(report, run) {
        true => format!("`{}` has reached its time limit", report.header.id),
        false => ending(report, run),
    }
}

fn say_how_to_go_on(report: &LaunchStatus, run: &RunStatus) {
    let id = &report.header.id;
    let Some(OneOff::Shell { seconds }) = report.header.one_off else {
        return ui::say(format!("{} goes on; `sweep cancel {id} {}` stops it", report.name_of(run), run.member.index));
    };
    let used = run.started.map_or(0, |started| now_millis() / 1000 - started);
    ui::say(format!("`{id}` stays up for another {}", ui::duration(i64::from(seconds) - used)));
    ui::say(format!("  sweep shell {id}   # attach again"));
    ui::say(format!("  sweep delete {id}  # end it now"));
}

/// Puts the terminal back as it was, however the session ends.
struct SavedModes(Option<Termios>);

impl SavedModes {
    fn save() -> Self {
        interrupt::defer_all();
        Self(tcgetattr(io::stdin()).ok())
    }
}

impl Drop for SavedModes {
    fn drop(&mut self) {
        // A shell of this machine that was killed has not handed the terminal back, and touching it would stop us.
        let is_ours = tcgetpgrp(io::stdin()).ok().is_none_or(|group| group == rustix::process::getpgrp());
        if let Some(modes) = self.0.as_ref().filter(|_| is_ours) {
            _ = tcsetattr(io::stdin(), OptionalActions::Now, modes);
        }
    }
}
