//! Prepares a spectrum for cuFFT.

use super::float::Float;
use super::thread::{Grid, Kernel, Thread};

/// Makes a packed half spectrum exactly Hermitian, which cuFFT assumes of it.
///
/// Only the first column, and the last for an even length, hold their own mirror images. Averaging each value there
/// with its image's conjugate equals what numpy does: drop those columns' imaginary parts before the last pass.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Symmetrize<T> {
    pub spectrum: *mut [T; 2],
    pub batch: u64,
    /// The real shape, padded in front with ones.
    pub shape: [u64; 3],
}

impl<T> Symmetrize<T> {
    #[inline(always)]
    fn rows(&self) -> u64 {
        self.batch * self.shape[0] * self.shape[1]
    }
}

impl<T: Float> Kernel for Symmetrize<T> {
    fn grid(&self) -> Grid {
        Grid::covering(2 * self.rows())
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let [n0, n1, n2] = self.shape;
        let mirrored = |index: u64, len: u64| if index == 0 { 0 } else { len - index };
        for item in thread.share_of(2 * self.rows()) {
            let (row, is_last) = (item / 2, item % 2 == 1);
            let (member, i0, i1) = (row / n1 / n0, row / n1 % n0, row % n1);
            let image = (member * n0 + mirrored(i0, n0)) * n1 + mirrored(i1, n1);
            if image < row || (is_last && n2 % 2 == 1) {
                continue;
            }
            let column = if is_last { n2 / 2 } else { 0 };
            let [here, there] = [row, image].map(|row| self.spectrum.wrapping_add((row * (n2 / 2 + 1) + column) as _));
            // SAFETY: both lie inside the spectrum, and only the thread of the lower row touches the pair.
            unsafe {
                let ([a, b], [c, d], half) = (*here, *there, T::of(0.5));
                let (re, im) = (a * half + c * half, if row == image { T::of(0.0) } else { b * half - d * half });
                *there = [re, -im];
                *here = [re, im];
            }
        }
    }
}
