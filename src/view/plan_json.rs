//! A plan as JSON, one run to a line. It is written by hand and in pieces, since it may take a gigabyte.

use std::fmt::Write;

use itertools::Itertools;
use serde_json::json;

use crate::error::Result;
use crate::plan::select::Standing;
use crate::plan::{Invoker, Plan};
use crate::value::text::{STRICT_JSON, write_escaped, write_table_literal};

pub fn write(plan: &Plan, standings: Option<&[Standing]>, out: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    let totals = plan.totals();
    let head = json!({
        "name": plan.spec.name,
        "target": plan.spec.target.to_string(),
        "lower_bound": plan.lower_bound,
        "optimal": plan.lower_bound == plan.containers.len(),
        "gpus": totals.gpus,
        "gpu_hours": totals.gpu_hours,
    });
    out(&format!("{},\n\"runs\":[", head.to_string().trim_end_matches('}')))?;
    let (mut invoker, mut line) = (Invoker::quiet(plan), String::new());
    for (position, placed) in plan.runs.iter().enumerate() {
        let run = &placed.run;
        line.clear();
        _ = write!(
            line,
            "{}\n{{\"index\":{},\"id\":\"{}\",\"name\":",
            if position == 0 { "" } else { "," },
            run.index,
            run.id
        );
        write_escaped(&mut line, &plan.name_of(placed));
        line.push_str(",\"config\":");
        write_table_literal(&mut line, &run.config, &STRICT_JSON);
        line.push_str(",\"argv\":[");
        for word in invoker.invocation(placed)?.words.iter() {
            write_escaped(&mut line, word);
            line.push(',');
        }
        line.pop();
        _ = write!(line, "],\"node_fraction\":\"{}\",\"gpus\":[{}]", run.fraction, placed.devices.clone().format(","));
        let standing = standings.map_or(Standing::New, |standings| standings[position]);
        _ = write!(line, ",\"container\":{},\"standing\":\"{}\"}}", placed.container, standing.word());
        out(&line)?;
    }
    out("\n],\n\"containers\":[")?;
    for (index, container) in plan.containers.iter().enumerate() {
        let (comma, gpus) = (if index == 0 { "" } else { "," }, plan.resources_of(container).gpu);
        let runs = plan.runs_in(container).map(|placed| placed.run.index).format(",");
        out(&format!("{comma}\n{{\"index\":{index},\"runs\":[{runs}],\"gpus\":{gpus}}}"))?;
    }
    out("\n]}\n")
}
