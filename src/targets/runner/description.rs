//! What a plan tells the runner for `sweep-run.json`.
//!
//! What all runs share travels once, and is the same in every batch of a launch. So a search's batches can share one
//! runner, and a container can describe a run that is handed to it. A run brings only what it changes in the base.

use std::fmt::Write;

use serde_json::json;

use super::shell::{call, variable, write_word};
use crate::model::run::{BatchHeader, Header, RunnerMetrics};
use crate::model::value::Value;
use crate::model::value::text::{STRICT_JSON, write_escaped, write_literal};
use crate::planner::load::without_added_runs;
use crate::planner::plan::Batch;
use crate::planner::spec::{Spec, TargetName};
use crate::targets::compress::pack_recipe;

pub(super) struct Describer<'a> {
    batch: &'a Batch,
    /// This is `None` if it is too large to travel.
    base: Option<Value>,
}

/// Returns how many bytes the base config may take, and the packed recipe too. A plan must not outgrow its target for
/// their sake, and Vertex AI allows a job 100,000 in all.
fn room(spec: &Spec) -> usize {
    if spec.target == TargetName::Vertex { 16_000 } else { 250_000 }
}

impl<'a> Describer<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let base = Value::from(batch.plan.spec.base.to_table());
        let fits = literal("", &base).len() <= room(&batch.plan.spec);
        Self { batch, base: fits.then_some(base) }
    }

    /// Returns the commands that set what all runs share.
    pub fn shared(&self) -> String {
        let Batch { plan, header, recipe, .. } = self.batch;
        let of_launch =
            Header { batch: BatchHeader::default(), runs: 0, has_queues: false, linger: 0, ..header.clone() };
        let recipe = Some(pack_recipe(&without_added_runs(recipe))).filter(|packed| packed.len() <= room(&plan.spec));
        let facts = format!("\"header\": {}, \"recipe\": {}", of_launch.to_json(), json!(recipe));
        let launch = json!({ "id": header.id, "user": header.user, "created": header.created / 1000 });
        let commit = header.git.as_ref().map(|git| &git.commit);
        let code = json!({ "version": header.code, "commit": commit, "dirty": header.origin.dirty, "snapshot": header.snapshot });
        let name = json!(header.sweep).to_string();

        let mut metrics = ":".to_owned();
        for (key, metric) in &plan.spec.metrics {
            let field = RunnerMetrics::field_name(&metric.runner_name(key));
            _ = write!(metrics, "; {}", call("sweep_print_metric", &[&json!(key).to_string(), &field]));
        }
        let mut pieces = Vec::new();
        match &self.base {
            Some(base) => cut("", base, &mut pieces),
            None => pieces.push("null".to_owned()),
        }
        let pieces: Vec<&str> = pieces.iter().map(String::as_str).collect();
        [
            variable("sweep_name_in_json", &name[1..name.len() - 1]),
            variable("sweep_provenance", &format!("\"launch\": {launch},\n  \"code\": {code}")),
            variable("sweep_shared_facts", &facts),
            format!("sweep_print_metrics() {{ {metrics}; }}"),
            format!("sweep_print_config() {{ {}; }}", call("sweep_print_pieces", &pieces)),
        ]
        .join("\n")
    }

    /// Writes the assignments for the run at `position` in the plan, as one command with its `;`.
    pub fn write_run(&self, position: usize, out: &mut String) {
        let Batch { plan, header, members, .. } = self.batch;
        let (run, member) = (&plan.runs[position].run, members[position]);
        let mut facts = format!(
            "\"environment_hash\": {}, \"earlier_attempts\": {}, \"batch\": {}",
            member.environment_hash,
            member.earlier_attempts,
            serde_json::to_string(&header.batch).unwrap_or_default()
        );
        if run.is_added {
            facts.push_str(", \"added\": ");
            write_escaped(&mut facts, &run.as_added(&plan.spec).to_text());
        }
        out.push_str(&variable("sweep_own_facts", &facts));
        if let Some(base) = &self.base {
            compare(None, base, &Value::Table(run.config.clone()), &mut 0, &mut |number, piece| {
                _ = write!(out, " sweep_piece_{number}=");
                write_word(out, piece);
            });
        }
        out.push_str("; ");
    }
}

/// Returns what stands before the value of a table's entry.
fn lead(position: usize, key: &str) -> String {
    let mut text = if position == 0 { String::new() } else { ", ".to_owned() };
    write_escaped(&mut text, key);
    text + ": "
}

fn literal(lead: &str, value: &Value) -> String {
    let mut text = lead.to_owned();
    write_literal(&mut text, value, &STRICT_JSON);
    text
}

/// Cuts a value's JSON into pieces: one for the start of each table, one for its end, and one for any other value.
fn cut(before: &str, value: &Value, pieces: &mut Vec<String>) {
    let Value::Table(table) = value else { return pieces.push(literal(before, value)) };
    pieces.push(format!("{before}{{"));
    for (position, (key, value)) in table.iter().enumerate() {
        cut(&lead(position, key), value, pieces);
    }
    pieces.push("}".to_owned());
}

fn count_pieces(value: &Value) -> usize {
    value.as_table().map_or(1, |table| 2 + table.iter().map(|(_, value)| count_pieces(value)).sum::<usize>())
}

/// Calls `change` for each piece of `base` that has to be another for `value`. `entry` is the position and the key that
/// both have in their table, and `next` the number of the first piece.
fn compare(
    entry: Option<(usize, &str)>,
    base: &Value,
    value: &Value,
    next: &mut usize,
    change: &mut dyn FnMut(usize, &str),
) {
    let first = *next;
    match (base, value) {
        _ if base == value => *next += count_pieces(base),
        (Value::Table(base), Value::Table(table)) if base.keys().all(|key| table.get(key).is_some()) => {
            *next += 1;
            for (position, (key, old)) in base.iter().enumerate() {
                compare(Some((position, key)), old, table.get(key).unwrap_or(old), next, change);
            }
            let added = table.iter().filter(|(key, _)| base.get(key).is_none()).zip(base.len()..);
            let added: String = added.map(|((key, value), position)| literal(&lead(position, key), value)).collect();
            if !added.is_empty() {
                change(*next, &(added + "}"));
            }
            *next += 1;
        }
        _ => {
            change(first, &literal(&entry.map(|(position, key)| lead(position, key)).unwrap_or_default(), value));
            *next += count_pieces(base);
            (first + 1..*next).for_each(|number| change(number, ""));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::value::Table;

    /// Few keys and values, so that two trees have much in common.
    fn tree() -> impl Strategy<Value = Value> {
        (0..2_i64).prop_map(Value::Int).prop_recursive(3, 20, 3, |inner| {
            proptest::collection::vec(("[ab\"]", inner), 0..5).prop_map(|entries| Table::from_iter(entries).into())
        })
    }

    proptest! {
        #[test]
        fn the_changed_pieces_of_any_base_give_the_config(base in tree(), config in tree()) {
            let mut pieces = Vec::new();
            cut("", &base, &mut pieces);
            compare(None, &base, &config, &mut 0, &mut |number, piece| pieces[number] = piece.to_owned());
            prop_assert_eq!(serde_json::from_str::<serde_json::Value>(&pieces.concat()).unwrap(), json!(config));
        }
    }
}
