//! Lets a queue use an allocation that only it has used, with no lock and nothing to wait for.
//!
//! The caller's borrow does the lock's work: while one call writes a buffer, no other can use it. So the only calls that
//! overlap a resident one are reads beside a read. A graph, the halves of a split view and the runtime's own memory
//! escape the borrow checker, and their allocations never become resident.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::timeline::Timeline;
use super::tracking::Track;

const NOWHERE: usize = 0;
const NEVER: usize = 1;

/// Stands for one queue with a timeline, or for all of the host's. It is the address of that timeline or session.
#[derive(Clone, Copy)]
pub(super) struct Home(usize);

impl Home {
    /// A resident allocation keeps `owner` alive, so no other home can take its address.
    pub fn of<T: ?Sized>(owner: &Arc<T>) -> Self {
        Self(Arc::as_ptr(owner).addr())
    }
}

/// Relaxed order is enough, since whatever passes a borrow between threads also orders these.
#[derive(Default)]
pub(super) struct Residence {
    home: AtomicUsize,
    /// The last read and the last write that the track has not heard of, or zero.
    ticks: [AtomicU64; 2],
}

impl Residence {
    #[inline(always)]
    pub fn is_at(&self, home: Home) -> bool {
        self.home.load(Relaxed) == home.0
    }

    /// Notes a use by the home queue, whose lock is held.
    #[inline(always)]
    pub fn note(&self, tick: u64, write: bool) {
        self.ticks[usize::from(write)].store(tick, Relaxed);
    }

    /// Starts a residence, unless there is one or there can be none.
    #[inline]
    pub fn begin(&self, home: Home) {
        if self.home.load(Relaxed) == NOWHERE {
            _ = self.home.compare_exchange(NOWHERE, home.0, Relaxed, Relaxed);
        }
    }

    /// Sends later uses through the lock, until one finds that the allocation is one queue's alone.
    #[inline]
    pub fn end(&self) {
        _ = self.home.try_update(Relaxed, Relaxed, |home| (home > NEVER).then_some(NOWHERE));
    }

    pub fn forbid(&self) {
        self.home.store(NEVER, Relaxed);
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        self.ticks.iter().any(|tick| tick.load(Relaxed) != 0)
    }

    /// Tells the track of the uses so far. A read that is still being submitted is left for the next time.
    #[inline]
    pub fn update(&self, track: &mut Track) {
        #[inline(never)]
        fn tell(track: &mut Track, home: Arc<Timeline>, [read, write]: [u64; 2]) {
            if write != 0 {
                track.publish(&home, write, true);
            }
            if read > write {
                track.publish(&home, read, false);
            }
        }
        if let Some(home) = self.has_news().then(|| track.home.clone()).flatten() {
            tell(track, home, self.ticks.each_ref().map(|tick| tick.swap(0, Relaxed)));
        }
    }
}
