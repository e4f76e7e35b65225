//! The one loop that repeats a request through faults that may pass.

use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};

/// How often a pause looks whether its request is still wanted.
const TICK: Duration = Duration::from_millis(50);

pub struct Retry<'a, E> {
    /// Each pause is twice the last, up to the longest, and is then lengthened by up to as much again at random.
    pub first_pause: Duration,
    pub longest_pause: Duration,
    /// Says whether to try again after a failure, and if so how much longer than usual to pause first.
    pub decide: &'a dyn Fn(&E, Tries) -> Option<Duration>,
    /// Once this holds, the last failure stands. A request that is in flight is never dropped.
    pub is_abandoned: &'a dyn Fn() -> bool,
}

/// How far a request has come.
#[derive(Clone, Copy)]
pub struct Tries {
    /// How often it has been repeated so far.
    pub repeats: u32,
    pub elapsed: Duration,
}

impl<E: Clone> Retry<'_, E> {
    pub async fn run<T>(&self, attempt: impl AsyncFn() -> Result<T, E>) -> Result<T, E> {
        self.run_sleeping_with(tokio::time::sleep, attempt).await
    }

    /// Does the same as `run` for a request that blocks its thread. It needs no async runtime.
    pub fn run_blocking<T>(&self, attempt: impl Fn() -> Result<T, E>) -> Result<T, E> {
        let sleep = |time| async move { std::thread::sleep(time) };
        futures::executor::block_on(self.run_sleeping_with(sleep, async || attempt()))
    }

    async fn run_sleeping_with<T, S: Future<Output = ()>>(
        &self,
        sleep: impl Fn(Duration) -> S,
        attempt: impl AsyncFn() -> Result<T, E>,
    ) -> Result<T, E> {
        let (began, mut repeats) = (Instant::now(), 0);
        // backon's own sleep cannot be cut short, so it only notes the pause, and the next attempt sits it out.
        let pending = std::cell::Cell::new(None::<(E, Duration)>);
        let paused_attempt = || async {
            if let Some((failure, pause)) = pending.take() {
                let resume = Instant::now() + pause;
                while !(self.is_abandoned)() && Instant::now() < resume {
                    sleep(resume.saturating_duration_since(Instant::now()).min(TICK)).await;
                }
                if (self.is_abandoned)() {
                    return Err(failure);
                }
            }
            attempt().await
        };
        let pauses = ExponentialBuilder::new().with_min_delay(self.first_pause).with_max_delay(self.longest_pause);
        paused_attempt
            .retry(pauses.without_max_times().with_jitter())
            .sleep(|_| async {})
            .adjust(|failure, pause| {
                let extra = (self.decide)(failure, Tries { repeats, elapsed: began.elapsed() })?;
                repeats += 1;
                pause.map(|pause| pause + extra).filter(|_| !(self.is_abandoned)())
            })
            .notify(|failure, pause| {
                tracing::debug!(?pause, "repeating a request that failed");
                pending.set(Some((failure.clone(), pause)));
            })
            .await
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Each attempt fails with its own number, up to the one that succeeds. Returns the result and the attempts.
    fn outcome(succeeds_at: u32, most_repeats: u32, abandoned_at: u32, pause: Duration) -> (Result<(), u32>, u32) {
        let (attempts, looks) = (Cell::new(0), Cell::new(0));
        let retry = Retry {
            first_pause: pause,
            longest_pause: pause,
            decide: &|_, tries| (tries.repeats < most_repeats).then_some(Duration::ZERO),
            is_abandoned: &|| looks.replace(looks.get() + 1) >= abandoned_at,
        };
        let result = retry.run_blocking(|| {
            attempts.set(attempts.get() + 1);
            if attempts.get() == succeeds_at { Ok(()) } else { Err(attempts.get()) }
        });
        (result, attempts.get())
    }

    #[test]
    fn a_request_is_repeated_until_it_succeeds_or_its_caller_gives_up() {
        assert_eq!(outcome(3, 5, u32::MAX, Duration::ZERO), (Ok(()), 3));
        assert_eq!(outcome(9, 2, u32::MAX, Duration::ZERO), (Err(3), 3));
    }

    #[test]
    fn a_request_that_is_abandoned_during_its_pause_is_not_sent_again() {
        assert_eq!(outcome(2, 5, 1, Duration::from_secs(3600)), (Err(1), 1));
    }
}
