//! Copies long runs on several threads, since one cannot fill the memory bus.

use super::team::{at_most, call_up, each_piece, part};
use super::threads::Shared;

/// More threads than this add no memory bandwidth.
const MOST_THREADS: usize = 8;
/// Less than this is copied before a thread has woken.
const BYTES_PER_THREAD: usize = 256 << 10;
const SMALLEST_SHARE: usize = 32 << 10;

/// Makes copies that follow one another quickly.
pub(crate) struct Crew {
    threads: usize,
}

impl Crew {
    /// For copies of `total` bytes in all.
    pub fn new(total: usize) -> Self {
        let threads = at_most((total / BYTES_PER_THREAD).min(MOST_THREADS));
        // They wake while the first run is being fetched.
        call_up(threads);
        Self { threads }
    }

    pub fn copy(&self, from: &[u8], to: &mut [u8]) {
        let (len, shares) = (to.len(), self.threads.min(to.len() / SMALLEST_SHARE));
        if shares < 2 {
            return to.copy_from_slice(from);
        }
        // SAFETY: it is a raw pointer.
        let to = unsafe { Shared::new(to.as_mut_ptr()) };
        each_piece(len, shares, |piece, pieces| {
            let bytes = part(len, piece, pieces);
            // SAFETY: these bytes are inside `to`, and no other piece has them.
            unsafe { std::slice::from_raw_parts_mut(to.get().add(bytes.start), bytes.len()) }
                .copy_from_slice(&from[bytes]);
        });
    }
}

pub(crate) fn copy_bytes(from: &[u8], to: &mut [u8]) {
    Crew::new(from.len()).copy(from, to);
}
