//! Makes several slow requests at a time.

use rayon::prelude::*;

use crate::model::error::{Diagnostic, Result};

/// The threads mostly wait, so there are more of them than cores.
const THREADS: usize = 8;

/// After a failure no more items are begun, but none is left half done.
pub fn try_for_each<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<()> + Sync + Send) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(items.len().clamp(1, THREADS)).build();
    let pool = pool.map_err(|error| Diagnostic::error(format!("cannot start threads: {error}")))?;
    pool.install(|| items.par_iter().with_max_len(1).try_for_each(work))
}
