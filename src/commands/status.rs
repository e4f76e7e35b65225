use std::io::IsTerminal;
use std::time::Duration;

use super::shared::find::Found;
use super::shared::flags::{Format, Output, Where};
use super::shared::machine::Machine;
use crate::error::Result;
use crate::target::{Detail, now_millis};
use crate::{ui, view};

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
    let found = Found::new(&machine, &args.id, &args.destination, true)?;
    let redraws = args.watch && args.output.format == Format::Text && std::io::stdout().is_terminal();
    let mut shown = None;
    loop {
        let report = found.look(Detail::Reasons)?;
        if redraws || shown.as_ref() != Some(&report.runs) {
            ui::print(match args.output.format {
                Format::Json if args.watch => format!("{}\n", view::status::json(&report)),
                Format::Json => format!("{:#}\n", view::status::json(&report)),
                Format::Text => {
                    let lead = if redraws {
                        "\x1b[H\x1b[2J"
                    } else if shown.is_some() {
                        "\n"
                    } else {
                        ""
                    };
                    lead.to_owned() + &view::status::render(&report, now_millis() / 1000, ui::width(), args.all)
                }
            })?;
            ui::report(&report.notes);
        }
        if !args.watch || (!report.active && report.state().has_ended()) {
            return Ok(());
        }
        shown = Some(report.runs);
        std::thread::sleep(REFRESH);
    }
}
