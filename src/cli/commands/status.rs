use std::time::Duration;

use super::shared::find::Found;
use super::shared::flags::{Format, Output, Where};
use super::shared::machine::Machine;
use crate::cli::{ui, view};
use crate::model::error::{Diagnostic, Result};
use crate::targets::{Detail, now_millis};

const REFRESH: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// A launch id, the start of one, or `last`
    id: String,
    /// Keep it up to date until the launch ends
    #[arg(short, long)]
    watch: bool,
    /// Show every run, however many
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    destination: Where,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let found = Found::new(&machine, &args.id, &args.destination)?;
    let redraws = args.watch && !args.all && args.output.format == Format::Text && screen_height().is_some();
    let mut shown = None;
    loop {
        let report = found.look(Detail::Reasons)?;
        if redraws || shown.as_ref() != Some(&report.runs) {
            let (now, width) = (now_millis() / 1000, ui::width());
            ui::print(match (args.output.format, screen_height().filter(|_| redraws)) {
                (Format::Json, _) if args.watch => format!("{}\n", view::status::json(&report)),
                (Format::Json, _) => format!("{:#}\n", view::status::json(&report)),
                // Drawing over the old text, and erasing only what is left of it, does not flicker.
                (Format::Text, Some(height)) => {
                    let clear = if shown.is_none() { "\x1b[2J" } else { "" };
                    let text = view::status::screenful(&report, now, width, height);
                    format!("{clear}\x1b[H\x1b[K{}\x1b[J", text.replace('\n', "\n\x1b[K"))
                }
                (Format::Text, None) => {
                    let gap = if shown.is_some() { "\n" } else { "" };
                    gap.to_owned() + &view::status::render(&report, now, width, args.all)
                }
            })?;
            ui::report(&report.notes);
            if found.deleted && found.known.as_ref().is_some_and(|known| known.is_same_launch(&report.header)) {
                ui::report(&[Diagnostic::notice(format!("`{}` was deleted; this is what the ledger kept", found.id))]);
            }
        }
        if !args.watch || (!report.active && report.state().has_ended()) {
            return Ok(());
        }
        shown = Some(report.runs);
        std::thread::sleep(REFRESH);
    }
}

fn screen_height() -> Option<usize> {
    rustix::termios::tcgetwinsize(std::io::stdout()).ok().map(|size| size.ws_row.into()).filter(|rows| *rows > 0)
}
