//! Products and updates of a matrix and vectors, for every storage and structure, with any operand conjugated.

mod product;
mod update;

use core::ops::Range;

pub use product::Product;
pub use update::Update;

/// Which elements of a column-major matrix are stored, and where.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Columns {
    pub rows: usize,
    pub cols: usize,
    /// How many diagonals are stored below the main one, and how many above.
    pub lower: usize,
    pub upper: usize,
    /// The offset of element `(i, j)` is `corner + i + j pitch + bend j (j + 1) / 2`.
    pub corner: usize,
    pub pitch: usize,
    /// How much longer each packed column is than the one before.
    pub bend: isize,
}

impl Columns {
    /// The rows of column `j` that are stored.
    #[inline(always)]
    pub fn held(&self, j: usize) -> Range<usize> {
        j.saturating_sub(self.upper).min(self.rows)..self.rows.min(j + self.lower + 1)
    }

    /// The offset of a stored element.
    #[inline(always)]
    pub fn offset(&self, i: usize, j: usize) -> usize {
        let curve = self.bend.wrapping_mul((j.wrapping_mul(j + 1) / 2) as isize);
        (self.corner + i + j * self.pitch).wrapping_add_signed(curve)
    }
}
