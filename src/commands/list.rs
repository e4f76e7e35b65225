use std::collections::VecDeque;

use itertools::Itertools;
use serde_json::json;

use super::shared::find::{default_address, on_this_machine};
use super::shared::flags::{Format, Output, Where};
use super::shared::machine::Machine;
use crate::error::{Diagnostic, Diagnostics, Level, Result};
use crate::ledger::Entry;
use crate::run::{Destination, Report, State};
use crate::target::{self, Detail, Which, now_millis};
use crate::ui::{self, Table};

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

struct Row {
    destination: Destination,
    report: Report,
    deleted: bool,
    /// Whether its target was asked just now.
    is_current: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let rows = gather(&machine, args)?.into_iter().filter(|row| args.all || !row.deleted);
    let rows = rows.sorted_by_key(|row| std::cmp::Reverse(row.report.header.created)).collect_vec();
    if args.output.format == Format::Json {
        return ui::print_json(&rows.iter().map(as_json).collect());
    }
    if rows.is_empty() {
        ui::say("there are no launches");
        return Ok(());
    }
    let mut table = Table::new(["LAUNCH", "SWEEP", "USER", "AGE", "STATE", "SUCCEEDED", "WHERE"]);
    let is_dated = |row: &Row| !row.is_current && !row.report.state().has_ended();
    for row @ Row { report, .. } in &rows {
        let header = &report.header;
        table.row([
            header.id.clone(),
            ui::clip(&header.sweep, 20),
            ui::clip(&header.user, 12),
            ui::duration((now_millis() - header.created) / 1000),
            format!("{}{}", report.state().word(), if is_dated(row) { "?" } else { "" }),
            format!("{}/{}", report.count(State::Succeeded), header.runs),
            if row.deleted { "(deleted)".to_owned() } else { row.destination.to_string() },
        ]);
    }
    ui::print(table.render(usize::MAX))?;
    if rows.iter().any(is_dated) {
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
    let usual = target::open(default_address(machine, flags));
    let mut targets: VecDeque<_> = [usual].into_iter().chain(on_this_machine(machine)).collect();
    let mut may_widen = flags.target.is_none();
    while let Some(target) = targets.pop_front() {
        // Someone with no cluster at all needs no warning about it.
        let destination = match target.destination() {
            Ok(destination) if flags.admits(&destination) && !asked.contains(&destination) => destination,
            Err(error) if is_named => return Err(error),
            _ => continue,
        };
        let seen = target.observe(Which::All, Detail::Containers, &mut diagnostics);
        let neighbours = if std::mem::take(&mut may_widen) { target.neighbours(Which::All) } else { Vec::new() };
        let is_alone = neighbours.is_empty();
        targets.extend(neighbours);
        match seen {
            Ok(seen) => {
                for report in seen {
                    let header = report.header.clone();
                    entries
                        .retain(|entry| !(entry.destination.is(&destination) && entry.header.is_same_launch(&header)));
                    let report = machine
                        .try_ledger(|ledger| ledger.note(&destination, &header, Some(report.clone())))
                        .unwrap_or(report);
                    rows.push(Row { destination: destination.clone(), report, deleted: false, is_current: true });
                }
                asked.push(destination);
            }
            Err(error) if is_named && is_alone => return Err(error),
            Err(error) => error
                .diagnostics
                .into_iter()
                .for_each(|error| diagnostics.push(Diagnostic { level: Level::Warning, ..error })),
        }
    }
    for entry in entries.into_iter().filter(|entry| flags.admits(&entry.destination) && (args.all || !entry.deleted)) {
        let is_current = asked.iter().any(|asked| asked.is(&entry.destination));
        let report = machine.try_ledger(|ledger| {
            if is_current { ledger.note(&entry.destination, &entry.header, None) } else { ledger.report(&entry) }
        });
        rows.extend(report.map(|report| Row {
            destination: entry.destination,
            report,
            deleted: entry.deleted,
            is_current,
        }));
    }
    ui::flush(&mut diagnostics);
    Ok(rows)
}

fn as_json(Row { destination, report, deleted, is_current }: &Row) -> serde_json::Value {
    let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    json!({
        "launch_id": report.header.id,
        "name": report.header.sweep,
        "user": report.header.user,
        "created": report.header.created / 1000,
        "state": report.state().word(),
        "runs": State::ALL.into_iter().map(|state| (state.word().to_owned(), report.count(state).into())).collect::<serde_json::Map<_, _>>(),
        "target": destination.target,
        "server": text(&destination.server),
        "namespace": text(&destination.namespace),
        "deleted": deleted,
        "current": is_current,
    })
}
