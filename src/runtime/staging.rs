//! A device's pinned blocks, through which ordinary slices and single results travel.
//!
//! A block is a tracked allocation like any other, so a copy that waits behind slow work holds no borrowed slice.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::tracking::Use;
use super::{Allocation, Queue};
use crate::backend::MemoryKind;
use crate::error::Result;

/// Each size of block in bytes, and how many there may be: 100 MiB in all. Blocks are made only as needed.
const CLASSES: [(usize, usize); 3] = [(64 << 10, 64), (512 << 10, 48), (2 << 20, 36)];

#[derive(Default)]
struct Class {
    /// Blocks that nobody leases, oldest use first. The device may still be using them.
    returned: VecDeque<Arc<Allocation>>,
    count: usize,
    /// A block whose last use gave an echo. The driver may not know yet that it is over, but the echo's words are free.
    heard: Option<Arc<Allocation>>,
}

#[derive(Default)]
pub(super) struct Staging([Mutex<Class>; CLASSES.len()]);

/// A block that only its holder may touch. It returns to the pool on drop, even with a copy still pending.
pub(super) struct Lease<'a> {
    class: &'a Mutex<Class>,
    pub block: Arc<Allocation>,
    pub was_heard: bool,
}

fn is_idle(block: &Allocation) -> bool {
    block.uses_before(true).iter().all(Use::is_surely_over)
}

impl Staging {
    /// A block on which no echo is pending, though other work may be. This spares asking the driver.
    pub fn lease_for_echo(&self, queue: &Queue) -> Result<Lease<'_>> {
        let heard = self.0[0].lock().heard.take();
        match heard.map(|block| Lease { class: &self.0[0], block, was_heard: false }) {
            Some(lease) if Arc::ptr_eq(&lease.block.session, queue.session()) => Ok(lease),
            stale => {
                drop(stale);
                self.lease(queue, 0)
            }
        }
    }

    /// An idle block: of at least `bytes` if one can be had, and otherwise a smaller one.
    ///
    /// This waits only for `queue`'s own work. Another queue may be held up by something that the caller does later.
    pub fn lease(&self, queue: &Queue, bytes: usize) -> Result<Lease<'_>> {
        let mut index = CLASSES.iter().position(|class| class.0 >= bytes).unwrap_or(CLASSES.len() - 1);
        let is_ours = |block: &Arc<Allocation>| {
            block.uses_before(true).iter().all(|last| queue.timeline().is_some_and(|ours| last.is_on(ours)))
        };
        loop {
            let ((size, most), home) = (CLASSES[index], &self.0[index]);
            let mut class = home.lock();
            let Class { returned, count, .. } = &mut *class;
            let stale = returned.iter().position(|block| !Arc::ptr_eq(&block.session, queue.session()));
            if let Some(at) = stale {
                // One of the two sessions was reset.
                queue.session().check()?;
                *count -= 1;
                returned.remove(at);
                continue;
            }
            // The newest block is the warmest in cache, and the oldest the likeliest to be idle.
            let idle = returned.pop_back_if(|block| is_idle(block)).or_else(|| returned.pop_front_if(|b| is_idle(b)));
            let block = idle.or_else(|| {
                let at = (*count >= most).then(|| returned.iter().position(|block| is_ours(block) || is_idle(block)));
                returned.remove(at.flatten()?)
            });
            if let Some(block) = block {
                drop(class);
                let lease = Lease { class: home, block, was_heard: false };
                lease.block.wait(true)?;
                return Ok(lease);
            }
            // The smallest size may pass its count, by one block for each transfer that others have starved.
            if *count < most || index == 0 {
                *count += 1;
                drop(class);
                let made = Allocation::create(queue.session(), None, MemoryKind::Pinned, size);
                let (mut block, _) = made.inspect_err(|_| home.lock().count -= 1)?;
                // A wait for the block must not cover work submitted after its copy.
                block.track.get_mut().shared = true;
                block.is_internal = true;
                return Ok(Lease { class: home, block: Arc::new(block), was_heard: false });
            }
            index -= 1;
        }
    }
}

impl Lease<'_> {
    pub fn len(&self) -> usize {
        self.block.region.bytes
    }

    /// Waits until the device has finished with the block, and gives its bytes.
    pub fn bytes(&mut self) -> Result<&mut [u8]> {
        self.block.wait(true)?;
        let start = std::ptr::with_exposed_provenance_mut(self.block.host_address.unwrap_or_default());
        // SAFETY: pinned memory is initialised and has a host address. No work on it is pending, and only this
        // lease can submit more.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, self.len()) })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut class = self.class.lock();
        match &mut class.heard {
            place @ None if self.was_heard => *place = Some(self.block.clone()),
            _ => class.returned.push_back(self.block.clone()),
        }
    }
}
