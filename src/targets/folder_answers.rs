//! Cuts what `templates/folders.sh` prints into its fields, with a buffer of a fixed size.

use memchr::memmem::Finder;

use super::folders::Shell;
use crate::model::error::{Diagnostic, Result};

const BUFFER: usize = 256 << 10;
/// A field that is kept whole has a path or some complaints. Only a file's content is longer, and that is streamed.
const LONGEST_FIELD: usize = 16 << 20;

pub struct Answers<'a> {
    shell: Box<dyn Shell + 'a>,
    /// Finds the random word and the newline that end a field.
    end: Finder<'static>,
    buffer: Vec<u8>,
    /// The part of the buffer that has been received and not yet passed on.
    unread: std::ops::Range<usize>,
}

impl<'a> Answers<'a> {
    pub fn new(shell: Box<dyn Shell + 'a>) -> Self {
        let end = format!("@{:016x}{:016x}\n", fastrand::u64(..), fastrand::u64(..));
        Self { shell, end: Finder::new(&end).into_owned(), buffer: vec![0; BUFFER], unread: 0..0 }
    }

    pub fn end_word(&self) -> String {
        String::from_utf8_lossy(self.end.needle()).trim_end().to_owned()
    }

    pub fn ask(&mut self, request: &[u8]) -> Result<()> {
        self.shell.send(request)
    }

    /// Gives the next field to `on_piece`, a piece at a time.
    pub fn stream(&mut self, on_piece: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let end_length = self.end.needle().len();
        loop {
            let unread = &self.buffer[self.unread.clone()];
            if let Some(length) = self.end.find(unread) {
                self.unread.start += length + end_length;
                return on_piece(&unread[..length]);
            }
            // The last bytes may be the start of the end.
            let passed = unread.len().saturating_sub(end_length - 1);
            let kept = unread.len() - passed;
            on_piece(&unread[..passed])?;
            self.buffer.copy_within(self.unread.start + passed..self.unread.end, 0);
            self.unread = 0..kept;
            self.unread.end += self.shell.receive(&mut self.buffer[kept..])?;
        }
    }

    pub fn field(&mut self) -> Result<Vec<u8>> {
        let mut field = Vec::new();
        self.stream(&mut |piece| {
            field.extend_from_slice(piece);
            match field.len() > LONGEST_FIELD {
                true => {
                    Err(Diagnostic::error("the shell that reads the run folders has answered with nonsense").into())
                }
                false => Ok(()),
            }
        })?;
        Ok(field)
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.field()?).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::io::Read;

    use super::*;
    use crate::targets::folders::shell_is_lost;

    /// Answers with what it was sent, so many bytes at a time.
    struct Echo(VecDeque<u8>, usize);

    impl Shell for Echo {
        fn send(&mut self, bytes: &[u8]) -> Result<()> {
            self.0.extend(bytes);
            Ok(())
        }

        fn receive(&mut self, buffer: &mut [u8]) -> Result<usize> {
            self.0.read(&mut buffer[..self.1]).ok().filter(|length| *length > 0).ok_or_else(|| shell_is_lost("ended"))
        }
    }

    #[test]
    fn fields_are_the_same_wherever_the_stream_is_cut() {
        for step in 1..80 {
            let mut answers = Answers::new(Box::new(Echo(VecDeque::new(), step)));
            let word = answers.end_word();
            let fields = ["", "a\n", &word[..20], &word, ""];
            fields.iter().for_each(|field| answers.ask(format!("{field}{word}\n").as_bytes()).unwrap());
            answers.ask(b"half a field").unwrap();
            assert_eq!(fields.map(|_| answers.text().unwrap()), fields);
            assert!(answers.text().is_err());
        }
    }
}
