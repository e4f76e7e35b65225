//! A plan: runs that are placed in containers and on devices.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use crate::model::error::Span;
use crate::model::run::{Header, Recipient, run_name};
use crate::model::value::{Table, Value};
use crate::planner::expand::Run;
use crate::planner::expr::{Scope, table};
use crate::planner::pack::{Fraction, Item, Need, as_float};
use crate::planner::spec::{Resources, Shape, Spec, Variant};

pub struct Plan {
    pub spec: Spec,
    /// In run order. A plan may lack some of the sweep's runs, so a position here is not a run's index.
    pub runs: Vec<Placed>,
    pub containers: Vec<Container>,
    /// How many containers were found to start all runs at once. No packing does that with fewer than `lower_bound`.
    pub containers_without_queues: usize,
    pub lower_bound: usize,
    /// The folder that holds each run's own.
    pub run_dirs: String,
    pub expects_more_runs: bool,
}

pub struct Placed {
    pub run: Run,
    pub container: usize,
    /// A run that waits in a queue takes whichever are free by then.
    pub devices: Range<u32>,
    pub port: u16,
    /// About how many bytes its command line, variables and config file take.
    pub size: usize,
}

pub struct Container {
    /// Positions in the plan's runs, in the order in which they start.
    pub runs: Vec<usize>,
    /// How many of them wait for another to end.
    pub waiting: usize,
    /// How long it is held, if all its runs have a `duration`.
    pub seconds: Option<u64>,
    /// The live container that its runs are offered to. This one starts only if that has ended without them.
    pub recipient: Option<Recipient>,
}

impl Placed {
    pub(super) fn item(&self) -> Item {
        Item { fraction: self.run.fraction, seconds: self.run.seconds.map(u64::from) }
    }
}

impl Plan {
    /// Returns `launch`, `user`, `git`, `run` and `parent`, as a run's templates see them.
    pub(super) fn names_for(&self, placed: &Placed, config_file: Option<&str>) -> Table {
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
        self.variant_of(placed).given_names().iter().for_each(|(name, value)| names.insert(name, value.clone()));
        names
    }

    /// Takes out all runs and containers.
    pub fn clear(&mut self) {
        (self.runs, self.containers, self.lower_bound, self.containers_without_queues) = Default::default();
    }

    /// Returns `max_parallel` and its span, if it holds any container back.
    pub fn limit(&self) -> Option<(usize, &Span)> {
        if self.hands_over() {
            return None;
        }
        let limit = self.spec.max_parallel.as_ref().filter(|limit| limit.value < self.containers.len())?;
        Some((limit.value, &limit.span))
    }

    /// Returns whether it is proved that no fewer containers could start all runs at once.
    pub fn is_optimal(&self) -> bool {
        !self.has_queues() && self.lower_bound == self.containers.len()
    }

    /// Returns whether all containers are of one size. Otherwise no one `max_parallel` would keep a quota in use.
    pub fn has_one_size(&self) -> bool {
        self.containers.iter().map(|container| &self.shape_of(container).resources).all_equal()
    }

    /// Returns whether each run works in a copy of the code. By default it does if runs may share the one that was fetched.
    pub fn has_private_code(&self, header: &Header) -> bool {
        let is_fetched = header.snapshot.is_some() || header.origin.fetch.is_some();
        let may_share = || {
            let has_part = self.runs.iter().any(|placed| !placed.run.fraction.is_integer());
            has_part || self.has_queues() || self.expects_more_runs
        };
        let code = &self.spec.code;
        is_fetched
            && code.workdir_in_run_dir.is_none()
            && code.private.as_ref().map_or_else(may_share, |private| private.value)
    }

    pub fn hands_over(&self) -> bool {
        self.expects_more_runs && self.containers.iter().any(|container| container.recipient.is_some())
    }

    pub fn has_queues(&self) -> bool {
        self.containers.iter().any(|container| container.waiting > 0)
    }

    pub fn need_of(&self, placed: &Placed) -> Need {
        Need::new(placed.run.fraction, self.variant_of(placed).shape.resources.gpu)
    }

    /// Returns how many slots the runner hands out: the devices in use, or one for the whole container.
    pub fn slots_of(&self, container: &Container) -> u32 {
        self.devices_used(container).max(1)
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

    /// Returns how many devices the container's runs use. They are numbered from 0.
    pub fn devices_used(&self, container: &Container) -> u32 {
        if self.expects_more_runs {
            return self.shape_of(container).resources.gpu;
        }
        self.runs_in(container).map(|placed| placed.devices.end).max().unwrap_or(0)
    }

    /// Returns what the container asks for, after `shrink`.
    pub fn resources_of(&self, container: &Container) -> Resources {
        self.shape_of(container).resources.for_devices(self.devices_used(container))
    }
}

/// Returns what is known of a run before it is placed.
fn identity(spec: &Spec, run: &Run) -> [(&'static str, Value); 4] {
    [
        ("id", run.id.to_string().into()),
        ("name", run_name(&spec.name, run.index).into()),
        ("index", Value::Int(run.index as i64)),
        ("override", spec.variants[run.variant].name.as_deref().map_or(Value::Null, Value::from)),
    ]
}

pub(super) fn identity_scope(spec: &Spec, run: &Run) -> Scope {
    let mut given = spec.variants[run.variant].given_names();
    given.insert("run", table(identity(spec, run)));
    Scope { config: Some(run.config.clone()), given: Arc::new(given) }
}
