//! A block's threads as coroutines, which take turns between barriers.

use std::cell::{Cell, RefCell};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::kernels::thread::{Grid, Thread, WARP};

const STACK_BYTES: usize = 256 << 10;

thread_local! {
    /// Mapping a stack costs far more than most threads' work.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// What a suspended thread waits for.
#[derive(Clone, Copy, PartialEq)]
enum Wait {
    Nothing,
    Block,
    /// The rest of its warp, to which it offers a word.
    Warp(u32),
}

type Offers = [u32; WARP as usize];

pub struct HostThread<'a> {
    grid: Grid,
    block: u32,
    index: u32,
    shared: *mut u128,
    yielder: &'a Yielder<Offers, Wait>,
}

impl Thread for HostThread<'_> {
    fn index(&self) -> u32 {
        self.index
    }

    fn block_size(&self) -> u32 {
        self.grid.threads
    }

    fn block(&self) -> u32 {
        self.block
    }

    fn blocks(&self) -> u32 {
        self.grid.blocks
    }

    fn shuffle_word(&self, word: u32, lane: u32) -> u32 {
        self.yielder.suspend(Wait::Warp(word))[(lane % WARP) as usize]
    }

    fn ballot(&self, vote: bool) -> u32 {
        self.yielder.suspend(Wait::Warp(u32::from(vote) << self.lane())).iter().sum()
    }

    fn warp_barrier(&self) {
        self.yielder.suspend(Wait::Warp(0));
    }

    fn barrier(&self) {
        self.yielder.suspend(Wait::Block);
    }

    fn shared<T>(&self) -> *mut T {
        self.shared.cast()
    }

    fn fence(&self) {}

    unsafe fn count(&self, counter: *mut u32, last: u32) -> u32 {
        // SAFETY: the counter is valid, and only one of the launch's threads runs at a time.
        unsafe { counter.replace(if *counter >= last { 0 } else { *counter + 1 }) }
    }
}

/// A thread that has not finished.
struct Live {
    coroutine: Coroutine<Offers, Wait, ()>,
    wait: Wait,
}

/// Runs `body` as every thread of `grid`, one block after another.
pub fn run_grid(grid: Grid, body: &dyn Fn(&HostThread)) {
    for block in 0..grid.blocks {
        // All ones is a NaN, which shows up a read of memory that nobody wrote.
        let shared = vec![Cell::new(u128::MAX); grid.shared_bytes.div_ceil(16) as usize];
        let shared_address = shared.as_ptr().cast_mut().cast();
        let spawn = |index| {
            let stack = STACKS.try_with(|stacks| stacks.borrow_mut().pop()).ok().flatten();
            let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("no memory for a stack"));
            let main = move |yielder: &Yielder<_, _>, _| {
                body(&HostThread { grid, block, index, shared: shared_address, yielder });
            };
            // SAFETY: the coroutine is finished or dropped in this pass of the loop, which `body` outlives.
            Some(Live { coroutine: unsafe { Coroutine::with_stack_unchecked(stack, main) }, wait: Wait::Nothing })
        };
        let mut threads: Vec<_> = (0..grid.threads).map(spawn).collect();
        while threads.iter().any(Option::is_some) {
            threads.chunks_mut(WARP as usize).for_each(run_warp);
        }
    }
}

/// Runs a warp until all its lanes have finished or reached the block's next barrier.
fn run_warp(lanes: &mut [Option<Live>]) {
    let mut offers = Offers::default();
    loop {
        for lane in &mut *lanes {
            let Some(live) = lane else { continue };
            match live.coroutine.resume(offers) {
                CoroutineResult::Yield(wait) => live.wait = wait,
                CoroutineResult::Return(()) => {
                    let stack = lane.take().map(|live| live.coroutine.into_stack());
                    _ = STACKS.try_with(|stacks| stacks.borrow_mut().extend(stack));
                }
            }
        }
        if lanes.iter().flatten().all(|live| live.wait == Wait::Block) {
            return;
        }
        for (offer, lane) in offers.iter_mut().zip(&*lanes) {
            *offer = match lane.as_ref().map(|live| live.wait) {
                Some(Wait::Warp(word)) => word,
                None => 0,
                Some(_) => panic!("deadlock: some lanes wait for their block, and others for their warp"),
            };
        }
    }
}
