//! Puts a plan's runs in containers: as few as hold them all at once, or as many as `max_parallel` allows, with queues.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use itertools::Itertools;

use super::placed::{Container, Placed, Plan};
use super::surroundings::{LiveContainer, Surroundings, share_out};
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::run::Recipient;
use crate::model::value::KeyPath;
use crate::planner::pack::{Item, Need, Packing, Placement, as_float, deal, pack, simulate, work};

/// Ports are handed out from here, torchrun's default, and stay below those that Linux gives to clients.
const PORTS: Range<u16> = 29_500..32_500;

/// Runs of one shape. Others never share a container with them.
pub(super) struct Group {
    pub positions: Vec<usize>,
    items: Vec<Item>,
    gpus: u32,
    /// How they would be packed to start all at once.
    packing: Packing,
}

/// A container whose runs are still items of their group, with the devices of each.
type Filled = (Container, Vec<Range<u32>>);

impl Plan {
    pub(super) fn place(&mut self, surroundings: &Surroundings, diagnostics: &mut Diagnostics) {
        let groups = self.groups();
        let filled = match &groups[..] {
            [group] if !surroundings.live.is_empty() => vec![self.shared_out(group, &surroundings.live)],
            _ => self.containers_of(&groups, self.spec.containers_at_once()),
        };
        let mut ports = PORTS.cycle().skip(surroundings.ports_taken % PORTS.len());
        for (group, containers) in groups.into_iter().zip(filled) {
            self.lower_bound += group.packing.lower_bound;
            self.containers_without_queues += group.packing.containers.len();
            for (mut container, devices) in containers {
                container.runs.iter_mut().for_each(|item| *item = group.positions[*item]);
                for ((&position, devices), port) in container.runs.iter().zip(devices).zip(&mut ports) {
                    let placed = &mut self.runs[position];
                    (placed.container, placed.devices, placed.port) = (self.containers.len(), devices, port);
                }
                self.containers.push(container);
            }
            self.tell_of_rounding(&group, diagnostics);
        }
    }

    /// Returns the containers of each group, if `limit` of them may run at once.
    pub(super) fn containers_of(&self, groups: &[Group], limit: Option<usize>) -> Vec<Vec<Filled>> {
        let containers = |(group, queues): (&Group, Option<usize>)| match queues {
            Some(queues) => self.queued(group, queues),
            None => group.packing.containers.iter().map(|placements| at_once(group, placements)).collect(),
        };
        groups.iter().zip(self.queues_of(groups, limit)).map(containers).collect()
    }

    pub(super) fn groups(&self) -> Vec<Group> {
        let variants = &self.spec.variants;
        let first_alike: Vec<usize> = variants
            .iter()
            .map(|variant| variants.iter().take_while(|other| other.shape != variant.shape).count())
            .collect();
        let mut groups = vec![Vec::new(); variants.len()];
        for (position, placed) in self.runs.iter().enumerate() {
            groups[first_alike[placed.run.variant]].push(position);
        }
        let groups = groups.into_iter().zip(variants).filter(|(positions, _)| !positions.is_empty());
        let group = |positions: Vec<usize>, gpus: u32| {
            let items = positions.iter().map(|&position| self.runs[position].item()).collect_vec();
            Group { packing: pack(&items, gpus), positions, items, gpus }
        };
        groups.map(|(positions, variant)| group(positions, variant.shape.resources.gpu)).collect()
    }

    /// Returns how many queues each group gets, or `None` if its containers start all their runs at once.
    fn queues_of(&self, groups: &[Group], limit: Option<usize>) -> Vec<Option<usize>> {
        let needed = |group: &Group| group.packing.containers.len();
        let Some(limit) = limit.filter(|limit| *limit < groups.iter().map(needed).sum()) else {
            return vec![None; groups.len()];
        };
        let shares_containers = groups.iter().any(|group| needed(group) < group.items.len());
        let has_workers = self.spec.variants.iter().any(|variant| variant.shape.resources.workers() > 1);
        // Where runs have a container each, this machine starts the next as soon as one ends. Separate queues could
        // only leave one idle while another has runs to spare.
        let by_default = shares_containers || (self.spec.is_on_this_machine() && limit == 1);
        if has_workers || !self.spec.refill.unwrap_or(by_default) {
            return vec![None; groups.len()];
        }

        // Each further container goes to the group that has the most work for each that it has.
        let (mut shares, works) = (vec![1; groups.len()], groups.iter().map(|group| work(&group.items, group.gpus)));
        let works = works.collect_vec();
        for _ in groups.len()..limit {
            let load = |group: &usize| works[*group] / shares[*group] as f64;
            let open = (0..groups.len()).rev().filter(|&group| shares[group] < needed(&groups[group]));
            if let Some(neediest) = open.max_by(|one, other| load(one).total_cmp(&load(other))) {
                shares[neediest] += 1;
            }
        }
        groups.iter().zip(shares).map(|(group, share)| (share < needed(group)).then_some(share)).collect()
    }

    fn queued(&self, group: &Group, queues: usize) -> Vec<Filled> {
        let keys = if queues > 1 { self.varying_keys() } else { Vec::new() };
        let traits = |item: usize| {
            let run = &self.runs[group.positions[item]].run;
            keys.iter().map(|key| hash_of(key, &format!("{:?}", run.config.at(key)))).collect()
        };
        deal(&group.items, group.gpus, queues, traits).iter().map(|queue| in_turn(group, queue, None)).collect()
    }

    fn shared_out(&self, group: &Group, live: &[LiveContainer]) -> Vec<Filled> {
        let shares = group.items.iter().map(|item| item.fraction).collect_vec();
        let portions = share_out(&shares, group.gpus, live, self.spec.containers_at_once());
        portions.iter().map(|portion| in_turn(group, &portion.items, portion.recipient)).collect()
    }

    fn tell_of_rounding(&self, group: &Group, diagnostics: &mut Diagnostics) {
        let wanted = |placed: &Placed| placed.run.fraction * u64::from(group.gpus);
        let mut runs = group.positions.iter().map(|&position| &self.runs[position]);
        let Some(placed) = runs.find(|placed| placed.devices.len() > 1 && !wanted(placed).is_integer()) else { return };
        let wanted = (as_float(wanted(placed)) * 1000.0).round() / 1000.0;
        let notice =
            Diagnostic::notice(format!("a run that needs {wanted} GPUs gets {} whole ones", placed.devices.len()));
        diagnostics.push(notice.at(self.variant_of(placed).node_fraction.as_ref().map(|fraction| &fraction.span)));
    }
}

fn in_turn(group: &Group, queue: &[usize], recipient: Option<Recipient>) -> Filled {
    let starts = simulate(&group.items, queue, group.gpus);
    let container = Container {
        runs: starts.iter().map(|start| start.item).collect(),
        waiting: starts.iter().filter(|start| start.at > 0).count(),
        seconds: latest(starts.iter().map(|start| Some(start.at + group.items[start.item].seconds?))),
        recipient,
    };
    let width = |item: usize| Need::new(group.items[item].fraction, group.gpus).slots.min(group.gpus);
    (container, starts.iter().map(|start| start.first_slot..start.first_slot + width(start.item)).collect())
}

fn at_once(group: &Group, placements: &[Placement]) -> Filled {
    let runs = placements.iter().map(|placement| placement.item).collect_vec();
    let seconds = latest(runs.iter().map(|&item| group.items[item].seconds));
    (
        Container { runs, waiting: 0, seconds, recipient: None },
        placements.iter().map(|placement| placement.devices.clone()).collect(),
    )
}

fn latest(mut ends: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    ends.try_fold(0, |latest, end| Some(end?.max(latest)))
}

fn hash_of(key: &KeyPath, value: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (key, value).hash(&mut hasher);
    hasher.finish()
}
