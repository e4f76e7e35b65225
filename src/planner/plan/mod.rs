//! A sweep and the runs to do in; the plan out: containers, devices, and each run's command line.

mod invocation;
mod parallel;
mod schema;
pub mod select;
mod totals;
mod varying;

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

pub use invocation::{Invoker, is_shared};
pub use parallel::side_by_side;

use crate::model::error::{Diagnostic, Diagnostics, Result, Span};
use crate::model::run::{Member, run_name};
use crate::model::value::{Table, Value};
use crate::planner::expand::{Run, assign, late_keys};
use crate::planner::expr::{Scope, table};
use crate::planner::pack::{Fraction, Item, as_float, pack};
use crate::planner::spec::{Resources, Shape, Spec, Variant};

/// Ports are handed out from here, torchrun's default, and stay below those that Linux gives to clients.
const PORTS: Range<u16> = 29_500..32_500;

pub struct Plan {
    pub spec: Spec,
    /// In run order. A plan may lack some of the sweep's runs, so a position here is not a run's index.
    pub runs: Vec<Placed>,
    pub containers: Vec<Container>,
    /// No packing has fewer containers.
    pub lower_bound: usize,
    /// The folder that holds each run's own.
    pub run_dirs: String,
}

pub struct Placed {
    pub run: Run,
    pub container: usize,
    pub devices: Range<u32>,
    pub port: u16,
    /// About how many bytes its command line, variables and config file take.
    pub size: usize,
}

pub struct Container {
    /// Positions in the plan's runs.
    pub runs: Vec<usize>,
}

/// A plan as it is submitted: one round of a launch.
pub struct Batch {
    pub plan: Plan,
    pub header: crate::model::run::Header,
    /// One for each of the plan's runs.
    pub members: Vec<Member>,
    /// What `retry` plans from.
    pub recipe: String,
    /// The code, unless there is none to send or an earlier round has sent it.
    pub snapshot: Option<Vec<u8>>,
}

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

    /// A limit is split among the kinds of container, so one small container would hold a slot to the end.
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
            let end = position + self.runs[position..].partition_point(|placed| placed.run.variant == first.variant);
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

    /// `launch`, `user`, `git` and `run`, as a run's templates see them.
    fn names_for(&self, placed: &Placed, config_file: Option<&str>) -> Table {
        let dir = self.dir_of(placed);
        let share =
            (placed.run.fraction * u64::from(self.variant_of(placed).shape.resources.gpu)).min(Fraction::from(1));
        let placement = [
            ("dir", dir.as_str().into()),
            ("gpu_count", Value::Int(placed.devices.len() as i64)),
            ("gpu_share", Value::Float(as_float(share))),
            ("port", Value::Int(placed.port.into())),
        ];
        let file = config_file.map(|name| ("config_file", format!("{dir}/{name}").into()));
        let run: Table = identity(&self.spec, &placed.run).into_iter().chain(placement).chain(file).collect();
        let mut names = self.spec.facts.names();
        names.insert("run", run.into());
        names
    }

    /// `max_parallel` and its place, if it holds any container back.
    pub fn limit(&self) -> Option<(usize, &Span)> {
        let limit = self.spec.max_parallel.as_ref().filter(|limit| limit.value < self.containers.len())?;
        Some((limit.value, &limit.span))
    }

    pub fn is_optimal(&self) -> bool {
        self.lower_bound == self.containers.len()
    }

    pub fn dir_of(&self, placed: &Placed) -> String {
        format!("{}/{}", self.run_dirs, placed.run.id)
    }

    pub fn name_of(&self, placed: &Placed) -> String {
        run_name(&self.spec.name, placed.run.index)
    }

    pub fn variant_of(&self, placed: &Placed) -> &Variant {
        &self.spec.variants[placed.run.variant]
    }

    pub fn runs_in<'a>(&'a self, container: &'a Container) -> impl Iterator<Item = &'a Placed> + Clone {
        container.runs.iter().map(|&position| &self.runs[position])
    }

    pub fn shape_of(&self, container: &Container) -> &Shape {
        &self.variant_of(&self.runs[container.runs[0]]).shape
    }

    /// Its runs use the devices from 0 up to this.
    pub fn devices_used(&self, container: &Container) -> u32 {
        self.runs_in(container).map(|placed| placed.devices.end).max().unwrap_or(0)
    }

    /// What the container asks for, after `shrink`.
    pub fn resources_of(&self, container: &Container) -> Resources {
        self.shape_of(container).resources.for_devices(self.devices_used(container))
    }
}

/// What is known of a run before it is placed.
fn identity(spec: &Spec, run: &Run) -> [(&'static str, Value); 4] {
    [
        ("id", run.id.to_string().into()),
        ("name", run_name(&spec.name, run.index).into()),
        ("index", Value::Int(run.index as i64)),
        ("override", spec.variants[run.variant].name.as_deref().map_or(Value::Null, Value::from)),
    ]
}

fn identity_scope(spec: &Spec, run: &Run) -> Scope {
    Scope { config: Some(run.config.clone()), given: Arc::new(Table::from_iter([("run", table(identity(spec, run)))])) }
}
