//! What one allocation remembers of its uses, and the waits that follow from that.

use std::sync::Arc;

use smallvec::SmallVec;

use super::doubts::Doubt;
use super::timeline::Timeline;
use crate::backend::Event;
use crate::error::{OrReport, Result, ensure};

/// One submission on one stream.
#[derive(Clone)]
pub(super) struct Use {
    pub timeline: Arc<Timeline>,
    pub tick: u64,
}

pub(super) type Uses = SmallVec<Use, 2>;

impl Use {
    #[inline]
    pub fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, timeline)
    }

    pub fn wait(&self) -> Result<()> {
        self.timeline.wait(self.tick)
    }

    pub fn is_complete(&self) -> Result<bool> {
        self.timeline.is_complete(self.tick)
    }

    /// For those who would only reuse or forget something, and can do without.
    pub fn is_surely_over(&self) -> bool {
        self.is_complete().or_report().unwrap_or(false)
    }

    /// An event to wait for, for a drop, which cannot fail. `None` if the use is over or its context has died.
    pub fn fence_or_wait(&self) -> Option<Arc<dyn Event>> {
        self.timeline.fence(self.tick).or_report().unwrap_or_else(|| {
            self.timeline.drain().or_report();
            None
        })
    }
}

#[derive(Default)]
pub(super) struct Track {
    write: Option<Use>,
    /// The last read on each stream since that write. Each of them waited for the write.
    reads: Uses,
    /// Seen on two streams. Each use then records a fence, so that a later wait covers no more than it must.
    pub shared: bool,
    /// The one timeline at which the allocation has been, or may become, [resident](super::residence).
    pub home: Option<Arc<Timeline>>,
    /// Live host guards. They stop only graphs: every other use is stopped by the borrow checker.
    mapped_reads: usize,
    mapped_writes: usize,
    /// Rises when the memory moves somewhere that graphs recorded earlier must not write to.
    pub epoch: u64,
    /// Unchecked calls that the contents depend on.
    pub doubts: Vec<Doubt>,
}

impl Track {
    /// The uses that a read, or a write, has to come after.
    #[inline]
    pub fn before(&self, write: bool) -> &[Use] {
        if write && !self.reads.is_empty() { &self.reads } else { self.write.as_slice() }
    }

    /// Calls `wait` with each use on another stream that a new use on `timeline` has to come after.
    #[inline(always)]
    pub fn order(&mut self, timeline: &Arc<Timeline>, write: bool, wait: impl Fn(&Use) -> Result<()>) -> Result<()> {
        if !write && self.reads.iter().any(|read| read.is_on(timeline)) {
            return Ok(());
        }
        let mut crossed = false;
        for earlier in self.before(write).iter().filter(|earlier| !earlier.is_on(timeline)) {
            crossed = true;
            wait(earlier)?;
        }
        self.shared |= crossed;
        Ok(())
    }

    /// Records a use that [`order`](Self::order) has prepared for.
    #[inline(always)]
    pub fn publish(&mut self, timeline: &Arc<Timeline>, tick: u64, write: bool) {
        let mut same_kind = if write { self.write.as_mut_slice() } else { &mut self.reads[..] }.iter_mut();
        match same_kind.find(|earlier| earlier.is_on(timeline)) {
            Some(earlier) => earlier.tick = tick,
            None => self.add(timeline, tick, write),
        }
        if write && !self.reads.is_empty() {
            self.reads.clear();
        }
    }

    /// Whether uses on `timeline` have nothing to wait for or to fence. If so, it becomes the home.
    #[inline]
    pub fn adopts(&mut self, timeline: &Arc<Timeline>) -> bool {
        let is_alone = !self.shared && self.write.iter().chain(&self.reads).all(|earlier| earlier.is_on(timeline));
        is_alone && Arc::ptr_eq(self.home.get_or_insert_with(|| timeline.clone()), timeline)
    }

    /// The count of live host guards that read, or that write.
    pub fn mappings(&mut self, write: bool) -> &mut usize {
        if write { &mut self.mapped_writes } else { &mut self.mapped_reads }
    }

    /// Fails if a graph, which holds no borrow, may not use the memory now.
    #[inline(never)]
    pub fn allow_replay(&self, write: bool, recorded_at: u64) -> Result<()> {
        let mapped = self.mapped_writes > 0 || (write && self.mapped_reads > 0);
        ensure!(!mapped, InvalidState, "a buffer that the graph uses is mapped on the host");
        let moved = write && self.epoch != recorded_at;
        ensure!(!moved, InvalidState, "a buffer that the graph writes has moved into a factorisation or been exported");
        Ok(())
    }

    #[inline(never)]
    fn add(&mut self, timeline: &Arc<Timeline>, tick: u64, write: bool) {
        let new = Use { timeline: timeline.clone(), tick };
        if write {
            self.write = Some(new);
            return;
        }
        // Finished readers go before the list grows, or short-lived queues would pile up in it.
        if self.reads.len() == self.reads.capacity() {
            self.reads.retain(|read| !read.is_surely_over());
        }
        self.reads.push(new);
    }
}
