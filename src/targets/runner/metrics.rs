//! The runner's part for `[metrics]`.

use itertools::Itertools;

use super::part::RunnerPart;
use super::shell::{call, write_word};
use crate::model::run::record::RunnerMetrics;
use crate::planner::plan::Batch;
use crate::planner::spec::metrics::last_part;

/// A record must fit one write to the shared log. The metrics that have no room in it are read from the log.
const ROOM: usize = 3800;
/// The length of a metric's three numbers at their longest, with their separators.
const LONGEST_VALUES: usize = 3 * 28 + 1;

pub(super) fn part(batch: &Batch) -> Option<RunnerPart> {
    let mut used = 0;
    let named = batch.plan.spec.metrics.iter().filter(|(_, metric)| metric.pattern.is_none());
    let fields = named.map(|(name, _)| (name, RunnerMetrics::field_name(name))).take_while(|(_, field)| {
        used += field.len() + LONGEST_VALUES;
        used <= ROOM
    });
    let fields = fields.collect_vec();
    let mut calls =
        fields.iter().enumerate().map(|(slot, (name, field))| call("\"$1\"", &[&slot.to_string(), name, field]));
    let mut mentions = fields.iter().map(|(name, _)| last_part(name)).unique().map(|word| {
        let mut pattern = "*".to_owned();
        write_word(&mut pattern, word);
        pattern + "*"
    });
    (!fields.is_empty()).then(|| RunnerPart {
        functions: include_str!("../../../templates/runner/metrics.sh"),
        at_once: format!(
            "sweep_metrics=1 sweep_escape=$(printf '\\033'); sweep_each() {{ {}; }}; \
             sweep_mentions() {{ case $1 in {}) ;; *) return 1 ;; esac; }}",
            calls.join("; "),
            mentions.join("|")
        ),
        ..RunnerPart::default()
    })
}
