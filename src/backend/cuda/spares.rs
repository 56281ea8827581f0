//! Pool memory that a stream has finished with and keeps, so that allocating that size again needs no driver call.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::op::Region;

const MOST_PER_STREAM: usize = 64;
/// For a whole context. The driver can take back a pool's free memory for other code, but not this.
const MOST_BYTES: usize = 256 << 20;

/// One stream's spares, oldest first. `total` counts the bytes in those of all the context's streams.
#[derive(Default)]
pub(super) struct Spares(Mutex<Vec<Region>>);

impl Spares {
    pub fn take(&self, bytes: usize, total: &AtomicUsize) -> Option<Region> {
        let mut spares = self.0.lock();
        let at = spares.iter().rposition(|spare| spare.bytes == bytes)?;
        total.fetch_sub(bytes, Relaxed);
        Some(spares.remove(at))
    }

    pub fn keep_if_room(&self, region: Region, total: &AtomicUsize) -> bool {
        let mut spares = self.0.lock();
        let add = |bytes: usize| bytes.checked_add(region.bytes).filter(|&bytes| bytes <= MOST_BYTES);
        let has_room = spares.len() < MOST_PER_STREAM && total.try_update(Relaxed, Relaxed, add).is_ok();
        if has_room {
            spares.push(region);
        }
        has_room
    }

    /// Keeps `region`, or gives it to `free`. Older spares go there too, to make room.
    pub fn keep(&self, region: Region, total: &AtomicUsize, free: impl Fn(Region)) {
        while !self.keep_if_room(region, total) {
            let mut spares = self.0.lock();
            if spares.is_empty() || region.bytes > MOST_BYTES {
                return free(region);
            }
            total.fetch_sub(spares[0].bytes, Relaxed);
            free(spares.remove(0));
        }
    }

    pub fn take_all(&self, total: &AtomicUsize) -> Vec<Region> {
        let spares = std::mem::take(&mut *self.0.lock());
        total.fetch_sub(spares.iter().map(|spare| spare.bytes).sum(), Relaxed);
        spares
    }
}
