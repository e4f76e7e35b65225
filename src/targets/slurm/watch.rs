//! Watches a launch by asking again and again, ever more rarely, since all users of a cluster share one controller.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::observe::Observer;
use crate::model::error::Diagnostics;
use crate::targets::target::Which;
use crate::targets::watch::{InBackground, Watch};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A launch that keeps changing is looked at this often in the end.
const BUSY_PAUSE: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(100);

/// What the watches of one target and the rest of it tell each other.
#[derive(Default)]
pub struct Watches {
    running: AtomicUsize,
    /// Counts what this process has done to any launch, which a watch should soon see the effect of.
    changes: AtomicUsize,
}

impl Watches {
    pub fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    pub fn any_is_running(&self) -> bool {
        self.running.load(Ordering::Relaxed) > 0
    }

    pub fn start(self: Arc<Self>, observer: Arc<Observer>, id: String) -> Box<dyn Watch> {
        self.running.fetch_add(1, Ordering::Relaxed);
        InBackground::start(move |sender| {
            let (mut began, mut last_change, mut last_runs) = (Instant::now(), Instant::now(), None);
            while !sender.is_closed() {
                let (asked, changes) = (Instant::now(), self.changes.load(Ordering::Relaxed));
                let found = observer.observe(Which::Launch(&id), &mut Diagnostics::default());
                let sighting = found.map(|mut launches| launches.pop().map(|launch| launch.status.clone()));
                if let Ok(Some(status)) = &sighting
                    && last_runs.replace(status.runs.clone()).is_none_or(|before| before != status.runs)
                {
                    last_change = Instant::now();
                }
                let (pause, answered) =
                    (pause(began.elapsed(), last_change.elapsed(), asked.elapsed()), Instant::now());
                if sender.blocking_send(sighting).is_err() {
                    break;
                }
                while answered.elapsed() < pause && !sender.is_closed() {
                    std::thread::sleep(TICK);
                    if self.changes.load(Ordering::Relaxed) != changes && answered.elapsed() >= SHORTEST_PAUSE {
                        (began, last_change) = (Instant::now(), Instant::now());
                        break;
                    }
                }
            }
            self.running.fetch_sub(1, Ordering::Relaxed);
        })
    }
}

/// `took` is the time of the last look. A controller that is slow, or that limits requests, is asked less.
fn pause(watched: Duration, quiet: Duration, took: Duration) -> Duration {
    (watched / 30).min(BUSY_PAUSE).max(quiet / 4).max(took * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polls_grow_rarer_with_time_with_quiet_and_with_a_slow_controller() {
        let seconds = |times: [u64; 3]| {
            let [watched, quiet, took] = times.map(Duration::from_secs);
            pause(watched, quiet, took).as_secs()
        };
        assert_eq!(
            [[0, 0, 0], [3600, 0, 0], [20, 20, 0], [3600, 3600, 0], [0, 0, 10]].map(seconds),
            [1, 10, 5, 30, 20]
        );
    }
}
