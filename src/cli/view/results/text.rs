//! Results as a table for the terminal, or for a page of Markdown.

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
        let mut table = Table::new(self.head());
        for entry in self.shown() {
            let mut cells = self.cells(entry);
            let state = cells.pop();
            table.row(cells.iter().map(|cell| clip(cell, MAX_CELL)).chain(state));
        }
        // Wider than the terminal is better than a run whose mark is cut off.
        table.render(width.max(table.width().min(2 * width))) + &self.rest().map(|rest| rest + "\n").unwrap_or_default()
    }

    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.iter().map(|cell| escaped(cell)).join(" | "));
        let head = self.head();
        let rule = format!("|{}\n", "---|".repeat(head.len()));
        let rows: String = self.shown().iter().map(|entry| line(self.cells(entry))).collect();
        line(head) + &rule + &rows + &self.rest().map(|rest| format!("\n{rest}\n")).unwrap_or_default()
    }

    /// What `top` has left out.
    pub fn rest(&self) -> Option<String> {
        let rest = Some(&self.entries[self.shown..]).filter(|rest| !rest.is_empty())?;
        let rows = rest.iter().flat_map(Entry::rows).copied();
        Some(format!("… and {} more: {}", grouped(rest.len() as u128), tally(rows)))
    }

    fn has_launches(&self) -> bool {
        !self.is_grouped && !self.results.rows.iter().filter_map(|row| row.launch.as_ref()).all_equal()
    }

    fn head(&self) -> Vec<String> {
        let mut head = vec![if self.is_grouped { "RUNS" } else { "RUN" }.to_owned()];
        head.extend(self.has_variants().then(|| "OVERRIDE".to_owned()));
        head.extend(self.keys.iter().map(ToString::to_string));
        for (name, metric) in &self.results.metrics {
            head.push(format!("{name}{}", if metric.goal == Goal::Min { '↓' } else { '↑' }));
            head.extend(self.is_grouped.then(|| "N".to_owned()));
        }
        head.extend(self.has_launches().then(|| "LAUNCH".to_owned()));
        head.push("STATE".to_owned());
        head
    }

    fn cells(&self, entry: &Entry<'_>) -> Vec<String> {
        let or_dash = |text: Option<&str>| text.unwrap_or("-").to_owned();
        let mut cells = vec![match entry {
            Entry::Run(row) => row.name.clone(),
            Entry::Group(group) => ranges(group.rows.iter().map(|row| row.index)).replace(' ', ""),
        }];
        cells.extend(self.has_variants().then(|| or_dash(entry.rows()[0].variant.as_deref())));
        cells.extend(self.keys.iter().map(|key| cell(entry.config().at(key))));
        match entry {
            Entry::Run(row) => {
                cells.extend(row.values.iter().map(|value| number(*value, 6)));
                cells.extend(self.has_launches().then(|| or_dash(row.launch.as_deref())));
                let reason = row.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
                cells.push(format!("{}{}{reason}", row.state_word(), if row.stale { ", stale" } else { "" }));
            }
            Entry::Group(group) => {
                for Mean { mean, deviation, n } in &group.means {
                    let spread = deviation.filter(|deviation| deviation.is_finite());
                    let digits = mean.zip(spread).map_or(6, |(mean, spread)| telling_digits(mean, spread));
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

/// `2 succeeded, 1 failed, 1 stale`.
pub fn tally<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> String {
    let states = rows.clone().sorted_by_key(|row| std::cmp::Reverse(row.state)).map(Row::state_word);
    let counts = states.dedup_with_count().chain([(rows.filter(|row| row.stale).count(), "stale")]);
    counts
        .filter(|(number, _)| *number > 0)
        .map(|(number, word)| format!("{} {word}", grouped(number as u128)))
        .join(", ")
}

/// A mean is shown at least down to the two digits of its deviation: 99.997 ± 0.001 is not 100.
fn telling_digits(mean: f64, deviation: f64) -> usize {
    let [mean, deviation] = [mean, deviation].map(|value| value.abs().log10().floor());
    if deviation.is_finite() { (mean - deviation + 2.0).clamp(4.0, 15.0) as usize } else { 6 }
}

/// With at most this many significant digits.
pub fn number(value: Option<f64>, digits: usize) -> String {
    let Some(value) = value else { return "-".to_owned() };
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        0.0 | 1e-4..1e6 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// An underscore inside a word means nothing in Markdown, and most names have one.
fn escaped(text: &str) -> String {
    let chars = printable(text).chars().collect_vec();
    let is_inside_a_word =
        |at: usize| at > 0 && [at - 1, at + 1].iter().all(|&at| chars.get(at).is_some_and(|c| c.is_alphanumeric()));
    let is_special = |at: usize| "\\`*[]<>|&~$".contains(chars[at]) || (chars[at] == '_' && !is_inside_a_word(at));
    (0..chars.len()).flat_map(|at| is_special(at).then_some('\\').into_iter().chain([chars[at]])).collect()
}
