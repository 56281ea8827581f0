//! Takes a short reduction's result as soon as it reaches pinned memory, some microseconds before the driver knows.
//!
//! The kernel writes a second copy of its result beside the first, in words that were blank. Nothing else writes
//! there, so a result from any other code, or one that looks blank, is just waited for in the usual way.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::staging::Lease;
use crate::kernels::reduce::ECHO_BYTES;

const BLANK: u64 = 0xfff5_a3c9_fff5_a3c9;
/// Twice what an idle GPU takes. Behind other work, the gain would not matter.
const PATIENCE: Duration = Duration::from_micros(12);

pub(super) struct Echo<'a>(&'a [AtomicU64; 2]);

impl<'a> Echo<'a> {
    /// Call before submitting, while no pending work writes the echo's words.
    pub fn expect(lease: &'a Lease<'_>) -> Option<Self> {
        let start = lease.block.host_address?;
        // SAFETY: a block is aligned, initialised and far longer than this, and only the device may also touch it.
        let words: &[AtomicU64; 2] = unsafe { &*std::ptr::with_exposed_provenance(start + ECHO_BYTES.start) };
        words.iter().for_each(|word| word.store(BLANK, Ordering::Release));
        Some(Self(words))
    }

    /// The result's bytes, if they come soon.
    pub fn hear(self) -> Option<[u8; 16]> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let words = self.0.each_ref().map(|word| word.load(Ordering::Acquire));
            if !words.contains(&BLANK) {
                return Some(bytemuck::cast(words));
            }
        }
        None
    }
}
