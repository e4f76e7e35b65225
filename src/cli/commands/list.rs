use itertools::Itertools;

use super::shared::flags::{Format, Output, Where};
use super::shared::machine::Machine;
use super::shared::search;
use crate::cli::ui;
use crate::cli::view::list::{self, Row};
use crate::engine::ledger::Entry;
use crate::model::error::{Diagnostics, Result};
use crate::model::run::Destination;
use crate::targets::{Detail, Which, now_millis};

#[derive(clap::Args)]
pub struct Args {
    /// Also launches that have been deleted
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    destination: Where,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let rows = gather(&machine, args)?.into_iter().filter(|row| args.all || !row.deleted);
    let rows = rows.sorted_by_key(|row| std::cmp::Reverse(row.launch.header.created)).collect_vec();
    if args.output.format == Format::Json {
        return ui::print_json(&list::json(&rows));
    }
    if rows.is_empty() {
        ui::say("there are no launches");
        return Ok(());
    }
    ui::print(list::table(&rows, now_millis()))?;
    if rows.iter().any(Row::is_dated) {
        ui::say("? is as last seen: `sweep status` looks again");
    }
    Ok(())
}

/// This machine and the current cluster are asked. Launches elsewhere come from the ledger.
fn gather(machine: &Machine, args: &Args) -> Result<Vec<Row>> {
    let flags = &args.destination;
    let mut entries: Vec<Entry> = machine.read_ledger(|ledger| ledger.entries());
    let (mut rows, mut asked, mut diagnostics) = (Vec::new(), Vec::<Destination>::new(), Diagnostics::default());
    let is_named = flags.target.is_some() || flags.context.is_some() || flags.namespace.is_some();
    let mut troubles = Vec::new();
    for target in search::targets(machine, flags) {
        // Someone with no cluster at all needs no warning about it.
        let destination = match target.destination() {
            Ok(destination) if flags.admits(&destination) => destination,
            Err(error) if is_named => return Err(error),
            _ => continue,
        };
        let seen = match target.observe(Which::All, Detail::Containers, &mut diagnostics) {
            Ok(seen) => seen,
            Err(error) => {
                troubles.push(error);
                continue;
            }
        };
        for report in seen {
            let header = report.header.clone();
            entries.retain(|entry| !(entry.destination.is(&destination) && entry.header.is_same_launch(&header)));
            let noted = machine.try_ledger(|ledger| ledger.note(&destination, &header, Some(report.clone())));
            let report = noted.unwrap_or(report);
            rows.push(Row { destination: destination.clone(), launch: report, deleted: false, is_current: true });
        }
        asked.push(destination);
    }
    for trouble in troubles {
        if is_named && asked.is_empty() {
            return Err(trouble);
        }
        let warnings = trouble.diagnostics.into_iter().map(|error| error.into_warning());
        warnings.for_each(|warning| diagnostics.push(warning));
    }
    for entry in entries.into_iter().filter(|entry| flags.admits(&entry.destination) && (args.all || !entry.deleted)) {
        let is_current = asked.iter().any(|asked| asked.is(&entry.destination));
        let report = machine.try_ledger(|ledger| {
            if is_current { ledger.note(&entry.destination, &entry.header, None) } else { ledger.report(&entry) }
        });
        rows.extend(report.map(|report| Row {
            destination: entry.destination,
            launch: report,
            deleted: entry.deleted,
            is_current,
        }));
    }
    ui::flush(&mut diagnostics);
    Ok(rows)
}
