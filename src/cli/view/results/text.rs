//! Formats results as a table, for the terminal or for Markdown.

use itertools::Itertools;

use super::ranking::{Entry, Ranking};
use crate::analysis::results::{Mean, Row};
use crate::cli::ui::{Table, clip, printable};
use crate::cli::view::{MAX_CELL, ranges};
use crate::model::error::grouped;
use crate::model::value::text::cell;
use crate::planner::spec::metrics::Goal;

impl Ranking<'_> {
    pub fn table(&self, width: usize) -> String {
        let mut table = Table::new(self.header());
        for entry in self.shown() {
            let mut cells = self.cells(entry);
            let state = cells.pop();
            table.row(cells.iter().map(|cell| clip(cell, MAX_CELL)).chain(state));
        }
        // The table may be up to twice as wide as the terminal, which is better than cutting off a run's state.
        table.render(width.max(table.width().min(2 * width))) + &self.rest().map(|rest| rest + "\n").unwrap_or_default()
    }

    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.iter().map(|cell| escape_markdown(cell)).join(" | "));
        let header = self.header();
        let rule = format!("|{}\n", "---|".repeat(header.len()));
        let rows: String = self.shown().iter().map(|entry| line(self.cells(entry))).collect();
        line(header) + &rule + &rows + &self.rest().map(|rest| format!("\n{rest}\n")).unwrap_or_default()
    }

    /// Returns a line that sums up the entries that `top` left out, if there are any.
    pub fn rest(&self) -> Option<String> {
        let rest = &self.entries[self.shown..];
        if rest.is_empty() {
            return None;
        }
        let rows = rest.iter().flat_map(Entry::rows).copied();
        Some(format!("… and {} more: {}", grouped(rest.len() as u128), tally(rows)))
    }

    fn has_several_launches(&self) -> bool {
        !self.is_grouped && !self.results.rows.iter().filter_map(|row| row.launch.as_ref()).all_equal()
    }

    fn header(&self) -> Vec<String> {
        let mut header = vec![if self.is_grouped { "RUNS" } else { "RUN" }.to_owned()];
        if self.has_variants() {
            header.push("OVERRIDE".to_owned());
        }
        header.extend(self.keys.iter().map(ToString::to_string));
        for (name, metric) in &self.results.metrics {
            header.push(format!("{name}{}", if metric.goal == Goal::Min { '↓' } else { '↑' }));
            if self.is_grouped {
                header.push("N".to_owned());
            }
        }
        if self.has_several_launches() {
            header.push("LAUNCH".to_owned());
        }
        header.push("STATE".to_owned());
        header
    }

    fn cells(&self, entry: &Entry<'_>) -> Vec<String> {
        let or_dash = |text: Option<&str>| text.unwrap_or("-").to_owned();
        let mut cells = vec![match entry {
            Entry::Run(row) => row.name.clone(),
            Entry::Group(group) => ranges(group.rows.iter().map(|row| row.index)).replace(' ', ""),
        }];
        if self.has_variants() {
            cells.push(or_dash(entry.rows()[0].variant.as_deref()));
        }
        cells.extend(self.keys.iter().map(|key| cell(entry.config().at(key))));
        match entry {
            Entry::Run(row) => {
                cells.extend(row.values.iter().map(|value| number(*value, 6)));
                if self.has_several_launches() {
                    cells.push(or_dash(row.launch.as_deref()));
                }
                let reason = row.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
                cells.push(format!("{}{}{reason}", row.state_word(), if row.stale { ", stale" } else { "" }));
            }
            Entry::Group(group) => {
                for Mean { mean, deviation, n } in &group.means {
                    let spread = deviation.filter(|deviation| deviation.is_finite());
                    let digits = mean.zip(spread).map_or(6, |(mean, spread)| digits_for_mean(mean, spread));
                    let spread = spread.map(|spread| format!(" ± {}", number(Some(spread), 2))).unwrap_or_default();
                    let total = group.rows.len();
                    cells.push(number(*mean, digits) + &spread);
                    cells.push(if *n == total { n.to_string() } else { format!("{n}/{total}") });
                }
                cells.push(tally(group.rows.iter().copied()));
            }
        }
        cells
    }
}

/// Counts the runs by state, as in `2 succeeded, 1 failed, 1 stale`.
pub fn tally<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> String {
    let states = rows.clone().sorted_by_key(|row| std::cmp::Reverse(row.state)).map(Row::state_word);
    let counts = states.dedup_with_count().chain([(rows.filter(|row| row.stale).count(), "stale")]);
    counts
        .filter(|(number, _)| *number > 0)
        .map(|(number, label)| format!("{} {label}", grouped(number as u128)))
        .join(", ")
}

/// Returns how many significant digits to show of a mean. They reach at least the two digits of its deviation, so that
/// 99.997 ± 0.001 is not shown as 100.
fn digits_for_mean(mean: f64, deviation: f64) -> usize {
    let [mean, deviation] = [mean, deviation].map(|value| value.abs().log10().floor());
    if deviation.is_finite() { (mean - deviation + 2.0).clamp(4.0, 15.0) as usize } else { 6 }
}

/// Formats a number with at most `digits` significant digits, or `-` for none.
pub fn number(value: Option<f64>, digits: usize) -> String {
    let Some(value) = value else { return "-".to_owned() };
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        0.0 | 1e-4..1e6 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// Escapes text for Markdown. An underscore inside a word is left alone, since it means nothing there and most names
/// have one.
fn escape_markdown(text: &str) -> String {
    let chars = printable(text).chars().collect_vec();
    let is_inside_a_word =
        |at: usize| at > 0 && [at - 1, at + 1].iter().all(|&at| chars.get(at).is_some_and(|c| c.is_alphanumeric()));
    let is_special = |at: usize| "\\`*[]<>|&~$".contains(chars[at]) || (chars[at] == '_' && !is_inside_a_word(at));
    let mut out = String::new();
    for (at, &c) in chars.iter().enumerate() {
        if is_special(at) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}
