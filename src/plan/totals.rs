//! What a plan asks for, and how well it uses that.

use super::{Container, Plan};

#[derive(Debug, Default, PartialEq)]
pub struct Totals {
    pub gpus: u64,
    pub tpu_chips: u64,
    /// From 0 to 1: the share of the GPUs that the runs need, or of the containers if there are no GPUs.
    pub fullness: f64,
    /// A container is held until its last run ends. `None` unless every run has a `duration`.
    pub container_hours: Option<f64>,
    pub gpu_hours: Option<f64>,
}

impl Plan {
    /// From 0 to 1: the share of what the container asks for that its runs need.
    pub fn fullness_of(&self, container: &Container) -> f64 {
        let needed: f64 = self
            .runs_in(container)
            .map(|placed| *placed.run.fraction.numer() as f64 / *placed.run.fraction.denom() as f64)
            .sum();
        match self.shape_of(container).resources.gpu {
            0 => needed,
            node => needed * f64::from(node) / f64::from(self.resources_of(container).gpu),
        }
    }

    /// On all of its nodes.
    pub fn gpus_of(&self, container: &Container) -> u64 {
        let resources = self.resources_of(container);
        u64::from(resources.gpu) * u64::from(resources.workers())
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals { container_hours: Some(0.0), gpu_hours: Some(0.0), ..Totals::default() };
        let (mut of_gpus, mut of_containers) = (0.0, 0.0);
        for container in &self.containers {
            let (gpus, fullness) = (self.gpus_of(container), self.fullness_of(container));
            let resources = &self.shape_of(container).resources;
            let longest = self.runs_in(container).try_fold(0, |longest, placed| Some(placed.run.seconds?.max(longest)));
            let hours = longest.map(|seconds| f64::from(seconds) / 3600.0);
            totals.gpus += gpus;
            totals.tpu_chips += resources.tpu.as_ref().map_or(0, |tpu| u64::from(tpu.chips * resources.slices));
            totals.container_hours =
                totals.container_hours.zip(hours).map(|(sum, hours)| sum + hours * f64::from(resources.workers()));
            totals.gpu_hours = totals.gpu_hours.zip(hours).map(|(sum, hours)| sum + hours * gpus as f64);
            of_gpus += fullness * gpus as f64;
            of_containers += fullness;
        }
        totals.fullness =
            if totals.gpus > 0 { of_gpus / totals.gpus as f64 } else { of_containers / self.containers.len() as f64 };
        totals
    }
}
