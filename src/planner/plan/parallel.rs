//! Spreads work on a large plan over the machine's cores.

use rayon::prelude::*;

/// Below this, starting threads costs more than it saves.
const LEAST_SHARE: usize = 1000;

/// Returns the results of `work` on consecutive parts of `items`, in order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync + Send) -> Vec<R> {
    if items.len() <= LEAST_SHARE {
        return vec![work(items)];
    }
    items.par_chunks(items.len().div_ceil(rayon::current_num_threads()).max(LEAST_SHARE)).map(work).collect()
}
