//! The host memory that pending commands will write.
//!
//! NVIDIA's driver takes the bytes of a short upload when it is enqueued, even if an earlier command has yet to write
//! them. Only a user event makes it wait.

use std::ops::Range;

use parking_lot::Mutex;

use super::Handle;
use super::stream::is_complete;

#[derive(Default)]
pub(super) struct Arrivals(Mutex<Vec<(Range<usize>, Handle)>>);

fn is_over(event: &Handle) -> bool {
    // A command that failed writes nothing more, and its queue reports the failure.
    is_complete(event).unwrap_or(true)
}

impl Arrivals {
    /// Notes that the command of `event` writes these addresses.
    pub fn expect(&self, addresses: Range<usize>, event: Handle) {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|(_, event)| !is_over(event));
        }
        all.push((addresses, event));
    }

    pub fn are_pending(&self, addresses: Range<usize>) -> bool {
        let overlaps = |other: &Range<usize>| other.start < addresses.end && addresses.start < other.end;
        self.0.lock().iter().rev().any(|(other, event)| overlaps(other) && !is_over(event))
    }
}
