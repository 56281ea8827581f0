//! Copies a long run on several threads, since one cannot fill the memory bus.
//!
//! Waking a thread takes as long as copying half a megabyte. So the caller starts at once, helpers join when they can,
//! and nobody waits for a helper that has not started.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::ThreadPool;

/// More threads than this add no memory bandwidth.
const MOST_HELPERS: usize = 7;
/// Each helper is woken for this many bytes, counting the copies that follow.
const BYTES_PER_HELPER: usize = 512 << 10;
const SMALLEST_CHUNK: usize = 64 << 10;

struct Job {
    from: *const u8,
    to: *mut u8,
    len: usize,
    chunk: usize,
    claimed: AtomicUsize,
    copied: AtomicUsize,
}

// SAFETY: the pointers are used only for a claimed chunk, and their owner waits for every chunk.
unsafe impl Send for Job {}
// SAFETY: as above, and no chunk is claimed twice.
unsafe impl Sync for Job {}

impl Job {
    fn work(&self) {
        loop {
            let start = self.claimed.fetch_add(self.chunk, Ordering::Relaxed);
            if start >= self.len {
                return;
            }
            let len = self.chunk.min(self.len - start);
            // SAFETY: this chunk is ours alone, and both slices are borrowed until it has been counted.
            unsafe { std::ptr::copy_nonoverlapping(self.from.add(start), self.to.add(start), len) };
            self.copied.fetch_add(len, Ordering::Release);
        }
    }

    /// Each helper wakes the next, which spares the caller those system calls.
    fn recruit(self: Arc<Self>, pool: &'static ThreadPool, helpers: usize) {
        if helpers > 0 && self.claimed.load(Ordering::Relaxed) < self.len {
            pool.spawn(move || {
                self.clone().recruit(pool, helpers - 1);
                self.work();
            });
        }
    }
}

pub(crate) fn copy_bytes(from: &[u8], to: &mut [u8]) {
    copy_part(from, to, from.len());
}

/// As [`copy_bytes`], for one of several parts that follow quickly and have `total` bytes, so the helpers stay awake.
pub(crate) fn copy_part(from: &[u8], to: &mut [u8], total: usize) {
    let (len, helpers) = (from.len(), (total / BYTES_PER_HELPER).saturating_sub(1).min(MOST_HELPERS));
    let pool = (helpers > 0 && len > SMALLEST_CHUNK && len == to.len()).then(super::threads::pool).flatten();
    let Some(pool) = pool else { return to.copy_from_slice(from) };
    let chunk = (len / 64).next_multiple_of(SMALLEST_CHUNK);
    let job =
        Arc::new(Job { from: from.as_ptr(), to: to.as_mut_ptr(), len, chunk, claimed: 0.into(), copied: 0.into() });
    job.clone().recruit(pool, helpers.min(pool.current_num_threads() - 1));
    job.work();
    while job.copied.load(Ordering::Acquire) < len {
        std::thread::yield_now();
    }
}
