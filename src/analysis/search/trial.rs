//! What is known of one config.

/// A share is a quotient of steps and a check is a product, so the two may differ by a rounding error.
pub(super) const ROUNDING: f64 = 1e-9;

/// One config of a search. With `mean_over` it stands for several runs, already averaged.
#[derive(Clone, Debug)]
pub struct Trial {
    /// After the space was edited, an ordered coordinate may lie outside 0..=1, and any may be NaN: a choice that is
    /// gone, or a key that the config lacked.
    pub point: Vec<f64>,
    /// Whether the model chose it. Otherwise it was drawn at random.
    pub is_modelled: bool,
    /// Pairs of a share of its own full length and a value, by rising share. Values may be NaN or infinite. It is empty
    /// without early stopping.
    pub curve: Vec<(f64, f64)>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Running,
    /// Holds the final value, which is NaN if the run diverged or gave none.
    Finished(f64),
    Pruned,
    Failed,
    /// It was cancelled or lost, which says nothing beyond its curve.
    Abandoned,
}

impl Trial {
    /// Returns its first value at or after `share`.
    pub(super) fn value_at(&self, share: f64) -> Option<f64> {
        let position = self.curve.partition_point(|&(at, _)| at < share - ROUNDING);
        self.curve.get(position).map(|&(_, value)| value)
    }

    /// Returns the share of its length that it has reported.
    pub(super) fn progress(&self) -> f64 {
        self.curve.last().map_or(0.0, |&(share, _)| share)
    }

    /// Returns how many of the rising `shares` it has reached.
    pub(super) fn reached(&self, shares: &[f64]) -> usize {
        match self.curve.last() {
            Some(&(last, _)) => shares.iter().take_while(|&&share| last >= share - ROUNDING).count(),
            None => 0,
        }
    }

    /// Whether it failed or diverged, and so ranks last whatever it reported before.
    pub(super) fn is_broken(&self) -> bool {
        match self.outcome {
            Outcome::Failed => true,
            Outcome::Finished(value) => !value.is_finite(),
            _ => self.curve.last().is_some_and(|(_, value)| !value.is_finite()),
        }
    }
}
