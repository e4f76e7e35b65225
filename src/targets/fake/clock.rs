//! A clock that moves only when someone sleeps on it.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::targets::environment::Clock;

/// A test that gets this far is waiting for something that never comes.
const LONGEST_TEST: Duration = Duration::from_secs(7 * 24 * 3600);

type Alarm = Box<dyn FnOnce() + Send>;

pub struct FakeClock {
    start_millis: i64,
    time: Mutex<Time>,
}

#[derive(Default)]
struct Time {
    elapsed: Duration,
    alarms: Vec<(Duration, Alarm)>,
}

impl FakeClock {
    /// A clock that is this far ahead of the right time.
    pub fn ahead_by(error: Duration) -> Self {
        Self { start_millis: 1_800_000_000_000 + error.as_millis() as i64, time: Mutex::default() }
    }

    /// Calls `alarm` once this much more time has been slept.
    pub fn after(&self, delay: Duration, alarm: impl FnOnce() + Send + 'static) {
        let mut time = self.time();
        let due = time.elapsed + delay;
        time.alarms.push((due, Box::new(alarm)));
        time.alarms.sort_by_key(|(due, _)| *due);
    }

    fn time(&self) -> MutexGuard<'_, Time> {
        self.time.lock().unwrap()
    }
}

impl Clock for FakeClock {
    fn now_millis(&self) -> i64 {
        self.start_millis + self.elapsed().as_millis() as i64
    }

    fn elapsed(&self) -> Duration {
        self.time().elapsed
    }

    fn sleep(&self, length: Duration) {
        let mut time = self.time();
        time.elapsed += length;
        let now = time.elapsed;
        let due: Vec<_> = time.alarms.extract_if(.., |(due, _)| *due <= now).collect();
        drop(time);
        assert!(now < LONGEST_TEST, "the test has waited for a week");
        due.into_iter().for_each(|(_, alarm)| alarm());
    }
}
