//! Results as JSON and as CSV, with every digit.

use itertools::Itertools;

use super::ranking::{Entry, Ranking};
use crate::analysis::results::{Mean, Row, Series};
use crate::model::value::text::{STRICT_JSON, plain, write_literal};
use crate::model::value::{Table, Value};
use crate::planner::expr::table;

impl Ranking<'_> {
    /// One entry to a line.
    pub fn json(&self, with_series: bool) -> String {
        let mut out = "[".to_owned();
        for (position, entry) in self.shown().iter().enumerate() {
            let mut fields = about(entry);
            fields.insert("config", entry.config().clone().into());
            fields.insert("metrics", self.by_metric(values(entry)));
            if let (Entry::Run(row), true) = (entry, with_series) {
                fields.insert("series", self.by_metric(row.series.iter().map(series).collect()));
            }
            out.push_str(if position == 0 { "\n" } else { ",\n" });
            write_literal(&mut out, &fields.into(), &STRICT_JSON);
        }
        out + "\n]\n"
    }

    fn by_metric(&self, values: Vec<Value>) -> Value {
        self.results.metrics.iter().map(|(name, _)| name).zip(values).collect::<Table>().into()
    }

    /// The columns are named as the JSON's fields are nested, so no key can clash with a metric or be a formula.
    pub fn csv(&self) -> Vec<u8> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for (position, entry) in self.shown().iter().enumerate() {
            let mut cells = about(entry).iter().map(|(name, value)| (name.to_owned(), csv_cell(value))).collect_vec();
            let config = |key| entry.config().at(key).map(csv_cell).unwrap_or_default();
            cells.extend(self.keys.iter().map(|key| (format!("config.{key}"), config(key))));
            for ((name, _), value) in self.results.metrics.iter().zip(values(entry)) {
                match value.as_table() {
                    Some(parts) => {
                        cells.extend(
                            parts.iter().map(|(part, value)| (format!("metrics.{name}.{part}"), csv_cell(value))),
                        );
                    }
                    None => cells.push((format!("metrics.{name}"), csv_cell(&value))),
                }
            }
            // Writing to memory cannot fail.
            if position == 0 {
                _ = writer.write_record(cells.iter().map(|(name, _)| name));
            }
            _ = writer.write_record(cells.iter().map(|(_, cell)| cell));
        }
        writer.into_inner().unwrap_or_default()
    }
}

fn about(entry: &Entry<'_>) -> Table {
    let text = |text: &Option<String>| text.as_deref().map_or(Value::Null, Value::from);
    let number =
        |is_counted: fn(&Row) -> bool| Value::Int(entry.rows().iter().filter(|row| is_counted(row)).count() as i64);
    match entry {
        Entry::Run(row) => Table::from_iter([
            ("id", row.id.to_string().into()),
            ("name", row.name.as_str().into()),
            ("override", text(&row.variant)),
            ("launch_id", text(&row.launch)),
            ("commit", text(&row.commit)),
            ("stale", Value::Bool(row.stale)),
            ("state", row.state_word().into()),
            ("reason", text(&row.reason)),
            ("seconds", row.seconds.map_or(Value::Null, Value::Int)),
        ]),
        Entry::Group(group) => Table::from_iter([
            ("ids", group.rows.iter().map(|row| row.id.to_string().into()).collect()),
            ("override", text(&group.rows[0].variant)),
            ("runs", number(|_| true)),
            ("succeeded", number(Row::has_succeeded)),
            ("stale", number(|row| row.stale)),
        ]),
    }
}

fn values(entry: &Entry<'_>) -> Vec<Value> {
    let float = |value: Option<f64>| value.map_or(Value::Null, Value::Float);
    let parts = |&Mean { mean, deviation, n }| {
        table([("mean", float(mean)), ("std", float(deviation)), ("n", Value::Int(n as i64))])
    };
    match entry {
        Entry::Run(row) => row.values.iter().copied().map(float).collect(),
        Entry::Group(group) => group.means.iter().map(parts).collect(),
    }
}

fn series(Series { axis, points }: &Series) -> Value {
    table([
        ("axis", axis.as_deref().map_or(Value::Null, Value::from)),
        ("steps", points.iter().map(|(step, _)| Value::Float(*step)).collect()),
        ("values", points.iter().map(|(_, value)| Value::Float(*value)).collect()),
    ])
}

/// A spreadsheet takes text for a formula by its first character, and an apostrophe before that keeps it text.
fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Str(text)
            if text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']) =>
        {
            format!("'{text}")
        }
        // pandas counts zeros after the point among the 17 digits that it reads by default.
        Value::Float(number) if number.abs() < 1.0 && plain(value).len() > 17 => format!("{number:e}"),
        value => plain(value),
    }
}
