//! The private thread pool, which leaves rayon's global one to the application.

use std::mem::DropGuard;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use faer::Par;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Below this many arithmetic operations, waking the pool costs more than it saves.
const PARALLEL_WORK: usize = 1 << 21;

/// How many callers are waiting for the pool.
static JOBS: AtomicUsize = AtomicUsize::new(0);

pub(super) fn is_pool_wanted() -> bool {
    JOBS.load(Relaxed) > 0
}

/// The pool, unless threads cannot be had: none could be started, or a fork has left them behind.
pub(super) fn pool() -> Option<&'static ThreadPool> {
    static POOL: OnceLock<(u32, Option<ThreadPool>)> = OnceLock::new();
    let (owner, pool) = POOL.get_or_init(|| {
        (std::process::id(), ThreadPoolBuilder::new().thread_name(|index| format!("syclone-{index}")).build().ok())
    });
    pool.as_ref().filter(|pool| pool.current_num_threads() > 1 && *owner == std::process::id())
}

/// Runs `job`, which does about `work` operations. It may use rayon only if it is given more than one thread.
#[inline]
pub(crate) fn with_threads<R: Send>(work: usize, job: impl FnOnce(Par) -> R + Send) -> R {
    let Some(pool) = (work >= PARALLEL_WORK).then(pool).flatten() else { return job(Par::Seq) };
    let run = || {
        JOBS.fetch_add(1, Relaxed);
        let _counted = DropGuard::new((), |()| _ = JOBS.fetch_sub(1, Relaxed));
        pool.install(|| job(Par::rayon(pool.current_num_threads())))
    };
    if rayon::current_thread_index().is_none() || pool.current_thread_index().is_some() {
        return run();
    }
    // A worker of the application's pool would run that pool's other jobs while it waited for ours, with the
    // queue's locks held. Joining a thread only blocks.
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Calls `visit` on parts of `0..count` that together cover it, on several threads if that pays.
#[inline]
pub(super) fn in_parts(count: usize, work_each: usize, visit: impl Fn(Range<usize>) + Sync) {
    /// More parts than threads even out parts of unequal cost, such as the columns of a triangle.
    const PARTS_PER_THREAD: usize = 4;
    fn spread(count: usize, work: usize, visit: &(dyn Fn(Range<usize>) + Sync)) {
        with_threads(work, |threads| {
            let part = count.div_ceil(threads.degree() * PARTS_PER_THREAD);
            let visit_part = |index: usize| visit(index * part..count.min((index + 1) * part));
            if threads == Par::Seq {
                visit(0..count)
            } else {
                (0..count.div_ceil(part)).into_par_iter().for_each(visit_part)
            }
        });
    }
    match count.saturating_mul(work_each) {
        ..PARALLEL_WORK => visit(0..count),
        work => spread(count, work, &visit),
    }
}

/// Lets the threads of one op share a kernel's parameters, whose pointers they use for disjoint elements.
pub(super) struct Shared<T>(T);

// SAFETY: the promise of `new`. Using a pointer is `unsafe` in itself.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// # Safety
    ///
    /// Only its raw pointers keep `T` from being `Sync`.
    pub unsafe fn new(value: T) -> Self {
        Self(value)
    }

    /// The value. A closure that calls this captures the wrapper, not the bare field.
    pub fn get(&self) -> &T {
        &self.0
    }
}
