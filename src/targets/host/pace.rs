//! How often to look at a launch that is being waited for.

use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_EXTRA: Duration = Duration::from_secs(2);

/// A look that has to ask a container engine is slow, so slow looks are made less often.
pub fn pause_after(look_took: Duration) -> Duration {
    SHORTEST_PAUSE + (4 * look_took).min(LONGEST_EXTRA)
}

/// Calls `look` until it returns false.
pub fn repeat_while<E>(mut look: impl FnMut() -> Result<bool, E>) -> Result<(), E> {
    loop {
        let began = Instant::now();
        if !look()? {
            return Ok(());
        }
        std::thread::sleep(pause_after(began.elapsed()));
    }
}
