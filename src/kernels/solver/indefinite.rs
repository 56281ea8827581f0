//! Solving with a Bunch-Kaufman factorisation, whose `D` has blocks of one and two rows.

use super::super::each::Items;
use super::super::number::Number;

/// Turns the lower output of sytrf into a plain `P L D Lᴴ Pᵀ`: row swaps, a unit triangle, and `D`'s subdiagonal.
///
/// It stays in bounds whatever `pivots` holds.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Unblock<T> {
    pub a: *mut T,
    pub swaps: *mut i32,
    pub subdiagonal: *mut T,
    pub pivots: *const i32,
    pub n: usize,
    pub ld: usize,
}

impl<T: Number> Items for Unblock<T> {
    fn count(&self) -> u64 {
        self.n as u64
    }

    #[inline(always)]
    unsafe fn item(&self, j: usize) {
        // SAFETY: every row is below `n`, and only column `j` and entry `j` of each output are written.
        unsafe {
            let (column, mut first) = (self.a.add(j * self.ld), 0);
            (*self.swaps.add(j), *self.subdiagonal.add(j)) = (j as i32 + 1, T::ZERO);
            while first < self.n {
                let pivot = *self.pivots.add(first);
                let last = first + usize::from(pivot < 0 && first + 1 < self.n);
                let other = (pivot.unsigned_abs() as usize).max(last + 1).min(self.n) - 1;
                if j < first {
                    core::ptr::swap(column.add(last), column.add(other));
                } else if j == last {
                    *self.swaps.add(j) = other as i32 + 1;
                } else if j == first {
                    *self.subdiagonal.add(j) = column.add(last).replace(T::ZERO);
                }
                first = last + 1;
            }
        }
    }
}

/// `b = D⁻¹ b`, for a Hermitian `D`. A block of two starts at each row where `subdiagonal` is not zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlockSolve<T> {
    pub b: *mut T,
    pub diagonal: *const T,
    pub subdiagonal: *const T,
    pub diagonal_stride: usize,
    pub rows: usize,
    pub cols: usize,
    pub ld: usize,
}

impl<T: Number> Items for BlockSolve<T> {
    fn count(&self) -> u64 {
        (self.rows * self.cols) as u64
    }

    #[inline(always)]
    unsafe fn item(&self, index: usize) {
        let i = index % self.rows;
        // SAFETY: every row is below `rows`, and the second row of a block leaves its element to the first.
        unsafe {
            if i > 0 && *self.subdiagonal.add(i - 1) != T::ZERO {
                return;
            }
            let (b, below) = (self.b.add(index / self.rows * self.ld + i), *self.subdiagonal.add(i));
            let diagonal = |i: usize| T::of_real((*self.diagonal.add(i * self.diagonal_stride)).real());
            if below == T::ZERO || i + 1 == self.rows {
                *b = (*b).over(diagonal(i));
                return;
            }
            // The subdiagonal is the block's largest element, so dividing through by it keeps products in range.
            let above = below.conjugate_if(true);
            let (d0, d1) = (diagonal(i).over(above), diagonal(i + 1).over(below));
            let (b0, b1, determinant) = ((*b).over(above), (*b.add(1)).over(below), d0 * d1 - T::ONE);
            (*b, *b.add(1)) = ((d1 * b0 - b1).over(determinant), (d0 * b1 - b0).over(determinant));
        }
    }
}
