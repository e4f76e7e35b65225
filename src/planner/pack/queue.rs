//! Deals runs to a fixed number of containers, each of which starts its next run as soon as that has room.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap, VecDeque};

use itertools::Itertools;

use super::fraction::Fraction;
use super::item::Item;

/// The most runs that one container takes. The states of that many fit in a pod's termination message, and their last
/// records in what is kept of its log.
pub const LONGEST_QUEUE: usize = 400;
/// How many queues of equal load are compared for one run.
const CHOICES: usize = 16;

/// What a run takes of a container. A slot is a GPU, or the whole container if it has none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    pub of_each_slot: u64,
    pub slots: u32,
}

impl Need {
    /// The size of a slot. The runner has the same number.
    pub const WHOLE: u64 = 1_000_000_000_000;

    /// Shares are rounded down, so that those which fill a slot exactly do fit.
    pub fn new(fraction: Fraction, gpus: u32) -> Self {
        let (numer, denom) = (u128::from(*fraction.numer()) * u128::from(gpus.max(1)), u128::from(*fraction.denom()));
        let of_each_slot = (numer * u128::from(Self::WHOLE) / denom).min(Self::WHOLE.into()) as u64;
        Self { of_each_slot, slots: numer.div_ceil(denom) as u32 }
    }

    pub fn size(self) -> u128 {
        u128::from(self.of_each_slot) * u128::from(self.slots)
    }
}

/// A run without a duration counts as the shortest.
fn length(item: &Item) -> u64 {
    item.seconds.unwrap_or(1).max(1)
}

/// Returns how much of a container the items take, times how long.
pub fn work(items: &[Item], gpus: u32) -> f64 {
    let work = |item: &Item| Need::new(item.fraction, gpus).size() as f64 * length(item) as f64;
    items.iter().map(work).sum::<f64>() / f64::from(gpus.max(1))
}

/// Returns the items of each queue, the longest first. There are `at_once` queues, or a multiple if they would be too
/// long.
///
/// `traits` are numbers that stand for the values of an item's config. How long a run takes depends on those, so where
/// the loads are equal, it goes to the queue that has the fewest runs like it.
pub fn deal(items: &[Item], gpus: u32, at_once: usize, traits: impl Fn(usize) -> Vec<u64>) -> Vec<Vec<usize>> {
    let mut queues = vec![Vec::new(); at_once * items.len().div_ceil(at_once * LONGEST_QUEUE)];
    let mut by_load: BTreeSet<(u128, usize)> = (0..queues.len()).map(|queue| (0, queue)).collect();
    let mut alike: HashMap<(usize, u64), u32> = HashMap::new();
    let size = |item: usize| Need::new(items[item].fraction, gpus).size();
    for item in (0..items.len()).sorted_by_cached_key(|&item| Reverse((length(&items[item]), size(item)))) {
        let (least, traits) = (by_load.first().map_or(0, |(load, _)| *load), traits(item));
        let lightest = by_load.iter().take_while(|(load, _)| *load == least).take(CHOICES).map(|(_, queue)| *queue);
        let likeness = |queue: &usize| traits.iter().filter_map(|value| alike.get(&(*queue, *value))).sum::<u32>();
        let queue = lightest.min_by_key(likeness).unwrap_or(0);

        queues[queue].push(item);
        traits.iter().for_each(|value| *alike.entry((queue, *value)).or_default() += 1);
        by_load.remove(&(least, queue));
        if queues[queue].len() < LONGEST_QUEUE {
            by_load.insert((least + size(item) * u128::from(length(&items[item])), queue));
        }
    }
    queues.retain(|queue| !queue.is_empty());
    queues
}

/// When and where a run of a queue starts, if every run takes as long as it says.
pub struct Start {
    pub item: usize,
    pub first_slot: u32,
    pub at: u64,
}

/// Plays a queue as the runner will, and returns its runs in the order in which they start.
pub fn simulate(items: &[Item], queue: &[usize], gpus: u32) -> Vec<Start> {
    let need = |item: usize| Need::new(items[item].fraction, gpus);
    let mut waiting: VecDeque<(usize, Need)> = queue.iter().map(|&item| (item, need(item))).collect();
    let smallest = waiting.iter().map(|(_, need)| need.of_each_slot).min().unwrap_or(0);
    let (mut free, mut now) = (vec![Need::WHOLE; gpus.max(1) as usize], 0);
    let (mut running, mut starts) = (BinaryHeap::new(), Vec::new());
    loop {
        let mut position = 0;
        while position < waiting.len() && free.iter().any(|free| *free >= smallest) {
            let (item, Need { of_each_slot, slots }) = waiting[position];
            let taken = free.iter().positions(|free| *free >= of_each_slot).take(slots as usize).collect_vec();
            if taken.len() < slots as usize {
                position += 1;
                continue;
            }
            waiting.remove(position);
            taken.iter().for_each(|&slot| free[slot] -= of_each_slot);
            starts.push(Start { item, first_slot: taken[0] as u32, at: now });
            running.push(Reverse((now + length(&items[item]), of_each_slot, taken)));
        }
        let Some(Reverse((end, of_each_slot, taken))) = running.pop() else { return starts };
        taken.iter().for_each(|&slot| free[slot] += of_each_slot);
        now = end;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn item(numer: u64, denom: u64, seconds: Option<u64>) -> Item {
        Item { fraction: Fraction::new(numer, denom), seconds }
    }

    #[test]
    fn shares_that_fill_a_slot_exactly_fit_it() {
        let items = [item(1, 3, None), item(1, 7, None), item(11, 21, None), item(1, 1_000_000_000, None)];
        let starts = simulate(&items, &[0, 1, 2, 3], 0);
        assert_eq!(starts.iter().map(|start| start.at).collect_vec(), [0, 0, 0, 1]);
    }

    #[test]
    fn runs_of_one_value_are_spread_over_the_queues_wherever_it_stands_in_the_grid() {
        let items = [item(1, 4, None); 40];
        for value_of in [|item: usize| item % 4, |item| item / 10, |item| item / 2 % 4] {
            for queues in [2, 5] {
                let dealt = deal(&items, 1, queues, |item| vec![value_of(item) as u64]);
                let slow = dealt.iter().map(|queue| queue.iter().filter(|&&item| value_of(item) == 3).count());
                let (fewest, most) = slow.minmax().into_option().unwrap();
                assert!(most - fewest <= 1, "{dealt:?}");
            }
        }
    }

    #[test]
    fn too_many_runs_take_further_rounds_of_queues() {
        let dealt = deal(&[item(1, 2, None); 2 * LONGEST_QUEUE + 1], 0, 2, |_| Vec::new());
        assert_eq!(dealt.iter().map(Vec::len).collect_vec(), [201, 200, 200, 200]);
    }

    proptest! {
        #[test]
        fn every_run_starts_once_and_no_container_is_overfull(
            runs in prop::collection::vec((1..=8_u64, 1..50_u64), 1..60), gpus in 0..5_u32, at_once in 1..4_usize,
        ) {
            let items = runs.iter().map(|&(eighths, seconds)| item(eighths, 8, Some(seconds))).collect_vec();
            let mut started = Vec::new();
            for queue in deal(&items, gpus, at_once, |_| Vec::new()) {
                let starts = simulate(&items, &queue, gpus);
                prop_assert!(starts.is_sorted_by_key(|start| start.at));
                for now in starts.iter().map(|start| start.at) {
                    let running = starts.iter().filter(|start| (start.at..start.at + runs[start.item].1).contains(&now));
                    prop_assert!(running.map(|start| runs[start.item].0).sum::<u64>() <= 8);
                }
                started.extend(starts.iter().map(|start| start.item));
            }
            prop_assert_eq!(started.into_iter().sorted().collect_vec(), (0..items.len()).collect_vec());
        }
    }
}
