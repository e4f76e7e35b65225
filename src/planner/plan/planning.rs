//! Makes a plan: packs the runs, fills in the keys that depend on where they go, and checks their command lines.

use std::sync::Arc;

use super::invocation::Invoker;
use super::placed::{Placed, Plan};
use super::schema;
use super::surroundings::Surroundings;
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::planner::expand::{Run, ValueBudget, assign, late_keys};
use crate::planner::expr::{Scope, StepBudget};
use crate::planner::spec::Spec;

impl Plan {
    pub fn new(
        spec: Spec,
        runs: Vec<Run>,
        run_dirs: String,
        surroundings: &Surroundings,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self> {
        let runs = runs.into_iter().map(|run| Placed { run, container: 0, devices: 0..0, port: 0, size: 0 }).collect();
        let mut plan = Self {
            spec,
            runs,
            containers: Vec::new(),
            lower_bound: 0,
            containers_without_queues: 0,
            run_dirs,
            expects_more_runs: surroundings.expects_more_runs,
        };
        plan.place(surroundings, diagnostics);
        plan.keep_whole_under_a_limit(diagnostics);
        plan.fill_late_keys(diagnostics);
        diagnostics.check()?;
        schema::check(&plan, diagnostics);
        let sizes = Invoker::new(&plan, diagnostics).check_all(diagnostics);
        plan.runs.iter_mut().zip(sizes).for_each(|(placed, size)| placed.size = size);
        diagnostics.check().map(|()| plan)
    }

    /// Turns `shrink` off under `max_parallel`. The limit is split among the kinds of container, so one small container
    /// would hold a slot to the end.
    fn keep_whole_under_a_limit(&mut self, diagnostics: &mut Diagnostics) {
        let Some((_, span)) = self.limit() else { return };
        if self.spec.variants.iter().any(|variant| variant.shape.resources.shrink) {
            diagnostics
                .push(Diagnostic::notice("`shrink` is off, because containers take turns under this limit").at(span));
            self.spec.variants.iter_mut().for_each(|variant| variant.shape.resources.shrink = false);
        }
    }

    fn fill_late_keys(&mut self, diagnostics: &mut Diagnostics) {
        let (mut steps, mut values) = (StepBudget::for_runs(self.runs.len()), ValueBudget::default());
        let mut position = 0;
        while position < self.runs.len() {
            let first = &self.runs[position].run;
            let variant = &self.spec.variants[first.variant];
            let end = position
                + self.runs[position..].iter().take_while(|placed| placed.run.variant == first.variant).count();
            let late = late_keys(variant, &first.config);
            let start = position;
            for position in (start..end).take_while(|_| !late.is_empty()) {
                let _share = steps.next_run();
                let given = Arc::new(self.names_for(&self.runs[position], None));
                let mut config = self.runs[position].run.config.clone();
                for key in &late {
                    let value = key.formula.eval(&Scope { config: Some(config.clone()), given: given.clone() });
                    let table = Arc::make_mut(&mut config);
                    let done =
                        value.and_then(|value| assign(&self.spec, variant, table, &key.path, &key.formula.key, value));
                    if diagnostics.keep(done).is_none() {
                        return;
                    }
                }
                let foreseen = if position == start { end - start - 1 } else { 0 };
                if diagnostics.keep(values.charge(&late, &config, foreseen as u128)).is_none() {
                    return;
                }
                Arc::make_mut(&mut config).share_keys_with(&self.runs[position.saturating_sub(1)].run.config);
                self.runs[position].run.config = config;
            }
            position = end;
        }
    }
}
