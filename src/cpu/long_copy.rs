//! Copies long runs on several threads, since one cannot fill the memory bus.
//!
//! Waking a thread takes as long as copying half a megabyte. So the caller starts at once, helpers join when they can
//! and stay for the next run, and nobody waits for a helper that has not started.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::ThreadPool;

/// More threads than this add no memory bandwidth.
const MOST_HELPERS: usize = 7;
const BYTES_PER_THREAD: usize = 512 << 10;
const SMALLEST_CHUNK: usize = 32 << 10;
/// How long a helper spins for another run. The caller may be waiting for a device.
const PATIENCE: Duration = Duration::from_micros(150);

struct Run {
    from: *const u8,
    to: *mut u8,
    len: usize,
    claimed: AtomicUsize,
    copied: AtomicUsize,
}

// SAFETY: the pointers are used only for a claimed chunk, and their owner waits for every chunk.
unsafe impl Send for Run {}
// SAFETY: as above, and no chunk is claimed twice.
unsafe impl Sync for Run {}

impl Run {
    fn work(&self) {
        let chunk = (self.len / 64).next_multiple_of(SMALLEST_CHUNK);
        loop {
            let start = self.claimed.fetch_add(chunk, Relaxed);
            if start >= self.len {
                return;
            }
            let len = chunk.min(self.len - start);
            // SAFETY: this chunk is ours alone, and both slices are borrowed until it has been counted.
            unsafe { std::ptr::copy_nonoverlapping(self.from.add(start), self.to.add(start), len) };
            self.copied.fetch_add(len, Release);
        }
    }
}

/// What a crew's helpers watch.
#[derive(Default)]
struct Board {
    latest: Mutex<Option<Arc<Run>>>,
    posted: AtomicUsize,
    helpers: AtomicUsize,
    is_closed: AtomicBool,
}

impl Board {
    /// Each helper wakes the next, which spares the caller those system calls.
    fn recruit(self: &Arc<Self>, pool: &'static ThreadPool, helpers: usize) {
        if helpers > 0 && !self.is_closed.load(Relaxed) {
            self.helpers.fetch_add(1, Relaxed);
            let board = self.clone();
            pool.spawn(move || {
                board.recruit(pool, helpers - 1);
                board.help();
                board.helpers.fetch_sub(1, Relaxed);
            });
        }
    }

    fn help(&self) {
        let (mut seen, mut idle_since) = (0, Instant::now());
        while !self.is_closed.load(Relaxed) && idle_since.elapsed() < PATIENCE {
            if std::mem::replace(&mut seen, self.posted.load(Acquire)) == seen {
                // The system may have put this thread on the caller's core.
                std::thread::yield_now();
                continue;
            }
            let latest = self.latest.lock().clone();
            latest.inspect(|run| run.work());
            idle_since = Instant::now();
        }
    }
}

/// Makes copies that follow one another quickly.
pub(crate) struct Crew(Option<(Arc<Board>, &'static ThreadPool, usize)>);

impl Crew {
    /// For copies of `total` bytes in all.
    pub fn new(total: usize) -> Self {
        let helpers = (total / BYTES_PER_THREAD).saturating_sub(1).min(MOST_HELPERS);
        let pool = (helpers > 0).then(super::threads::pool).flatten();
        let crew = Self(pool.map(|pool| (Arc::default(), pool, helpers.min(pool.current_num_threads() - 1))));
        // They wake while the first run is being fetched.
        crew.0.as_ref().inspect(|(board, pool, helpers)| board.recruit(pool, *helpers));
        crew
    }

    pub fn copy(&self, from: &[u8], to: &mut [u8]) {
        let len = from.len();
        let Some((board, pool, helpers)) = self.0.as_ref().filter(|_| len > SMALLEST_CHUNK && len == to.len()) else {
            return to.copy_from_slice(from);
        };
        let run = Arc::new(Run { from: from.as_ptr(), to: to.as_mut_ptr(), len, claimed: 0.into(), copied: 0.into() });
        *board.latest.lock() = Some(run.clone());
        board.posted.fetch_add(1, Release);
        if board.helpers.load(Relaxed) == 0 {
            board.recruit(pool, *helpers);
        }
        run.work();
        while run.copied.load(Acquire) < len {
            std::thread::yield_now();
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.0.as_ref().inspect(|(board, ..)| board.is_closed.store(true, Relaxed));
    }
}

pub(crate) fn copy_bytes(from: &[u8], to: &mut [u8]) {
    Crew::new(from.len()).copy(from, to);
}
