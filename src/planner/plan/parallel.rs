//! Spreads work on a large plan over the machine's cores.

use std::thread;

/// Below this, starting a thread costs more than it saves.
const LEAST_SHARE: usize = 1000;

/// The results of `work` on consecutive parts of `items`, in order. Only the cuts depend on the machine.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    if items.len() <= LEAST_SHARE {
        return vec![work(items)];
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let parts = items.chunks(items.len().div_ceil(cores).max(LEAST_SHARE));
        let threads: Vec<_> = parts.map(|part| scope.spawn(|| work(part))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
