//! The runner's part for `[metrics]`.

use std::fmt::Write;

use super::awk::{assignment, string};
use super::part::RunnerPart;
use super::pattern::{Compiled, Step, compile};
use crate::model::run::record::RunnerMetrics;
use crate::planner::plan::Batch;
use crate::planner::spec::metrics::last_part;

/// A record must fit one write to the shared log. The metrics that have no room in it are read from the log.
const ROOM: usize = 3700;
/// The length of a metric's three numbers at their longest, with their separators.
const LONGEST_VALUES: usize = 3 * 28 + 1;

pub(super) fn part(batch: &Batch) -> Option<RunnerPart> {
    let (mut start, mut searches) = (String::new(), String::new());
    let (mut used, mut metrics, mut steps) = (0, 0, 0);
    for (name, metric) in batch.plan.spec.metrics.iter() {
        let field = RunnerMetrics::field_name(&metric.runner_name(name));
        let compiled = metric.pattern.as_ref().map(|pattern| compile(pattern.as_str()));
        if matches!(compiled, Some(None)) || used + field.len() + LONGEST_VALUES > ROOM {
            continue;
        }
        used += field.len() + LONGEST_VALUES;
        metrics += 1;
        let field = string(field.as_bytes());
        let Some(Compiled { steps: own_steps, needed, opening }) = compiled.flatten() else {
            let name = if metric.is_printed_by_name() { metric.own_name(name) } else { "" };
            _ = writeln!(start, "watch({field}, {}, {})", string(name.as_bytes()), string(last_part(name).as_bytes()));
            continue;
        };
        _ = writeln!(start, "watch({field})");
        _ = writeln!(searches, "search({metrics}, {}, text, {}, {})", steps + 1, string(&needed), string(&opening));
        steps += own_steps.len();
        for Step { action, argument } in own_steps {
            _ = writeln!(start, "step(\"{action}\", {})", string(&argument));
        }
    }
    let program = [
        include_str!("../../../templates/runner/metrics.awk"),
        if steps > 0 { include_str!("../../../templates/runner/patterns.awk") } else { "" },
        &format!("BEGIN {{\n{start}}}\nfunction measure_patterns(text) {{\n{searches}}}"),
    ];
    let scan = assignment("sweep_scan_awk", include_str!("../../../templates/runner/scan.awk"));
    let at_once = format!("{scan}\n{}", assignment("sweep_metrics_awk", &program.concat()));
    (metrics > 0).then(|| RunnerPart { at_once, ..RunnerPart::default() })
}
