//! getrs and potrs.

use core::hint::select_unpredictable as select;

use super::super::lanes::each_lane;
use super::super::number::Number;
use super::super::thread::{Grid, Kernel, Thread};
use super::Divisor;
use super::team::{Members, Shape, Team};

/// Solves with the lower triangle of square matrices, and then with the upper one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Solve<T, const N: usize, const ROWS: usize> {
    pub b: *mut T,
    /// An LU's row swaps, which are in range. If null, `a` holds a Cholesky factor in its lower triangle.
    pub pivots: *const i32,
    pub a: Members<T>,
    /// Of `b`: down a column, along a row and to the next member.
    pub strides: [usize; 3],
    pub pivot_step: usize,
    pub columns: u32,
    /// How many teams share the columns of each member.
    pub shares: u32,
    /// Whether `a` is the transpose of an LU, so that its upper triangle has the unit diagonal and the swaps come last.
    pub is_transposed: bool,
}

impl<H: Thread, T: Number, const N: usize, const ROWS: usize> Team<'_, H, T, N, ROWS> {
    /// Calls `step` with the slot and the rank that hold each row in turn.
    #[inline(always)]
    fn for_rows(&self, backwards: bool, mut step: impl FnMut(usize, u32)) {
        let lanes = (N / ROWS) as u32;
        for slot in (0..ROWS).map(|turn| if backwards { ROWS - 1 - turn } else { turn }) {
            let ranks = self.a.rows.saturating_sub(slot as u32 * lanes).min(lanes);
            (0..ranks).for_each(|turn| step(slot, if backwards { ranks - 1 - turn } else { turn }));
        }
    }

    /// The rows that the 1-based swaps bring to this lane's.
    #[inline(always)]
    fn sources(&self, swaps: [u32; ROWS]) -> [u32; ROWS] {
        let mut sources = each_lane(|slot| self.row(slot));
        self.for_rows(true, |slot, rank| {
            // SAFETY: an integer has no padding.
            let (row, other) = (rank + (slot * N / ROWS) as u32, unsafe { self.of_rank(swaps[slot], rank) } - 1);
            sources = each_lane(|slot| {
                select(sources[slot] == row, other, select(sources[slot] == other, row, sources[slot]))
            });
        });
        sources
    }

    /// Solves with one triangle, whose elements off the diagonal `element` gives for a slot and a column.
    #[inline(always)]
    fn substitute(
        &self,
        is_upper: bool,
        diagonal: [Divisor<T>; ROWS],
        element: impl Fn(usize, u32) -> T,
        mut x: [T; ROWS],
    ) -> [T; ROWS] {
        self.for_rows(is_upper, |slot, rank| {
            // SAFETY: a number has no padding.
            let known = -unsafe { self.of_rank(diagonal[slot].divide(x[slot]), rank) };
            for other in if is_upper { 0..slot + 1 } else { slot..ROWS } {
                let is_open = other != slot || if is_upper { self.rank < rank } else { self.rank > rank };
                let updated = element(other, rank + (slot * N / ROWS) as u32).times_plus(known, x[other]);
                x[other] = select(is_open, updated, x[other]);
            }
        });
        each_lane(|slot| diagonal[slot].divide(x[slot]))
    }
}

impl<T: Number, const N: usize, const ROWS: usize> Kernel for Solve<T, N, ROWS> {
    fn grid(&self) -> Grid {
        Shape::<T, N, ROWS>::grid(self.a.count, self.shares)
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let (group, mut column) = (
            Shape::<T, N, ROWS>::warp(thread) / self.shares.max(1),
            Shape::<T, N, ROWS>::warp(thread) % self.shares.max(1),
        );
        let Some(team) = Team::<_, T, N, ROWS>::new(thread, self.a, group) else { return };
        let ([down, across, step], is_lu) = (self.strides, !self.pivots.is_null());
        let own: [u32; ROWS] = each_lane(|slot| team.row(slot));
        let exists = |slot: usize| own[slot] < self.a.rows;
        // SAFETY: the caller's promise. The tile is only read. The swaps permute the rows that exist, and a column of `b`
        // belongs to one warp, which reads it before a barrier and writes it after.
        unsafe {
            let pivots = self.pivots.wrapping_add(team.member() * self.pivot_step);
            let swaps: [u32; ROWS] =
                each_lane(|slot| if is_lu && exists(slot) { *pivots.add(own[slot] as usize) as u32 } else { 0 });
            team.load(!is_lu);
            let swapped = if is_lu { team.sources(swaps) } else { own };
            let diagonal: [_; ROWS] =
                each_lane(|slot| Divisor::new(select(exists(slot), *team.cell(own[slot], own[slot]), T::ONE)));
            let unit_if = |is_unit: bool| {
                each_lane(|slot| Divisor {
                    scale: select(is_unit, T::Part::ONE, diagonal[slot].scale),
                    reciprocal: select(is_unit, T::ONE, diagonal[slot].reciprocal),
                })
            };
            let lower = |slot: usize, j: u32| *team.cell(own[slot], j);
            let pitch = Shape::<T, N, ROWS>::PITCH;
            let [next_row, next_column] = if is_lu { [1, pitch] } else { [pitch, 1] };
            let upper =
                |slot: usize, j: u32| (*team.cell(own[slot] * next_row + j * next_column, 0)).conjugate_if(!is_lu);

            while column < self.columns {
                let b = self.b.add(team.member() * step + column as usize * across);
                let at =
                    |slot: usize, is_swapped: bool| b.add(select(is_swapped, swapped[slot], own[slot]) as usize * down);
                let x = each_lane(|slot| if exists(slot) { *at(slot, !self.is_transposed) } else { T::ZERO });
                let x = team.substitute(false, unit_if(is_lu && !self.is_transposed), lower, x);
                let x = team.substitute(true, unit_if(self.is_transposed), upper, x);
                thread.warp_barrier();
                for (slot, &element) in x.iter().enumerate() {
                    if exists(slot) && team.writes() {
                        *at(slot, self.is_transposed) = element;
                    }
                }
                column += self.shares;
            }
        }
    }
}
