//! What `plan` says of the sweep before a stage.

use serde_json::{Value as Json, json};

use crate::engine::stages::ParentSweep;
use crate::model::error::count;
use crate::planner::plan::Plan;
use crate::planner::spec::Spec;

fn parents_of(spec: &Spec) -> usize {
    spec.parents.as_ref().filter(|parents| !parents.is_stand_in).map_or(0, |parents| parents.runs.len())
}

pub fn lines(parent: &ParentSweep, plan: &Plan) -> Vec<String> {
    let (name, own_name) = (&parent.name, &plan.spec.name);
    let mut lines = vec![match parents_of(&plan.spec) {
        0 if plan.spec.steering.draws_on_demand() => {
            format!("{own_name}: no parents are known yet; each will get a search of its own")
        }
        0 => format!("{own_name}: no parents are known yet; each will get {}", count(plan.runs.len(), "run")),
        parents => format!("{} from `{name}`, as that was last seen", count(parents, "parent")),
    }];
    match &parent.unfinished {
        Some(why) => lines.push(format!("`{name}` is unfinished: {why}; `apply --wait` first applies and awaits it")),
        None if plan.spec.lacks_parents() => lines.push(format!("`{name}` has ended with no run that can be one")),
        None => {}
    }
    lines
}

pub fn json(parent: &ParentSweep, spec: &Spec) -> Json {
    json!({ "sweep": parent.name, "finished": parent.unfinished.is_none(), "parents": parents_of(spec) })
}
