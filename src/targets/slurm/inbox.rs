//! The cancels in a launch's `inbox`. Slurm may forget a task that is cancelled while it waits, so only these tell.

use std::collections::HashMap;

use crate::model::run::Member;

/// For each word, the latest batch that a cancel of it covers.
pub struct Cancels<'a>(HashMap<&'a str, u32>);

impl<'a> Cancels<'a> {
    pub fn parse(inbox: &'a str) -> Self {
        let mut words = HashMap::new();
        for mut line in inbox.lines().filter_map(|line| line.strip_prefix("cancel ")).map(|line| line.split(' ')) {
            let Some(batch) = line.next().and_then(|batch| batch.parse::<u32>().ok()) else { continue };
            line.for_each(|word| _ = words.entry(word).and_modify(|last| *last = batch.max(*last)).or_insert(batch));
        }
        Self(words)
    }

    pub fn include(&self, member: &Member, batch: u32) -> bool {
        let covers = |word: &str| self.0.get(word).is_some_and(|last| batch <= *last);
        !self.0.is_empty() && (covers("all") || covers(&member.index.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancel_does_not_reach_a_later_retry() {
        let cancels = Cancels::parse("cancel 0 all\ndismiss 5\ncancel 2 4 4a1\n");
        let includes = |(index, batch)| cancels.include(&Member { index, ..Member::default() }, batch);
        assert_eq!([(3, 0), (3, 1), (4, 2), (4, 3)].map(includes), [true, false, true, false]);
    }
}
