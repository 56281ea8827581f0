//! Prepares a spectrum for cuFFT.

use super::super::float::Float;
use super::super::thread::{Grid, Kernel, Thread, WARP};

const FEW_BLOCKS: u32 = 64;

/// Makes a packed half spectrum exactly Hermitian, which cuFFT assumes of it.
///
/// Only the first column, and the last for an even length, hold their own mirror images. Averaging each value there
/// with its image's conjugate equals what numpy does: drop those columns' imaginary parts before the last pass.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Symmetrize<T> {
    pub spectrum: *mut [T; 2],
    /// Where the values come from: `spectrum` itself, or a spectrum that is copied on the way.
    pub source: *const [T; 2],
    pub batch: u64,
    /// The real shape, padded in front with ones.
    pub shape: [u64; 3],
}

impl<T> Symmetrize<T> {
    #[inline(always)]
    fn rows(&self) -> u64 {
        self.batch * self.shape[0] * self.shape[1]
    }

    /// The columns to visit: in place only the first and the last.
    #[inline(always)]
    fn columns(&self) -> u64 {
        let all = self.shape[2] / 2 + 1;
        if self.source == self.spectrum { all.min(2) } else { all }
    }
}

impl<T: Float> Kernel for Symmetrize<T> {
    fn grid(&self) -> Grid {
        // In place each row is another cache line, and blocks of one warp spread those over more of the card.
        let Grid { blocks, threads, .. } = Grid::covering(self.columns() * self.rows());
        let split = if self.source == self.spectrum && blocks <= FEW_BLOCKS { threads / WARP } else { 1 };
        Grid { blocks: blocks * split, threads: threads / split, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let [n0, n1, n2] = self.shape;
        let mirrored = |index: u64, len: u64| if index == 0 { 0 } else { len - index };
        let columns = self.columns();
        for item in thread.share_of(columns * self.rows()) {
            let (row, nth) = (item / columns, item % columns);
            let column = if nth == columns - 1 { n2 / 2 } else { nth };
            let place = |row: u64| (row * (n2 / 2 + 1) + column) as usize;
            if column != 0 && 2 * column != n2 {
                // SAFETY: the place lies inside both spectra, and is this thread's.
                unsafe { *self.spectrum.add(place(row)) = *self.source.add(place(row)) };
                continue;
            }
            if n0 * n1 == 1 && self.source == self.spectrum {
                // SAFETY: as above. The value is its own image, so there is no need to wait for a read of it.
                unsafe { (*self.spectrum.add(place(row)))[1] = T::of(0.0) };
                continue;
            }
            let (member, i0, i1) = (row / n1 / n0, row / n1 % n0, row % n1);
            let image = (member * n0 + mirrored(i0, n0)) * n1 + mirrored(i1, n1);
            if image < row {
                continue;
            }
            // SAFETY: both lie inside the spectra, and only the thread of the lower row touches the pair.
            unsafe {
                let ([a, b], [c, d], half) = (*self.source.add(place(row)), *self.source.add(place(image)), T::of(0.5));
                let (re, im) = (a * half + c * half, if row == image { T::of(0.0) } else { b * half - d * half });
                *self.spectrum.add(place(image)) = [re, -im];
                *self.spectrum.add(place(row)) = [re, im];
            }
        }
    }
}
