//! Products with a matrix in compressed sparse rows.

use super::each::Items;
use super::number::{Number, coefficient};

/// `i32` or `i64`, never negative.
pub trait Position: Copy + Into<i64> {
    #[inline(always)]
    fn get(self) -> usize {
        self.into() as usize
    }
}

impl Position for i32 {}
impl Position for i64 {}

/// `y = alpha a x + beta y`, an element of `y` at a time. On a GPU this suits short rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Product<T, I> {
    pub y: *mut T,
    pub x: *const T,
    pub offsets: *const I,
    pub columns: *const I,
    pub values: *const T,
    /// Where `alpha` and `beta` are. A null pointer stands for the entry of `factors`.
    pub factors_at: [*const T; 2],
    pub factors: [T; 2],
    /// Of `y`, and of `x`.
    pub strides: [[isize; 2]; 2],
    pub rows: usize,
    pub cols: usize,
    pub conjugate_x: bool,
}

impl<T: Number, I: Position> Product<T, I> {
    /// # Safety
    ///
    /// As for [`Items::item`], for an element that `y` has.
    #[inline(always)]
    pub unsafe fn element(&self, i: usize, j: usize) {
        let [[y_down, y_across], [x_down, x_across]] = self.strides;
        // SAFETY: the caller's promise, and the structure was validated when the matrix was made.
        unsafe {
            let factor = |which: usize| coefficient(self.factors_at[which], self.factors[which]);
            let (alpha, beta, mut sum) = (factor(0), factor(1), T::ZERO);
            let (x, y) = (
                self.x.wrapping_offset(j as isize * x_across),
                self.y.offset(i as isize * y_down + j as isize * y_across),
            );
            if alpha != T::ZERO {
                for at in (*self.offsets.add(i)).get()..(*self.offsets.add(i + 1)).get() {
                    let x = *x.offset((*self.columns.add(at)).get() as isize * x_down);
                    sum = (*self.values.add(at)).times_plus(x.conjugate_if(self.conjugate_x), sum);
                }
            }
            *y = if beta == T::ZERO { alpha * sum } else { beta.times_plus(*y, alpha * sum) };
        }
    }
}

impl<T: Number, I: Position> Items for Product<T, I> {
    fn count(&self) -> u64 {
        (self.rows * self.cols) as u64
    }

    #[inline(always)]
    unsafe fn item(&self, index: usize) {
        let j = if index < self.rows { 0 } else { index / self.rows };
        // SAFETY: the caller's promise.
        unsafe { self.element(index - j * self.rows, j) }
    }
}
