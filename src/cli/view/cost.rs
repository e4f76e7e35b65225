//! What runs have used, for `status` and `results`.

use serde_json::json;

use crate::analysis::results::Cost;
use crate::model::error::grouped;
use crate::model::run::GpuTime;

const MILLISECONDS_AN_HOUR: f64 = 3_600_000.0;

/// Keeps two digits of a small number, which would otherwise look like none.
pub fn hours(hours: f64) -> String {
    match hours {
        100.0.. => grouped(hours.round() as u128),
        0.000_001..0.1 => format!("{hours:.*}", (1.0 - hours.log10().floor()) as usize),
        _ => format!("{hours:.1}"),
    }
}

pub fn lines(cost: &Cost) -> Vec<String> {
    let (GpuTime { used, held }, mut lines) = (cost.gpu_time, Vec::new());
    if held > 0 {
        let [held_hours, used_hours] = [held, used].map(|time| hours(time as f64 / MILLISECONDS_AN_HOUR));
        let percent = (100.0 * used as f64 / held as f64).round();
        lines.push(format!("the runs that have ended held {held_hours} GPU-hours, and used {used_hours} ({percent}%)"));
    }
    if let Some(fraction) = cost.suggested_fraction.filter(|_| cost.is_suggestion_new) {
        lines.push(format!("by the memory and cores that they used, node_fraction = \"{fraction}\" fits the runs"));
    }
    lines
}

pub fn gpu_hours(GpuTime { used, held }: GpuTime) -> serde_json::Value {
    if held == 0 {
        return serde_json::Value::Null;
    }
    json!({ "held": held as f64 / MILLISECONDS_AN_HOUR, "used": used as f64 / MILLISECONDS_AN_HOUR })
}
