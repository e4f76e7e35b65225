//! A snapshot, cut into pieces that each fit a ConfigMap. The runner joins them, and checks the hash of the whole.
//!
//! Each piece is a volume of its own. The runner's input volume would keep them in the node's memory, and the kubelet
//! writes all of that volume again for each message to the inbox.

use super::folders::{CODE, CODE_KEY};
use super::names;
use crate::model::run::Header;

/// This is all that a ConfigMap holds.
pub const PIECE_BYTES: usize = 1 << 20;
/// The cluster's database keeps the pieces until the launch is deleted, and by default has 2 GB for everything.
pub const MOST_PIECES: usize = 32;

pub struct Piece {
    pub config_map: String,
    pub volume: String,
    /// Where a pod mounts it.
    pub folder: String,
}

/// Returns the pieces of the launch's snapshot in order. All of its batches mount the same ones.
pub fn of(header: &Header) -> Vec<Piece> {
    let count = match (&header.snapshot, header.snapshot_bytes) {
        (None, _) => 0,
        (Some(_), None) => 1,
        (Some(_), Some(bytes)) => bytes.div_ceil(PIECE_BYTES).min(MOST_PIECES),
    };
    let piece = |number| Piece {
        config_map: names::code_config_map(header, number),
        volume: format!("sweep-code-{number:02}"),
        folder: format!("{CODE}/{number:02}"),
    };
    (0..count).map(piece).collect()
}

/// Returns the line of a runner's input that says where they are.
pub(super) fn runner_setting(header: &Header) -> Option<String> {
    header.snapshot.as_ref().map(|_| format!("\nsweep_snapshot_pieces='{CODE}/*/{CODE_KEY}'"))
}
