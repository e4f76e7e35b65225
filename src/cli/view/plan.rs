//! A plan for reading: the runs by the keys that vary, the containers, and the totals.

use itertools::Itertools;

use super::{MAX_CELL, MAX_ROWS, left_out, percent, ranges};
use crate::analysis::history::Standing;
use crate::cli::ui::{Table, clip, wrap, wrap_line};
use crate::model::error::{count, grouped};
use crate::model::run::Rerun;
use crate::model::run::run_name;
use crate::model::value::KeyPath;
use crate::model::value::text::cell;
use crate::planner::plan::{Container, Placed, Plan};

/// How many rows a table that is too long keeps at its start and at its end.
const FIRST_ROWS: usize = 12;
const LAST_ROWS: usize = 3;
const BAR: usize = 10;

pub struct PlanView<'a> {
    pub plan: &'a Plan,
    /// `None` if the ledger knows none of the runs.
    pub standings: Option<&'a [Standing]>,
    pub width: usize,
    pub all: bool,
}

impl PlanView<'_> {
    pub fn render(&self) -> String {
        let keys = self.plan.varying_keys();
        let is_cut = !self.all && self.plan.runs.len() > MAX_ROWS;
        let sections = [
            self.runs(&keys),
            if is_cut { self.key_summary(&keys) } else { String::new() },
            self.containers(),
            self.totals(),
        ];
        sections.into_iter().filter(|section| !section.is_empty()).join("\n")
    }

    /// Returns the positions to show, with `None` where some are left out.
    fn shown(&self, length: usize) -> Vec<Option<usize>> {
        match self.all || length <= MAX_ROWS {
            true => (0..length).map(Some).collect(),
            false => (0..FIRST_ROWS).map(Some).chain([None]).chain((length - LAST_ROWS..length).map(Some)).collect(),
        }
    }

    fn runs(&self, keys: &[KeyPath]) -> String {
        let plan = self.plan;
        let has_names = plan.spec.variants.iter().any(|variant| variant.name.is_some());
        let has_shares = plan.runs.iter().any(|placed| !placed.run.fraction.is_integer());
        let extras = [("OVERRIDE", has_names), ("SHARE", has_shares), ("STATE", self.standings.is_some())];
        let extra_cells = |position: usize| {
            let placed = &plan.runs[position];
            let standing = self.standings.map_or("", |standings| standings[position].word()).to_owned();
            let cells = [
                plan.variant_of(placed).name.clone().unwrap_or_else(|| "-".to_owned()),
                placed.run.fraction.to_string(),
                standing,
            ];
            cells.into_iter().zip(extras).filter(|(_, (_, is_shown))| *is_shown).map(|(cell, _)| cell).collect_vec()
        };
        let label = |placed: &Placed| match plan.name_of(placed) {
            name if name.chars().count() <= 24 => name,
            _ => run_name(&clip(&plan.spec.name, 18), placed.run.index),
        };
        let shown = self.shown(plan.runs.len());
        let rest = left_out(plan.runs.len().saturating_sub(FIRST_ROWS + LAST_ROWS));

        // If the table is too wide, the id is dropped. If it is still too wide, each run gets lines of its own.
        for has_id in [true, false] {
            let head = ["RUN".to_owned()]
                .into_iter()
                .chain(has_id.then(|| "ID".to_owned()))
                .chain(keys.iter().map(ToString::to_string));
            let mut table = Table::new(
                head.chain(extras.iter().filter(|(_, is_shown)| *is_shown).map(|(name, _)| (*name).to_owned())),
            );
            for position in &shown {
                let Some(position) = *position else {
                    table.row([&rest]);
                    continue;
                };
                let placed = &plan.runs[position];
                let values = keys.iter().map(|key| cell(plan.value_of(placed, key)));
                table.row(
                    [label(placed)]
                        .into_iter()
                        .chain(has_id.then(|| placed.run.id.to_string()))
                        .chain(values)
                        .chain(extra_cells(position)),
                );
            }
            if table.width() <= self.width {
                return table.render(self.width);
            }
        }
        let block = |position: Option<usize>| {
            let Some(position) = position else { return format!("{rest}\n") };
            let placed = &plan.runs[position];
            let values = keys.iter().map(|key| format!("{key}={}", cell(plan.value_of(placed, key))));
            wrap([label(placed), placed.run.id.to_string()].into_iter().chain(extra_cells(position)), "", self.width)
                + &wrap(values, "    ", self.width)
        };
        shown.into_iter().map(block).collect()
    }

    /// Sums up each key's values, for a table that leaves out rows.
    fn key_summary(&self, keys: &[KeyPath]) -> String {
        const COUNTED: usize = 1000;
        let mut table = Table::new(["KEY", "COUNT", "VALUES"]);
        for key in keys {
            let values = self.plan.runs.iter().map(|placed| self.plan.value_of(placed, key)).dedup();
            let distinct = values.map(cell).unique().take(COUNTED + 1).collect_vec();
            let number = if distinct.len() > COUNTED {
                format!(">{}", grouped(COUNTED as u128))
            } else {
                distinct.len().to_string()
            };
            table.row([clip(&key.to_string(), MAX_CELL), number, distinct.iter().take(self.width).join(", ")]);
        }
        table.render(self.width)
    }

    fn containers(&self) -> String {
        let plan = self.plan;
        let shares = |container: &Container| {
            let at_once = plan.runs_in(container).take(container.runs.len() - container.waiting);
            at_once.map(|placed| placed.run.fraction).sorted().rev().dedup_with_count().collect_vec()
        };
        let mut rows = (0..plan.containers.len()).map(|index| index..=index).collect_vec();
        if !self.all && rows.len() > MAX_ROWS / 2 {
            let kinds =
                plan.containers.iter().map(|container| (shares(container), plan.resources_of(container))).enumerate();
            let alike = kinds.dedup_by_with_count(|(_, one), (_, other)| one == other);
            rows = alike.map(|(length, (first, _))| first..=first + length - 1).collect();
        }
        let has_gpus = plan.runs.iter().any(|placed| !placed.devices.is_empty());
        let mut table =
            Table::new(["CONTAINER", "FULL"].into_iter().chain(has_gpus.then_some("GPUS")).chain(["SHARES", "RUNS"]));
        for position in self.shown(rows.len()) {
            let Some(row) = position.map(|position| rows[position].clone()) else {
                table.row(["…"]);
                continue;
            };
            let container = &plan.containers[*row.start()];
            let fullness = plan.fullness_of(container);
            let filled = ((fullness + 1e-9) * BAR as f64).floor().clamp(1.0, BAR as f64) as usize;
            let bar = format!("{}{} {:>4}", "█".repeat(filled), "░".repeat(BAR - filled), percent(fullness));
            let shares = shares(container)
                .into_iter()
                .map(|(number, share)| if number == 1 { share.to_string() } else { format!("{number}×{share}") })
                .join(" + ");
            let runs = plan.containers[row.clone()]
                .iter()
                .flat_map(|container| plan.runs_in(container))
                .map(|placed| placed.run.index);
            let gpus = has_gpus.then(|| plan.gpus_of(container).to_string());
            let is_one_queue = container.waiting > 0 && row.start() == row.end();
            let runs = if is_one_queue { ranges(runs) } else { ranges(runs.sorted()) };
            table.row([ranges(row), bar].into_iter().chain(gpus).chain([clip(&shares, 22), runs]));
        }
        table.render(self.width)
    }

    fn totals(&self) -> String {
        let mut lines = super::plan_totals::lines(self.plan);
        if let Some(standings) = self.standings {
            let due = standings.iter().filter(|standing| standing.is_due(Rerun::default())).count();
            lines.push(format!(
                "as last seen: {}; apply would launch {}",
                tally(standings.iter().copied().counts()),
                count(due, "run")
            ));
        }
        lines.iter().map(|line| wrap_line(line.as_ref(), self.width.max(self.plan.spec.name.len() + 1))).collect()
    }
}

/// Counts the runs by standing, as in `3 new, 12 done`.
pub fn tally(counts: impl IntoIterator<Item = (Standing, usize)>) -> String {
    let words = |(standing, number): (Standing, usize)| format!("{} {}", grouped(number as u128), standing.word());
    counts.into_iter().sorted().map(words).join(", ")
}
