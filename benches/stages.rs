//! `cargo bench --features bench`

use sweep_planner::bench::{packing, stages};

criterion::criterion_group!(benches, stages, packing);
criterion::criterion_main!(benches);
