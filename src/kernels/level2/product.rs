//! A matrix with short rows times a vector.

use super::super::number::{Number, coefficient};
use super::super::thread::{Grid, Kernel, Thread, WARP};
use super::Columns;

/// Threads that share a row.
const LANES: usize = 8;
/// Terms that a thread has in flight at once.
const READS: usize = 4;

/// `y = alpha a x + beta y`. With a zero factor, its operands are not read.
///
/// `y` may be `x` itself if it has at most [`IN_PLACE`](Self::IN_PLACE) elements.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Product<T> {
    /// The vectors are given by their logically first elements.
    pub y: *mut T,
    pub a: *const T,
    pub x: *const T,
    /// Null where the factor is one of `factors`.
    pub factors_at: [*const T; 2],
    pub factors: [T; 2],
    /// Of `x` and of `y`.
    pub strides: [isize; 2],
    pub columns: Columns,
    /// Whether `a` has the stored elements where they are, and whether it has them mirrored in the diagonal.
    pub has: [bool; 2],
    /// Whether it has each of those conjugated.
    pub conjugate: [bool; 2],
    pub real_diagonal: bool,
    pub unit_diagonal: bool,
}

impl<T: Number> Product<T> {
    /// As many rows as one block can have.
    pub const IN_PLACE: usize = 512 / LANES;

    /// The rows and columns of `a`, and its diagonals below the main one and above.
    #[inline(always)]
    fn extents(&self) -> [usize; 4] {
        let Columns { rows, cols, lower, upper, .. } = self.columns;
        match self.has {
            [true, true] => [rows, cols, lower + upper, lower + upper],
            [true, false] => [rows, cols, lower, upper],
            _ => [cols, rows, upper, lower],
        }
    }

    /// The most terms that the sum for one element of `y` has.
    #[inline]
    pub fn terms(&self) -> usize {
        let [_, cols, lower, upper] = self.extents();
        cols.min(lower + upper + 1)
    }

    /// One lane's part of the sum for row `i`.
    ///
    /// # Safety
    ///
    /// The operands are valid, and the row exists.
    #[inline(always)]
    unsafe fn part_of_row(&self, i: usize, lane: usize) -> T {
        let [_, cols, lower, upper] = self.extents();
        let is_mirrored = |j: usize| !self.has[0] | (self.has[1] & ((j > i) == (self.columns.upper == 0)) & (j != i));
        let (mut sum, mut first, end) = (T::ZERO, i.saturating_sub(lower) + lane, cols.min(i + upper + 1));
        while first < end {
            let mut terms = [[T::ZERO; 2]; READS];
            for (turn, term) in terms.iter_mut().enumerate() {
                let j = first + turn * LANES;
                let (row, col) = if is_mirrored(j) { (j, i) } else { (i, j) };
                if j < end {
                    // SAFETY: the caller's promise, and the element is among those stored.
                    *term = unsafe {
                        [*self.a.add(self.columns.offset(row, col)), *self.x.offset(j as isize * self.strides[0])]
                    };
                }
            }
            for (turn, &[a, x]) in terms.iter().enumerate() {
                let j = first + turn * LANES;
                let a = a.conjugate_if(if is_mirrored(j) { self.conjugate[1] } else { self.conjugate[0] });
                let a = if self.real_diagonal & (j == i) { T::of_real(a.real()) } else { a };
                sum = if self.unit_diagonal & (j == i) { sum + x } else { a.times_plus(x, sum) };
            }
            first += READS * LANES;
        }
        sum
    }
}

impl<T: Number> Kernel for Product<T> {
    #[inline]
    fn grid(&self) -> Grid {
        let all = self.extents()[0] * LANES;
        let threads = if self.x == self.y { all.next_multiple_of(WARP as usize) } else { 128 };
        Grid { blocks: all.div_ceil(threads) as u32, threads: threads as u32, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let (i, lane) = (thread.global_index() as usize / LANES, thread.index() as usize % LANES);
        let (exists, y) = (i < self.extents()[0], self.y.wrapping_offset(i as isize * self.strides[1]));
        // SAFETY: the caller's promise. One thread writes each element of `y`, once its block has read all of `x`.
        unsafe {
            let alpha = coefficient(self.factors_at[0], self.factors[0]);
            let beta = coefficient(self.factors_at[1], self.factors[1]);
            let old = if exists && lane == 0 && beta != T::ZERO { *y } else { T::ZERO };
            let mut sum = if exists && alpha != T::ZERO { self.part_of_row(i, lane) } else { T::ZERO };
            for level in 0..LANES.ilog2() {
                sum = sum + thread.shuffle(sum, thread.lane() ^ (1 << level));
            }
            thread.barrier();
            if exists && lane == 0 {
                // Multiplying a complex infinity by one would make a NaN.
                let times = |factor: T, value: T| if factor == T::ONE { value } else { factor * value };
                *y = times(alpha, sum) + times(beta, old);
            }
        }
    }
}
