//! A command line held in one buffer, since a sweep may make tens of millions of words.

#[derive(Clone, Debug, Default)]
pub struct Words {
    text: String,
    ends: Vec<usize>,
}

impl Words {
    /// Linux refuses to start a program with a longer argument or variable.
    pub const MAX_WORD: usize = 131_071;

    pub fn push(&mut self, word: &str) {
        self.push_with(|text| text.push_str(word));
    }

    /// Adds the word that `write` appends to the buffer, and returns it.
    pub fn push_with(&mut self, write: impl FnOnce(&mut String)) -> &str {
        let start = self.text.len();
        write(&mut self.text);
        self.ends.push(self.text.len());
        &self.text[start..]
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    /// Returns how many bytes the words take when a program is started. Each also needs a NUL and a pointer.
    pub fn size(&self) -> usize {
        self.text.len() + 9 * self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.text[start..end])
    }
}
