//! What a batch's plan has to know of the containers that are there already, and which of them gets each added run.

use itertools::Itertools;

use crate::model::run::Recipient;
use crate::planner::pack::{Fraction, LONGEST_QUEUE, Need};

#[derive(Clone, Default)]
pub struct Surroundings {
    /// How many ports have gone to runs that may be neighbours of these.
    pub ports_taken: usize,
    /// Whether runs will be added, for which each container then keeps a whole node.
    pub expects_more_runs: bool,
    /// The live containers that may be handed runs. All runs of their sweep have one shape.
    pub live: Vec<LiveContainer>,
}

#[derive(Clone)]
pub struct LiveContainer {
    pub recipient: Recipient,
    /// The shares of its runs that have not ended.
    pub shares: Vec<Fraction>,
    /// The indices of all runs that it has got.
    pub runs: Vec<usize>,
}

/// The runs that go to one container together.
#[derive(Debug, PartialEq)]
pub(super) struct Portion {
    /// It is `None` for a new container.
    pub recipient: Option<Recipient>,
    pub items: Vec<usize>,
}

/// Gives each run to the fullest container that has room for it now, so that the others can run dry and end. If none
/// has, it gets a new container while there are fewer than `limit`, and otherwise waits in the one with the least to do.
pub(super) fn share_out(shares: &[Fraction], gpus: u32, live: &[LiveContainer], limit: Option<usize>) -> Vec<Portion> {
    struct Choice {
        portion: Portion,
        load: u128,
        length: usize,
    }
    let (size, whole) = (|share: Fraction| Need::new(share, gpus).size(), Need::new(Fraction::from(1), gpus).size());
    let choice = |live: &LiveContainer| Choice {
        portion: Portion { recipient: Some(live.recipient), items: Vec::new() },
        load: live.shares.iter().copied().map(size).sum(),
        length: live.runs.len(),
    };
    let mut choices = live.iter().map(choice).collect_vec();
    for (item, &share) in shares.iter().enumerate() {
        let open = || (0..choices.len()).filter(|&at| choices[at].length < LONGEST_QUEUE);
        let with_room = open().filter(|&at| choices[at].load + size(share) <= whole).max_by_key(|&at| choices[at].load);
        let is_at_limit = limit.is_some_and(|limit| choices.len() >= limit);
        let chosen = with_room.or_else(|| open().filter(|_| is_at_limit).min_by_key(|&at| choices[at].load));
        let chosen = chosen.unwrap_or_else(|| {
            choices.push(Choice { portion: Portion { recipient: None, items: Vec::new() }, load: 0, length: 0 });
            choices.len() - 1
        });
        let choice = &mut choices[chosen];
        choice.portion.items.push(item);
        (choice.load, choice.length) = (choice.load + size(share), choice.length + 1);
    }
    choices.into_iter().map(|choice| choice.portion).filter(|portion| !portion.items.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `live` has the unended runs and the length of each container. Every run takes a quarter.
    fn portions(live: &[(usize, usize)], added: usize, limit: Option<usize>) -> Vec<(Option<usize>, usize)> {
        let quarter = Fraction::new(1, 4);
        let container = |(first_run, &(active, length)): (usize, &(usize, usize))| LiveContainer {
            recipient: Recipient { batch: 0, first_run },
            shares: vec![quarter; active],
            runs: (0..length).collect(),
        };
        let live = live.iter().enumerate().map(container).collect_vec();
        let portions = share_out(&vec![quarter; added], 1, &live, limit).into_iter();
        portions.map(|portion| (portion.recipient.map(|recipient| recipient.first_run), portion.items.len())).collect()
    }

    #[test]
    fn free_slots_are_filled_first_and_the_fullest_container_first_of_all() {
        assert_eq!(portions(&[(1, 4), (3, 4)], 1, None), [(Some(1), 1)]);
        assert_eq!(portions(&[(1, 4), (3, 4)], 6, None), [(Some(0), 3), (Some(1), 1), (None, 2)]);
    }

    #[test]
    fn at_the_limit_runs_wait_in_the_shortest_queue_that_is_not_too_long() {
        assert_eq!(portions(&[(6, 6), (4, 4)], 2, Some(2)), [(Some(1), 2)]);
        assert_eq!(portions(&[(6, 6), (0, LONGEST_QUEUE)], 2, Some(2)), [(Some(0), 2)]);
    }
}
