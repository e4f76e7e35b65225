//! The runner's part for metrics that the program writes to files.

use std::fmt::Write;

use itertools::Itertools;
use serde_json::json;

use super::awk::{assignment, string};
use super::part::RunnerPart;
use super::shell::{call, variable, write_word};
use crate::analysis::results::AXES;
use crate::model::run::record::RunnerMetrics;
use crate::planner::plan::Batch;
use crate::planner::spec::metrics::MetricSource;

pub(super) fn part(batch: &Batch) -> Option<RunnerPart> {
    let (mut wants, mut finds, mut events) = (String::new(), Vec::new(), Vec::new());
    for (key, metric) in &batch.plan.spec.metrics {
        let (field, name) = (RunnerMetrics::field_name(&metric.runner_name(key)), metric.own_name(key));
        match &metric.from {
            MetricSource::Output => {}
            MetricSource::Files(glob) => {
                let steps = metric.step.clone().unwrap_or_else(|| AXES.join("\n"));
                let arguments = [&field, name, &path_pattern(glob), &steps].map(|text| string(text.as_bytes()));

                _ = writeln!(wants, "want({}, {})", arguments.join(", "), u8::from(metric.needs_earlier_values()));
                finds.push(find_command(glob));
            }
            source => events.push(json!([source.written(), field, name, metric.step.as_deref().unwrap_or_default()])),
        }
    }
    let (mut commands, mut scanners) = (Vec::new(), Vec::new());
    if !finds.is_empty() {
        let program = format!("{}BEGIN {{\n{wants}}}", include_str!("../../../templates/runner/tables.awk"));
        commands.push(assignment("sweep_tables_awk", &program));
        commands.push(format!("sweep_find_tables() {{ sweep_top=$1; shift; {}; }}", finds.iter().unique().join("; ")));
        scanners.push("sweep_scan_tables");
    }
    if !events.is_empty() {
        commands.push(variable("sweep_events_py", include_str!("../../../templates/runner/events.py")));
        commands.push(variable("sweep_wanted_events", &json!(events).to_string()));
        scanners.push("sweep_scan_events");
    }
    if scanners.is_empty() {
        return None;
    }
    if events.iter().any(|metric| metric[0] == "wandb") {
        commands.push(call("sweep_add_hook", &["exec", r#"export WANDB_DIR="${WANDB_DIR-$SWEEP_RUN_DIR}""#]));
    }
    commands.push(variable("sweep_scanners", &scanners.join(" ")));
    commands
        .push("sweep_add_hook ready sweep_need_tools_for_files; sweep_add_hook attempt sweep_follow_files".to_owned());
    commands.push("sweep_add_hook exited sweep_finish_following".to_owned());
    let functions = include_str!("../../../templates/runner/files.sh");
    Some(RunnerPart { functions, at_once: commands.join("\n"), ..RunnerPart::default() })
}

/// Returns a `find` that looks in no more folders than it has to.
fn find_command(glob: &str) -> String {
    let parts = glob.split('/').collect_vec();
    let fixed = parts[..parts.len() - 1].iter().take_while(|part| !part.contains(['*', '?'])).count();
    let mut text = "find \"$sweep_top\"/".to_owned();
    write_word(&mut text, &parts[..fixed].iter().map(|part| format!("{part}/")).join(""));
    if !glob.contains("**") {
        _ = write!(text, " -maxdepth {}", parts.len() - fixed);
    }
    // The runner's own files have the names and values of metrics too.
    format!(
        "{text} ! -name 'sweep-run.*' ! -name '.sweep-*' {} \"$@\"",
        call("-type f -name", &[parts[parts.len() - 1]])
    )
}

/// Returns the glob as a regular expression of awk. A `find` may double a slash.
fn path_pattern(glob: &str) -> String {
    let of_part = |part: &str| -> String {
        let of_character = |c| match c {
            '*' => "[^/]*".to_owned(),
            '?' => "[^/]".to_owned(),
            '^' => r"\^".to_owned(),
            '.' | '+' | '(' | ')' | '|' | '$' => format!("[{c}]"),
            c => c.to_string(),
        };
        if part == "**" { "(.*/)?".to_owned() } else { part.chars().map(of_character).collect::<String>() + "/+" }
    };
    let pattern: String = glob.split('/').map(of_part).collect();
    format!("^/*{}$", pattern.strip_suffix("/+").map_or_else(|| format!("{pattern}.*"), str::to_owned))
}
