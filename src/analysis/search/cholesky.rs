//! The little linear algebra that the model needs.
//!
//! Libraries pick their order of summation by the processor, and a suggestion must be the same on every machine.

/// Returns the dot product, over the length of the shorter slice.
pub fn dot(mut a: &[f64], mut b: &[f64]) -> f64 {
    // Four sums let the compiler use vector instructions, and patterns are quick in an unoptimised build too.
    let mut sums = [0.0; 4];
    while let ([a0, a1, a2, a3, a_rest @ ..], [b0, b1, b2, b3, b_rest @ ..]) = (a, b) {
        sums = [sums[0] + *a0 * *b0, sums[1] + *a1 * *b1, sums[2] + *a2 * *b2, sums[3] + *a3 * *b3];
        (a, b) = (a_rest, b_rest);
    }
    let mut sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    while let ([a0, a_rest @ ..], [b0, b_rest @ ..]) = (a, b) {
        sum += *a0 * *b0;
        (a, b) = (a_rest, b_rest);
    }
    sum
}

/// The lower triangle L of a symmetric matrix L Lᵀ, which grows by a row at a time.
#[derive(Default)]
pub struct Cholesky {
    rows: Vec<Vec<f64>>,
}

impl Cholesky {
    pub fn size(&self) -> usize {
        self.rows.len()
    }

    /// Adds a row of the matrix, given as its entries before the diagonal and the one on it. Returns `None` if the
    /// matrix is then not positive definite.
    pub fn push(&mut self, mut row: Vec<f64>, diagonal: f64) -> Option<()> {
        self.solve_lower(&mut row);
        let rest = diagonal - dot(&row, &row);
        if !rest.is_finite() || rest <= 0.0 {
            return None;
        }
        row.push(rest.sqrt());
        self.rows.push(row);
        Some(())
    }

    /// Replaces `values` by L⁻¹ `values`.
    pub fn solve_lower(&self, values: &mut [f64]) {
        for (i, row) in self.rows.iter().enumerate() {
            values[i] = (values[i] - dot(row, &values[..i])) / row[i];
        }
    }

    /// Replaces `values` by (L Lᵀ)⁻¹ `values`.
    pub fn solve(&self, values: &mut [f64]) {
        self.solve_lower(values);
        for (i, row) in self.rows.iter().enumerate().rev() {
            let solved = values[i] / row[i];
            values[i] = solved;
            for (value, entry) in values[..i].iter_mut().zip(row) {
                *value -= solved * entry;
            }
        }
    }

    /// Returns the rows of the lower triangle of (L Lᵀ)⁻¹.
    pub fn inverse(&self) -> Vec<Vec<f64>> {
        let size = self.rows.len();
        // These are the columns of L⁻¹, each from the diagonal down.
        let mut columns = Vec::with_capacity(size);
        for j in 0..size {
            let mut column = Vec::with_capacity(size - j);
            column.push(1.0 / self.rows[j][j]);
            for (i, row) in self.rows.iter().enumerate().skip(j + 1) {
                column.push(-dot(&row[j..], &column) / row[i]);
            }
            columns.push(column);
        }
        (0..size).map(|i| (0..=i).map(|j| dot(&columns[i], &columns[j][i - j..])).collect()).collect()
    }
}
