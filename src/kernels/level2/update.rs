//! Updates of rank one and two.

use super::super::number::{Number, coefficient};
use super::super::thread::{Grid, Kernel, Thread};
use super::Columns;

const THREADS: usize = 128;
/// Elements that a thread has in flight at once.
const READS: usize = 4;

/// `a += alpha x y'`, or with `twice`, `a += alpha x y' + alpha' y x'`, in the stored elements of `a`.
///
/// The `'` transposes, and with `hermitian` also conjugates. A zero `alpha` leaves `a` as it is.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Update<T> {
    pub a: *mut T,
    /// The logically first elements of `x` and `y`.
    pub vectors: [*const T; 2],
    /// Null where the factor is `alpha`.
    pub alpha_at: *const T,
    pub alpha: T,
    pub strides: [isize; 2],
    pub columns: Columns,
    /// Which vectors are read conjugated.
    pub conjugate: [bool; 2],
    pub twice: bool,
    /// Also makes the diagonal real. Unless `twice`, `alpha` is real too.
    pub hermitian: bool,
}

impl<T: Number> Update<T> {
    /// Each has a stretch of one column.
    #[inline]
    pub fn blocks(&self) -> usize {
        self.columns.cols.saturating_mul(self.columns.rows.div_ceil(THREADS * READS))
    }
}

impl<T: Number> Kernel for Update<T> {
    #[inline]
    fn grid(&self) -> Grid {
        Grid { blocks: self.blocks() as u32, threads: THREADS as u32, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let stretches = self.columns.rows.div_ceil(THREADS * READS) as u32;
        let (j, stretch) = ((thread.block() / stretches) as usize, (thread.block() % stretches) as usize);
        let held = self.columns.held(j);
        let first = held.start + stretch * THREADS * READS + thread.index() as usize;
        if first >= held.end {
            return;
        }
        // SAFETY: the caller's promise. The elements are stored, and no other thread has them.
        unsafe {
            let (column, mut values) = (self.a.add(self.columns.offset(first, j)), [T::ZERO; READS]);
            for (turn, value) in values.iter_mut().enumerate() {
                if first + turn * THREADS < held.end {
                    *value = *column.add(turn * THREADS);
                }
            }
            let alpha = match self.hermitian && !self.twice {
                true => T::of_real(coefficient(self.alpha_at.cast(), self.alpha.real())),
                false => coefficient(self.alpha_at, self.alpha),
            };
            let at = |vector: usize, index: usize| {
                (*self.vectors[vector].offset(index as isize * self.strides[vector]))
                    .conjugate_if(self.conjugate[vector])
            };
            for term in 0..2 {
                if term == 0 || self.twice {
                    let factor =
                        alpha.conjugate_if(self.hermitian && term == 1) * at(1 - term, j).conjugate_if(self.hermitian);
                    for (turn, value) in values.iter_mut().enumerate() {
                        *value = at(term, (first + turn * THREADS).min(held.end - 1)).times_plus(factor, *value);
                    }
                }
            }
            for (turn, &value) in values.iter().enumerate() {
                let i = first + turn * THREADS;
                if i < held.end && alpha != T::ZERO {
                    *column.add(turn * THREADS) =
                        if self.hermitian && i == j { T::of_real(value.real()) } else { value };
                }
            }
        }
    }
}
