//! Lists of item indices, in one allocation, since there may be a million of them.

#[derive(Default)]
pub struct Bins {
    members: Vec<usize>,
    ends: Vec<usize>,
}

impl Bins {
    pub fn push(&mut self, bin: impl IntoIterator<Item = usize>) {
        self.members.extend(bin);
        self.ends.push(self.members.len());
    }

    /// Replaces each item `i` with `new_index[i]`.
    pub fn renumber(&mut self, new_index: &[usize]) {
        for member in &mut self.members {
            *member = new_index[*member];
        }
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, bin: usize) -> &[usize] {
        let start = bin.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.members[start..self.ends[bin]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        (0..self.count()).map(|bin| self.get(bin))
    }
}
