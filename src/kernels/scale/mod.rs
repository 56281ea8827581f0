//! Rescales what a vendor library has written.

use super::float::Float;
use super::thread::{Grid, Kernel, Thread};

/// Replaces contiguous reals `x` by `x * factor + term`, but no more than `ceiling`. NaNs stay.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scale<T> {
    pub values: *mut T,
    pub len: u64,
    pub factor: T,
    pub term: T,
    pub ceiling: T,
}

/// Reads that a thread has in flight at once. One alone leaves the memory idle.
const READS: usize = 4;

impl<T: Float> Kernel for Scale<T> {
    fn grid(&self) -> Grid {
        Grid::covering(self.len.div_ceil(READS as u64))
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let part = self.len.div_ceil(READS as u64);
        for first in thread.share_of(part) {
            let place = |turn: usize| first + turn as u64 * part;
            let mut values = [self.term; READS];
            for (turn, value) in values.iter_mut().enumerate() {
                if place(turn) < self.len {
                    // SAFETY: the index is in bounds, and no other thread has it.
                    *value = unsafe { *self.values.add(place(turn) as usize) };
                }
            }
            for (turn, &old) in values.iter().enumerate() {
                let scaled = old.fma(self.factor, self.term);
                let new = if scaled > self.ceiling { self.ceiling } else { scaled };
                if place(turn) < self.len && new != old {
                    // SAFETY: as for the read.
                    unsafe { *self.values.add(place(turn) as usize) = new };
                }
            }
        }
    }
}
