//! The last lines of each run in a log, in bounded memory however long they are.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;

use crate::model::error::{Diagnostic, Result};

/// A longer line waits in a temporary file.
const LONGEST_HELD: usize = 64 << 10;

pub struct Tail {
    length: usize,
    /// By run. `None` is the container itself.
    kept: BTreeMap<Option<usize>, VecDeque<Kept>>,
    file: Option<File>,
}

enum Kept {
    Held(Vec<u8>),
    Filed { offset: u64, length: usize },
}

impl Tail {
    pub fn new(length: usize) -> Self {
        Self { length, kept: BTreeMap::new(), file: None }
    }

    pub fn add(&mut self, run: Option<usize>, text: &[u8]) -> Result<()> {
        let line =
            if text.len() <= LONGEST_HELD { Kept::Held(text.to_vec()) } else { self.file(text).map_err(no_room)? };
        let lines = self.kept.entry(run).or_default();
        lines.push_back(line);
        if lines.len() > self.length {
            lines.pop_front();
        }
        Ok(())
    }

    fn file(&mut self, text: &[u8]) -> io::Result<Kept> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let offset = file.stream_position()?;
        file.write_all(text).map(|()| Kept::Filed { offset, length: text.len() })
    }

    /// Hands on the lines, run by run.
    pub fn replay(mut self, on_line: &mut impl FnMut(Option<usize>, &[u8]) -> Result<()>) -> Result<()> {
        // What `setup` said matters to a run only if the run has said nothing itself.
        if self.kept.len() > 1 {
            self.kept.remove(&None);
        }
        for (run, lines) in self.kept {
            for line in lines {
                let text = match line {
                    Kept::Held(text) => text,
                    Kept::Filed { offset, length } => {
                        let mut text = vec![0; length];
                        self.file.iter().try_for_each(|file| file.read_exact_at(&mut text, offset)).map_err(no_room)?;
                        text
                    }
                };
                on_line(run, &text)?;
            }
        }
        Ok(())
    }
}

fn no_room(error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot keep a long line of the log in a temporary file: {error}"))
        .hint("set TMPDIR to a folder that has room")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lines_come_back_whole_and_in_order_without_being_held() {
        let long = |letter| vec![letter; LONGEST_HELD + 1];
        let lines = [(0, long(b'a')), (1, long(b'b')), (0, b"short".to_vec()), (0, long(b'c'))];
        let mut tail = Tail::new(2);
        lines.iter().for_each(|(run, text)| tail.add(Some(*run), text).unwrap());
        assert_eq!(tail.kept.values().flatten().filter(|line| matches!(line, Kept::Held(_))).count(), 1);
        let mut given = Vec::new();
        tail.replay(&mut |run, text| {
            given.push((run.unwrap(), text.to_vec()));
            Ok(())
        })
        .unwrap();
        assert!(given == [2, 3, 1].map(|at| lines[at].clone()));
    }
}
