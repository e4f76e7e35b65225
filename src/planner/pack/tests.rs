use std::collections::BTreeMap;

use itertools::Itertools;
use num_rational::Ratio;
use proptest::prelude::*;

use super::fraction::{Fraction, simplest_fraction, sum_is_at_most_one};
use super::{Item, Packing, pack};

type Exact = Ratio<u128>;

/// Makes items from `(fraction, count, seconds)`.
fn timed(runs: &[(&str, usize, Option<u64>)]) -> Vec<Item> {
    let expand = |&(fraction, count, seconds): &(&str, usize, Option<u64>)| {
        let fraction = fraction.parse().unwrap();
        vec![Item { fraction, seconds }; count]
    };
    runs.iter().flat_map(expand).collect()
}

fn untimed(runs: &[(&str, usize)]) -> Vec<Item> {
    timed(&runs.iter().map(|&(fraction, count)| (fraction, count, None)).collect_vec())
}

fn item(numer: u64, denom: u64) -> Item {
    Item { fraction: Fraction::new(numer, denom), seconds: None }
}

/// Returns how many devices `item` needs. A node without GPUs counts as one device.
fn need(item: &Item, gpus: u32) -> Exact {
    let (numer, denom) = item.fraction.into_raw();
    Exact::new(u128::from(numer) * u128::from(gpus.max(1)), denom.into())
}

/// Packs the items, and checks everything that must hold for any packing.
fn checked(items: &[Item], gpus: u32) -> Packing {
    let packing = pack(items, gpus);
    let members = members(&packing);
    assert!(members.is_sorted() && members.iter().all(|container| container.is_sorted()));
    assert!(members.concat().into_iter().sorted().eq(0..items.len()));
    assert!(packing.lower_bound <= members.len());
    for container in &packing.containers {
        let mut shares: BTreeMap<u32, Vec<(Fraction, u64)>> = BTreeMap::new();
        for placement in container {
            let item = &items[placement.item];
            let width = need(item, gpus).ceil().to_integer() as usize;
            assert_eq!(placement.devices.len(), if gpus == 0 { 0 } else { width });
            let share = (item.fraction * u64::from(gpus.max(1))).min(1.into());
            for device in (placement.devices.start..).take(width) {
                shares.entry(device).or_default().push((share, 1));
            }
        }
        assert!(shares.keys().copied().eq(0..shares.len() as u32));
        assert!(shares.len() as u32 <= gpus.max(1));
        assert!(shares.into_values().all(|on_device| sum_is_at_most_one(on_device.into_iter())));
    }
    packing
}

fn members(packing: &Packing) -> Vec<Vec<usize>> {
    let containers = packing.containers.iter();
    containers.map(|container| container.iter().map(|placement| placement.item).collect()).collect()
}

fn proved_optimum(items: &[Item], gpus: u32) -> usize {
    let packing = checked(items, gpus);
    assert_eq!(packing.containers.len(), packing.lower_bound);
    packing.lower_bound
}

fn seconds_held(items: &[Item], gpus: u32) -> u64 {
    let longest = |container: &Vec<usize>| container.iter().filter_map(|&at| items[at].seconds).max();
    members(&checked(items, gpus)).iter().filter_map(longest).sum()
}

fn plain_first_fit_decreasing(items: &[Item]) -> usize {
    let mut bins: Vec<Vec<(Fraction, u64)>> = Vec::new();
    for fraction in items.iter().map(|item| item.fraction).sorted().rev() {
        let term = (fraction, 1);
        match bins.iter_mut().find(|bin| sum_is_at_most_one(bin.iter().copied().chain([term]))) {
            Some(bin) => bin.push(term),
            None => bins.push(vec![term]),
        }
    }
    bins.len()
}

/// Returns whether `needs`, largest first, can be added to containers whose devices have these `loads`.
fn brute_force(needs: &[Exact], loads: &mut [Vec<Exact>]) -> bool {
    let Some((need, rest)) = needs.split_first() else {
        return true;
    };
    let (width, share) = (need.ceil().to_integer() as usize, *need.min(&1.into()));
    for container in 0..loads.len() {
        let before = loads[container].clone();
        if loads[..container].contains(&before) {
            continue;
        }
        for start in 0..=before.len() - width {
            if start > 0 && before[start - 1] == before[start] {
                continue;
            }
            let devices = &mut loads[container][start..start + width];
            devices.iter_mut().for_each(|load| *load += share);
            if devices.iter().all(|load| *load <= 1.into()) && brute_force(rest, loads) {
                return true;
            }
            loads[container].clone_from(&before);
        }
    }
    false
}

#[test]
fn recorded_sweeps_reach_their_optimum_with_a_proof() {
    let mut total = 0;
    for line in include_str!("../../../tests/data/packing.jsonl").lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let runs: Vec<(String, usize)> = serde_json::from_value(case["runs"].clone()).unwrap();
        let items = untimed(&runs.iter().map(|(f, n)| (f.as_str(), *n)).collect_vec());
        assert_eq!(case["optimal"], proved_optimum(&items, 1), "{line}");
        total += proved_optimum(&items, 0);
    }
    assert_eq!(total, 3640);
}

#[test]
fn beats_first_fit_decreasing() {
    let items = untimed(&[("2/5", 36), ("3/10", 36)]);
    assert_eq!(plain_first_fit_decreasing(&items), 30);
    assert_eq!(proved_optimum(&items, 0), 27);
    assert_eq!(proved_optimum(&untimed(&[("2/5", 20_000), ("3/10", 20_000)]), 0), 15_000);
}

#[test]
fn an_optimum_above_the_linear_program_is_proved_by_search() {
    // The linear program needs only 45.98 bins.
    let runs = [("1/3", 8), ("1/4", 24), ("1/5", 24), ("3/10", 15), ("7/20", 60), ("9/20", 15)];
    assert_eq!(proved_optimum(&untimed(&runs), 0), 47);
}

#[test]
fn a_run_never_straddles_devices() {
    let packing = checked(&untimed(&[("15/800", 53)]), 8);
    assert_eq!((packing.containers.len(), packing.lower_bound), (2, 2));
    let on_each_device = |container: usize| {
        let starts = packing.containers[container].iter().map(|placement| placement.devices.start);
        starts.dedup_with_count().map(|(count, _)| count).collect_vec()
    };
    assert_eq!(on_each_device(0), [6; 8]);
    assert_eq!(on_each_device(1), [5]);
}

#[test]
fn wide_runs_get_whole_devices() {
    let packing = checked(&untimed(&[("3/10", 1), ("1/16", 2), ("1/2", 1)]), 8);
    let devices = packing.containers[0].iter().map(|placement| placement.devices.clone());
    assert_eq!(devices.collect_vec(), [0..3, 3..4, 3..4, 4..8]);
    assert_eq!(proved_optimum(&untimed(&[("1/3", 3)]), 8), 2);
}

#[test]
fn floats_that_should_sum_to_one_share_a_container() {
    for floats in [&[0.05; 20][..], &[0.1, 0.2, 0.7], &[1.0 / 3.0; 3]] {
        let as_item = |&x| Item { fraction: simplest_fraction(x).unwrap(), seconds: None };
        assert_eq!(proved_optimum(&floats.iter().map(as_item).collect_vec(), 0), 1);
    }
}

#[test]
fn no_items_need_no_containers() {
    assert_eq!((proved_optimum(&[], 0), proved_optimum(&[], 8)), (0, 0));
}

#[test]
fn without_durations_neighbours_stay_together() {
    let items = untimed(&[("1/4", 2), ("1/2", 2), ("1/4", 3)]);
    for gpus in [0, 1, 4] {
        assert_eq!(members(&checked(&items, gpus)), [vec![0, 1, 2], vec![3, 4, 5], vec![6]]);
    }
}

#[test]
fn like_durations_share_a_container() {
    let (short, long) = (Some(1), Some(100));
    let alternating = timed(&[("1/4", 1, short), ("1/4", 1, long)]).repeat(8);
    for gpus in [0, 1, 2, 4] {
        assert_eq!(seconds_held(&alternating, gpus), 202);
    }
    let mixed = timed(&[("1/2", 1, long), ("1/4", 2, long), ("1/5", 2, short), ("1/2", 2, short), ("3/10", 2, short)]);
    assert_eq!(seconds_held(&mixed, 0), 102);
}

#[test]
fn durations_never_cost_a_container() {
    let items = timed(&[("3/5", 4, Some(u64::MAX)), ("2/5", 4, None)]);
    assert_eq!(proved_optimum(&items, 0), 4);
}

#[test]
fn sums_just_below_and_above_one_are_told_apart() {
    // Each sum has four prime denominators, and misses 1 by one over their product, which is about 1e-36.
    let under = [
        item(294_695_709, 999_999_001),
        item(636_017_003, 999_999_017),
        item(6_164_960, 999_999_029),
        item(63_121_342, 999_999_043),
    ];
    let over = [
        item(55_125_120, 999_999_001),
        item(110_041_074, 999_999_017),
        item(25_860_657, 999_999_029),
        item(808_972_235, 999_999_103),
    ];
    assert_eq!(checked(&under, 0).containers.len(), 1);
    assert_eq!(checked(&over, 0).containers.len(), 2);
}

#[test]
fn exact_fits_are_found_with_no_common_denominator() {
    let pairs = (0..1000).flat_map(|i| [item(i + 1, 2 * i + 3), item(i + 2, 2 * i + 3)]);
    assert_eq!(proved_optimum(&pairs.collect_vec(), 0), 1000);
}

#[test]
fn simplest_fractions() {
    let simplest = |x| simplest_fraction(x).map(Fraction::into_raw);
    assert_eq!(simplest(0.3333333333), Some((1, 3)));
    assert_eq!(simplest(0.333), Some((333, 1000)));
    assert_eq!(simplest(0.1 + 0.2), Some((3, 10)));
    assert_eq!(simplest(1.0 + 5e-10), Some((1, 1)));
    assert_eq!(simplest(1.0 - 5e-10), Some((1, 1)));
    for x in [0.0, -0.5, 1e-10, 1e-9, 1.000_000_002, 1.5, 1e300, f64::NAN, f64::INFINITY] {
        assert_eq!(simplest(x), None, "{x}");
    }
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, failure_persistence: None, ..ProptestConfig::default() }
}

fn any_item(denominators: impl Strategy<Value = u64>) -> impl Strategy<Value = Item> {
    let parts = (denominators, any::<u64>(), 1..4u64, proptest::option::of(0..4u64));
    parts.prop_map(|(denom, draw, shrink, seconds)| Item { seconds, ..item((draw % denom) / shrink + 1, denom) })
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn small_cases_match_brute_force(
        items in prop::collection::vec(any_item(2..25u64), 1..9),
        gpus in 0..5u32,
    ) {
        let needs = items.iter().map(|item| need(item, gpus)).sorted().rev().collect_vec();
        let empty = vec![Exact::from(0); gpus.max(1) as usize];
        let optimum = (1..).find(|&count| brute_force(&needs, &mut vec![empty.clone(); count]));
        prop_assert_eq!(Some(proved_optimum(&items, gpus)), optimum);
    }

    #[test]
    fn long_division_agrees_with_ratios(items in prop::collection::vec(any_item(1..13u64), 0..6)) {
        let sum: Exact = items.iter().map(|item| need(item, 0)).sum();
        let terms = items.iter().map(|item| (item.fraction, 1));
        prop_assert_eq!(sum_is_at_most_one(terms), sum <= 1.into());
    }

    #[test]
    fn simplest_fraction_is_near(x in prop_oneof![2e-9..1e-7, 1e-7..1.0]) {
        let (numer, denom) = simplest_fraction(x).unwrap().into_raw();
        prop_assert!(denom <= 1_000_000_000);
        prop_assert!((numer as f64 / denom as f64 - x).abs() < 1.000_001e-9);
    }

    #[test]
    fn simplest_fraction_recovers_a_plain_ratio(item in any_item(1..20_000u64)) {
        let (numer, denom) = item.fraction.into_raw();
        prop_assert_eq!(simplest_fraction(numer as f64 / denom as f64), Some(item.fraction));
    }
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn never_worse_than_first_fit_decreasing(
        runs in prop::collection::vec(
            (any_item(prop_oneof![2..25u64, 1..=1_000_000_000u64]), 1..15usize),
            1..9,
        ),
        gpus in 1..17u32,
    ) {
        let items = runs.into_iter().flat_map(|(item, count)| vec![item; count]).collect_vec();
        prop_assert!(checked(&items, 0).containers.len() <= plain_first_fit_decreasing(&items));
        checked(&items, gpus);
    }
}
