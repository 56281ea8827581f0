//! What a kernel is, and what it may ask of the machine that runs it.

/// The number of lanes in a warp.
pub const WARP: u32 = 32;

/// The shape of a launch. Grids and blocks have one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// At least 1.
    pub blocks: u32,
    /// Threads in each block: a multiple of [`WARP`].
    pub threads: u32,
    /// The size of [`Thread::shared`].
    pub shared_bytes: u32,
}

impl Grid {
    /// A thread for each of `items`, up to a limit past which [`Thread::share_of`] loops.
    pub fn covering(items: u64) -> Self {
        const THREADS: u32 = 256;
        Self { blocks: items.div_ceil(THREADS.into()).clamp(1, 1 << 14) as u32, threads: THREADS, shared_bytes: 0 }
    }
}

/// The parameters of a kernel, and its body. Implementers are `#[repr(C)]`, and are passed to the device by value.
pub trait Kernel: Copy {
    /// The launch that these parameters need.
    fn grid(&self) -> Grid;

    /// Does the work of one thread.
    ///
    /// # Safety
    ///
    /// Every thread of [`grid`](Self::grid) runs this once, the pointers in `self` are valid for all that the
    /// other fields describe, and `self` meets the conditions that its type and its fields state.
    unsafe fn run(&self, thread: &impl Thread);
}

/// One thread of a launch.
pub trait Thread {
    /// This thread's index in its block.
    fn index(&self) -> u32;

    fn block_size(&self) -> u32;

    /// This block's index in the grid.
    fn block(&self) -> u32;

    fn blocks(&self) -> u32;

    /// The `word` that `lane` passed. The whole warp must call this together, as for every warp operation.
    fn shuffle_word(&self, word: u32, lane: u32) -> u32;

    /// A bit for each lane whose `vote` is true.
    fn ballot(&self, vote: bool) -> u32;

    /// Waits for the warp, whose writes are then visible.
    fn warp_barrier(&self);

    /// Waits for the block, whose writes are then visible.
    fn barrier(&self);

    /// The block's shared memory: uninitialised, and aligned to 16 bytes.
    fn shared<T>(&self) -> *mut T;

    /// Orders this thread's earlier reads and writes before its later ones, as the whole device sees them.
    fn fence(&self);

    /// Counts up, wrapping from `last` to zero, and returns the earlier value.
    ///
    /// # Safety
    ///
    /// `counter` is valid device memory, which this launch touches in no other way.
    unsafe fn count(&self, counter: *mut u32, last: u32) -> u32;

    #[inline(always)]
    fn lane(&self) -> u32 {
        self.index() % WARP
    }

    /// This thread's index in the grid.
    #[inline(always)]
    fn global_index(&self) -> u64 {
        u64::from(self.block()) * u64::from(self.block_size()) + u64::from(self.index())
    }

    #[inline(always)]
    fn grid_size(&self) -> u64 {
        u64::from(self.blocks()) * u64::from(self.block_size())
    }

    /// The indices below `items` that fall to this thread. Neighbouring threads get neighbouring indices.
    #[inline(always)]
    fn share_of(&self, items: u64) -> impl Iterator<Item = u64> {
        let step = self.grid_size();
        core::iter::successors(Some(self.global_index()), move |item| Some(item + step))
            .take_while(move |&item| item < items)
    }

    /// The `value` that `lane` passed.
    ///
    /// # Safety
    ///
    /// `T` has no padding.
    #[inline(always)]
    unsafe fn shuffle<T: Copy>(&self, mut value: T, lane: u32) -> T {
        const { assert!(align_of::<T>() >= 4) };
        let words = (&raw mut value).cast::<u32>();
        for index in 0..size_of::<T>() / 4 {
            // SAFETY: the word lies inside `value` and is initialised. Together the new words are another lane's `T`.
            unsafe { *words.add(index) = self.shuffle_word(*words.add(index), lane) };
        }
        value
    }

    /// True in one thread of the grid, once every other has got this far. Every thread must call it.
    ///
    /// # Safety
    ///
    /// As for [`count`](Self::count). The counter starts at zero, and is left at zero.
    #[inline(always)]
    unsafe fn arrives_last(&self, counter: *mut u32) -> bool {
        self.barrier();
        let last = self.blocks() - 1;
        self.index() == 0
            && (last == 0 || {
                self.fence();
                // SAFETY: the caller's promise.
                unsafe { self.count(counter, last) == last }
            })
    }
}
