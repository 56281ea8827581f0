//! A matrix times a vector.

use super::super::number::{Number, coefficient};
use super::super::thread::{Grid, Kernel, Thread, WARP};
use super::Columns;

/// Threads of a warp that share a row. So it reads a tile, which suits rows that lie either way in memory.
const LANES: u32 = 8;
const ROWS_OF_WARP: u32 = WARP / LANES;
/// Terms that a thread has in flight at once.
const READS: u32 = 4;
/// In one block.
const MOST_WARPS: u32 = 16;

/// `y = alpha a x + beta y`. With a zero factor, its operands are not read. Both extents are below 2³⁰.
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
    /// The base-2 logarithm of how many warps share a row: zero, or what [`spread_over`](Self::spread_over) sets.
    pub spread: u32,
    /// Whether `a` has the stored elements where they are, and whether it has them mirrored in the diagonal.
    pub has: [bool; 2],
    /// Whether it has each of those conjugated.
    pub conjugate: [bool; 2],
    pub real_diagonal: bool,
    pub unit_diagonal: bool,
}

impl<T: Number> Product<T> {
    /// As many rows as one block can have.
    pub const IN_PLACE: usize = (MOST_WARPS * ROWS_OF_WARP) as usize;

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

    #[inline]
    fn tiles(&self) -> u32 {
        (self.extents()[0] as u32).div_ceil(ROWS_OF_WARP)
    }

    /// The most terms that the sum for one element of `y` has.
    #[inline]
    pub fn terms(&self) -> usize {
        let [_, cols, lower, upper] = self.extents();
        cols.min(lower + upper + 1)
    }

    /// Shares each row among enough warps to read it all at once, as far as `most_warps` in the whole launch allow.
    #[inline]
    pub fn spread_over(self, most_warps: usize) -> Self {
        let wanted = self.terms().div_ceil((LANES * READS) as usize).next_power_of_two();
        let allowed = if self.x == self.y { 1 } else { most_warps / self.tiles() as usize };
        Self { spread: wanted.min(allowed).clamp(1, MOST_WARPS as usize).ilog2(), ..self }
    }

    /// One thread's part of the sum for row `i`, where it has this `place` among those that share the row.
    ///
    /// # Safety
    ///
    /// The operands are valid, and the row exists.
    #[inline(always)]
    unsafe fn part_of_row(&self, i: u32, place: u32) -> T {
        let ([_, cols, lower, upper], step) = (self.extents(), LANES << self.spread);
        let (start, end) = ((i as usize).saturating_sub(lower) as u32, cols.min(i as usize + upper + 1) as u32);
        let (mirrored_from, mirrored_len) = match self.has {
            [true, true] if self.columns.upper == 0 => (i + 1, end - (i + 1)),
            [true, true] => (0, i),
            [has_stored, _] => (0, if has_stored { 0 } else { end }),
        };
        let is_mirrored = |j: u32| j.wrapping_sub(mirrored_from) < mirrored_len;
        let (mut sum, mut first) = (T::ZERO, start + place);
        while first < end {
            let mut terms = [[T::ZERO; 2]; READS as usize];
            for (turn, term) in terms.iter_mut().enumerate() {
                let j = first + turn as u32 * step;
                let (row, col) = if is_mirrored(j) { (j, i) } else { (i, j) };
                let offset = || self.columns.offset(row as usize, col as usize);
                if j < end {
                    // SAFETY: the caller's promise, and the element is among those stored.
                    *term = unsafe { [*self.a.add(offset()), *self.x.offset(j as isize * self.strides[0])] };
                }
            }
            for (turn, &[a, x]) in terms.iter().enumerate() {
                let j = first + turn as u32 * step;
                let a = a.conjugate_if(if is_mirrored(j) { self.conjugate[1] } else { self.conjugate[0] });
                let a = if self.real_diagonal & (j == i) { T::of_real(a.real()) } else { a };
                sum = if self.unit_diagonal & (j == i) { sum + x } else { a.times_plus(x, sum) };
            }
            first += READS * step;
        }
        sum
    }
}

impl<T: Number> Kernel for Product<T> {
    #[inline]
    fn grid(&self) -> Grid {
        let tiles = self.tiles();
        let tiles_of_block = if self.x == self.y { tiles } else { (4 >> self.spread).max(1) };
        let threads = (tiles_of_block * WARP) << self.spread;
        Grid { blocks: tiles.div_ceil(tiles_of_block), threads, shared_bytes: threads / LANES * size_of::<T>() as u32 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let (warp, lane, warps) = (thread.index() / WARP, thread.lane(), 1 << self.spread);
        let tile = thread.block() * ((thread.block_size() / WARP) >> self.spread) + (warp >> self.spread);
        let (i, place) = (tile * ROWS_OF_WARP + lane / LANES, (warp & (warps - 1)) * LANES + lane % LANES);
        let (exists, y) = ((i as usize) < self.extents()[0], self.y.wrapping_offset(i as isize * self.strides[1]));
        // SAFETY: the caller's promise. One thread writes each element of `y`, once its block has read all of `x`.
        // The warps that share a row are in one block, and each has left its part before the barrier.
        unsafe {
            let alpha = coefficient(self.factors_at[0], self.factors[0]);
            let beta = coefficient(self.factors_at[1], self.factors[1]);
            let old = if exists && place == 0 && beta != T::ZERO { *y } else { T::ZERO };
            let mut sum = if exists && alpha != T::ZERO { self.part_of_row(i, place) } else { T::ZERO };
            for level in 0..LANES.ilog2() {
                sum = sum + thread.shuffle(sum, lane ^ (1 << level));
            }
            let part = thread.shared::<T>().add((thread.index() / LANES) as usize);
            if lane % LANES == 0 {
                *part = sum;
            }
            thread.barrier();
            if exists && place == 0 {
                for other in 1..warps {
                    sum = sum + *part.add((other * ROWS_OF_WARP) as usize);
                }
                // Multiplying a complex infinity by one would make a NaN.
                let times = |factor: T, value: T| if factor == T::ONE { value } else { factor * value };
                *y = times(alpha, sum) + times(beta, old);
            }
        }
    }
}
