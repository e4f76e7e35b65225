//! Makes a plan: packs the runs, fills in the keys that depend on where they go, and checks their command lines.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::invocation::Invoker;
use super::placed::{Container, Placed, Plan};
use super::schema;
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::planner::expand::{Run, assign, late_keys};
use crate::planner::expr::Scope;
use crate::planner::pack::{Item, as_float, pack};
use crate::planner::spec::Spec;

/// Ports are handed out from here, torchrun's default, and stay below those that Linux gives to clients.
const PORTS: Range<u16> = 29_500..32_500;

impl Plan {
    pub fn new(spec: Spec, runs: Vec<Run>, run_dirs: String, diagnostics: &mut Diagnostics) -> Result<Self> {
        let runs = runs.into_iter().map(|run| Placed { run, container: 0, devices: 0..0, port: 0, size: 0 }).collect();
        let mut plan = Self { spec, runs, containers: Vec::new(), lower_bound: 0, run_dirs };
        plan.pack(diagnostics);
        plan.keep_whole_under_a_limit(diagnostics);
        plan.fill_late_keys(diagnostics);
        diagnostics.check()?;
        schema::check(&plan, diagnostics);
        let sizes = Invoker::new(&plan, diagnostics).check_all(diagnostics);
        plan.runs.iter_mut().zip(sizes).for_each(|(placed, size)| placed.size = size);
        diagnostics.check().map(|()| plan)
    }

    /// Runs of different shapes never share a container, so each shape is packed by itself.
    fn pack(&mut self, diagnostics: &mut Diagnostics) {
        let variants = &self.spec.variants;
        let first_alike: Vec<usize> = variants
            .iter()
            .map(|variant| variants.iter().take_while(|other| other.shape != variant.shape).count())
            .collect();
        let mut groups = vec![Vec::new(); variants.len()];
        for (position, placed) in self.runs.iter().enumerate() {
            groups[first_alike[placed.run.variant]].push(position);
        }
        let mut ports = PORTS.cycle();
        for (positions, variant) in groups.iter().zip(variants).filter(|(positions, _)| !positions.is_empty()) {
            let item = |&position: &usize| {
                let run = &self.runs[position].run;
                Item { fraction: run.fraction, seconds: run.seconds.map(u64::from) }
            };
            let gpus = variant.shape.resources.gpu;
            let packing = pack(&positions.iter().map(item).collect_vec(), gpus);
            self.lower_bound += packing.lower_bound;
            for placements in packing.containers {
                let runs = placements.iter().map(|placement| positions[placement.item]).collect_vec();
                for ((&position, placement), port) in runs.iter().zip(placements).zip(&mut ports) {
                    let placed = &mut self.runs[position];
                    (placed.container, placed.devices, placed.port) = (self.containers.len(), placement.devices, port);
                }
                self.containers.push(Container { runs });
            }
            let rounded = positions
                .iter()
                .map(|&position| &self.runs[position])
                .find(|placed| placed.devices.len() > 1 && !(placed.run.fraction * u64::from(gpus)).is_integer());
            if let Some(Placed { run, devices, .. }) = rounded {
                let wanted = (as_float(run.fraction * u64::from(gpus)) * 1000.0).round() / 1000.0;
                let notice =
                    Diagnostic::notice(format!("a run that needs {wanted} GPUs gets {} whole ones", devices.len()));
                diagnostics
                    .push(notice.at(variants[run.variant].node_fraction.as_ref().map(|fraction| &fraction.span)));
            }
        }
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
        let mut position = 0;
        while position < self.runs.len() {
            let first = &self.runs[position].run;
            let variant = &self.spec.variants[first.variant];
            let end = position
                + self.runs[position..].iter().take_while(|placed| placed.run.variant == first.variant).count();
            let late = late_keys(variant, &first.config);
            for position in (position..end).take_while(|_| !late.is_empty()) {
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
                Arc::make_mut(&mut config).share_keys_with(&self.runs[position.saturating_sub(1)].run.config);
                self.runs[position].run.config = config;
            }
            position = end;
        }
    }
}
