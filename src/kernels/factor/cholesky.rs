//! potrf.

use core::hint::select_unpredictable as select;

use super::super::float::Float;
use super::super::lanes::each_lane;
use super::super::number::Number;
use super::super::solver::{Cause, Sink};
use super::super::thread::{Grid, Kernel, Thread};
use super::team::{Members, Shape, Team, pick};

/// Cholesky's factorisation of the lower triangle of square matrices.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cholesky<T, const N: usize, const ROWS: usize> {
    pub sink: Sink,
    pub a: Members<T>,
}

impl<T: Number, const N: usize, const ROWS: usize> Kernel for Cholesky<T, N, ROWS> {
    fn grid(&self) -> Grid {
        Shape::<T, N, ROWS>::grid(self.a.count, 1)
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let Some(team) = Team::<_, T, N, ROWS>::new(thread, self.a, Shape::<T, N, ROWS>::warp(thread)) else { return };
        let (n, mut first_bad) = (self.a.rows, u32::MAX);
        // SAFETY: the caller's promise. A lane writes only its own rows of the tile, on or below the diagonal, and others
        // read them after a barrier. Reads past the end of a column land above the diagonal of the next.
        unsafe {
            team.load(true);
            let mut rows = team.rows();
            for j in 0..n {
                let is_mine = each_lane(|slot| team.row(slot) == j);
                let pivot = team.of_rank(pick(rows.0[0], is_mine).real(), j % (N / ROWS) as u32);
                first_bad = select(pivot > T::Part::ZERO, first_bad, first_bad.min(j));
                let root = pivot.root();
                let scale = T::Part::ONE / root;
                let done: [T; ROWS] =
                    each_lane(|slot| select(is_mine[slot], T::of_real(root), rows.0[0][slot].scaled(scale)));
                for (slot, &element) in done.iter().enumerate() {
                    if team.row(slot) >= j {
                        *team.cell(team.rank, j).add(slot * (N / ROWS)) = element;
                    }
                }
                thread.warp_barrier();
                rows.advance(n - j, |place, column| {
                    let above = (*team.cell(j, j).add(place)).conjugate_if(true);
                    each_lane(|slot| above.times_plus(-done[slot], column[slot]))
                });
            }
            team.store(true);
            if first_bad < n && team.rank == 0 && team.writes() {
                self.sink.fail(team.member(), Cause::NotPositiveDefinite, first_bad as usize);
            }
        }
    }
}
