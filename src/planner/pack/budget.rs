//! A limit on work that does not depend on the clock.

pub struct Budget {
    steps: usize,
}

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self { steps }
    }

    /// Uses up `steps`. Returns `None` once none are left, so that `?` abandons the work.
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps = self.steps.saturating_sub(steps);
        (self.steps > 0).then_some(())
    }
}
