//! The small steps around the vendor's factorisations. Unless strides are given, matrices are column-major.

mod indefinite;
mod status;

pub use indefinite::{BlockSolve, Unblock};
pub use status::{Cause, CheckDiagonal, Report, Screen, Sink};

use super::each::Items;
use super::number::Number;

/// Replaces each pivot that is out of range by "no swap". Vendors promise nothing about the pivots of a NaN.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RepairPivots {
    pub pivots: *mut i32,
    pub len: usize,
    pub members: usize,
    pub rows: i32,
}

impl Items for RepairPivots {
    fn count(&self) -> u64 {
        (self.len * self.members) as u64
    }

    #[inline(always)]
    unsafe fn item(&self, index: usize) {
        let own = (index % self.len) as i32 + 1;
        // SAFETY: the pivot exists, and belongs to this item.
        let pivot = unsafe { &mut *self.pivots.add(index) };
        if *pivot < own || *pivot > self.rows {
            *pivot = own;
        }
    }
}

/// Applies 1-based row swaps, which must be in range, to each column.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SwapRows<T> {
    pub b: *mut T,
    pub pivots: *const i32,
    pub strides: [usize; 3],
    pub cols: usize,
    pub members: usize,
    pub len: usize,
    pub pivot_step: usize,
    pub backwards: bool,
}

impl<T: Number> Items for SwapRows<T> {
    fn count(&self) -> u64 {
        (self.cols * self.members) as u64
    }

    #[inline(always)]
    unsafe fn item(&self, index: usize) {
        let (member, [down, across, step]) = (index / self.cols, self.strides);
        // SAFETY: the pivots name rows of this item's own column.
        unsafe {
            let column = self.b.add(member * step + index % self.cols * across);
            for turn in 0..self.len {
                let row = if self.backwards { self.len - 1 - turn } else { turn };
                let other = *self.pivots.add(member * self.pivot_step + row) as usize - 1;
                core::ptr::swap(column.add(row * down), column.add(other * down));
            }
        }
    }
}

/// `c = Q c` for many small members, where `Q` is the product of the reflectors in `v`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reflect<T> {
    pub c: *mut T,
    pub v: *const T,
    pub tau: *const T,
    /// The leading dimension and the step of `c`, and of `v`.
    pub spacing: [[usize; 2]; 2],
    pub tau_step: usize,
    /// Of `c`: rows, columns and members.
    pub extents: [usize; 3],
    pub reflectors: usize,
}

impl<T: Number> Items for Reflect<T> {
    fn count(&self) -> u64 {
        (self.extents[1] * self.extents[2]) as u64
    }

    #[inline(always)]
    unsafe fn item(&self, index: usize) {
        let ([rows, cols, _], [[ldc, c_step], [ldv, v_step]]) = (self.extents, self.spacing);
        let member = index / cols;
        // SAFETY: every index is inside its member, and the column of `c` belongs to this item.
        unsafe {
            let c = self.c.add(member * c_step + index % cols * ldc);
            for k in (0..self.reflectors).rev() {
                let v = self.v.add(member * v_step + k * ldv);
                let dot =
                    (k + 1..rows).fold(*c.add(k), |sum, i| (*v.add(i)).conjugate_if(true).times_plus(*c.add(i), sum));
                let factor = -(*self.tau.add(member * self.tau_step + k) * dot);
                *c.add(k) = *c.add(k) + factor;
                (k + 1..rows).for_each(|i| *c.add(i) = (*v.add(i)).times_plus(factor, *c.add(i)));
            }
        }
    }
}
