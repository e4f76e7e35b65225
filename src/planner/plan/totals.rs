//! What a plan asks for, and how well it uses that.

use serde::{Serialize, Serializer};

use super::placed::{Container, Plan};
use crate::model::error::{count, grouped};
use crate::planner::pack::as_float;

/// A number of GPUs, which is whole unless the scheduler hands out parts of one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gpus {
    thousandths: u64,
}

impl Gpus {
    pub fn number(self) -> f64 {
        self.thousandths as f64 / 1000.0
    }

    /// Returns `1 GPU` or `1.5 GPUs`, or `None` for none.
    pub fn counted(self) -> Option<String> {
        let (whole, part) = (self.thousandths / 1000, self.thousandths % 1000);
        match (whole, part) {
            (0, 0) => None,
            (_, 0) => Some(count(whole as usize, "GPU")),
            _ => Some(format!("{}.{} GPUs", grouped(whole.into()), format!("{part:03}").trim_end_matches('0'))),
        }
    }
}

impl std::fmt::Display for Gpus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.number().fmt(f)
    }
}

impl Serialize for Gpus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.thousandths % 1000 {
            0 => serializer.serialize_u64(self.thousandths / 1000),
            _ => serializer.serialize_f64(self.number()),
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Totals {
    pub gpus: Gpus,
    pub tpu_chips: u64,
    /// From 0 to 1: the share of the GPUs that the runs need, or of the containers if there are no GPUs.
    pub fullness: f64,
    /// A container is held until its last run ends. `None` unless every run has a `duration`.
    pub container_hours: Option<f64>,
    pub gpu_hours: Option<f64>,
}

impl Plan {
    /// Returns the share, from 0 to 1, that the runs which start at once need of what their container asks for.
    pub fn fullness_of(&self, container: &Container) -> f64 {
        let needed: f64 = self
            .runs_in(container)
            .take(container.runs.len() - container.waiting)
            .map(|placed| as_float(placed.run.fraction))
            .sum();
        match self.shape_of(container).resources.gpu {
            0 => needed,
            node => needed * f64::from(node) / f64::from(self.resources_of(container).gpu),
        }
    }

    /// Returns the container's GPUs on all of its nodes together.
    pub fn gpus_of(&self, container: &Container) -> Gpus {
        let resources = self.resources_of(container);
        let each = (self.spec.part_of_each_gpu() * 1000.0).round() as u64;
        Gpus { thousandths: each * u64::from(resources.gpu) * u64::from(resources.workers()) }
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals { container_hours: Some(0.0), gpu_hours: Some(0.0), ..Totals::default() };
        let (mut of_gpus, mut of_containers) = (0.0, 0.0);
        for container in &self.containers {
            let (gpus, fullness) = (self.gpus_of(container), self.fullness_of(container));
            let resources = &self.shape_of(container).resources;
            let hours = container.seconds.map(|seconds| seconds as f64 / 3600.0);
            totals.gpus.thousandths += gpus.thousandths;
            totals.tpu_chips += resources.tpu.as_ref().map_or(0, |tpu| u64::from(tpu.chips * resources.slices));
            totals.container_hours =
                totals.container_hours.zip(hours).map(|(sum, hours)| sum + hours * f64::from(resources.workers()));
            totals.gpu_hours = totals.gpu_hours.zip(hours).map(|(sum, hours)| sum + hours * gpus.number());
            of_gpus += fullness * gpus.number();
            of_containers += fullness;
        }
        totals.fullness = if totals.gpus.thousandths > 0 {
            of_gpus / totals.gpus.number()
        } else {
            of_containers / self.containers.len() as f64
        };
        totals
    }
}
