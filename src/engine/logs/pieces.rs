//! Joins a line that was too long for the log, and so came in pieces with other runs' lines between them.

use std::collections::BTreeMap;

use crate::model::error::Result;

/// A piece of this length may be followed by more.
const PIECE: usize = 3700;
/// Beyond this length a line is handed on in parts.
const LONGEST_HELD: usize = 32 << 20;

type OnWhole<'a> = dyn FnMut(usize, &[u8]) -> Result<()> + 'a;

/// The starts of lines, by run.
#[derive(Default)]
pub struct Pieces(BTreeMap<usize, Vec<u8>>);

impl Pieces {
    pub fn add(&mut self, run: usize, text: &[u8], continues: bool, on_whole: &mut OnWhole<'_>) -> Result<()> {
        let mut held = self.0.remove(&run).unwrap_or_default();
        if !continues && !held.is_empty() {
            on_whole(run, &std::mem::take(&mut held))?;
        }
        held.extend_from_slice(text);
        if text.len() < PIECE || held.len() > LONGEST_HELD {
            return on_whole(run, &held);
        }
        self.0.insert(run, held);
        Ok(())
    }

    pub fn finish(self, on_whole: &mut OnWhole<'_>) -> Result<()> {
        self.0.into_iter().try_for_each(|(run, text)| on_whole(run, &text))
    }
}
