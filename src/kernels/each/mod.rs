//! Work made of independent items, which a GPU spreads over its threads and the host loops over.

use super::thread::{Grid, Kernel, Thread};

pub trait Items: Copy {
    fn count(&self) -> u64;

    /// # Safety
    ///
    /// `index` is below `count` and is done once. The pointers in `self` are valid for all that its fields describe.
    unsafe fn item(&self, index: usize);
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Each<K>(pub K);

impl<K: Items> Kernel for Each<K> {
    fn grid(&self) -> Grid {
        Grid::covering(self.0.count())
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        for index in thread.share_of(self.0.count()) {
            // SAFETY: the caller's promise, and no other thread has this index.
            unsafe { self.0.item(index as usize) };
        }
    }
}
