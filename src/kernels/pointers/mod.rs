//! Spells strided batches out as the arrays of pointers that some vendor routines take.

use super::thread::{Grid, Kernel, Thread};

/// Writes `count` addresses for each of two batches, one batch after the other.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pointers {
    pub to: *mut u64,
    pub count: u64,
    pub starts: [u64; 2],
    /// In bytes.
    pub steps: [u64; 2],
}

impl Kernel for Pointers {
    fn grid(&self) -> Grid {
        Grid::covering(self.count)
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        for member in thread.share_of(self.count) {
            for batch in 0..2 {
                let address = self.starts[batch] + member * self.steps[batch];
                // SAFETY: the array has `2 * count` entries, and no other thread has this member.
                unsafe { *self.to.add(batch * self.count as usize + member as usize) = address };
            }
        }
    }
}
