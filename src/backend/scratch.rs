//! A queue's temporary memory: a stack that grows to the largest need and is reused by later calls.

use super::Pages;
use crate::error::{Result, error};
use crate::op::Region;

/// A larger block is not kept between calls: its work dwarfs the cost of allocating it again.
const KEEP_BYTES: usize = 64 << 20;
const MIN_BYTES: usize = 64 << 10;

/// Memory that is freed on drop, after the work already enqueued.
pub(crate) trait Block {
    fn region(&self) -> Region;
}

pub(crate) struct Scratch<B> {
    current: Option<B>,
    used: usize,
    /// Outgrown blocks that this submission, or a recorded graph, still points into.
    outgrown: Vec<B>,
    /// Set while recording, when no block may be freed.
    pub keep_all: bool,
}

impl<B> Default for Scratch<B> {
    fn default() -> Self {
        Self { current: None, used: 0, outgrown: Vec::new(), keep_all: false }
    }
}

impl<B: Block> Scratch<B> {
    /// Returns a region and the offset in it of `bytes` aligned bytes.
    pub fn take(&mut self, bytes: usize, allocate: impl FnOnce(usize) -> Result<B>) -> Result<(Region, usize)> {
        let offset = self.used;
        let end = (bytes.checked_next_multiple_of(Pages::ALIGN))
            .and_then(|bytes| bytes.checked_add(offset))
            .ok_or_else(|| error!(OutOfMemory, "{bytes} bytes of scratch memory cannot be addressed"))?;
        let region = match self.current.as_ref().map(B::region) {
            Some(region) if end <= region.bytes => region,
            _ => {
                let old = self.current.take();
                self.outgrown.extend(old.filter(|_| offset > 0 || self.keep_all));
                // The new block has room for everything taken so far, so the same call will fit next time.
                let size = if end <= KEEP_BYTES { end.next_power_of_two().max(MIN_BYTES) } else { end };
                self.current.insert(allocate(size)?).region()
            }
        };
        self.used = end;
        Ok((region, offset))
    }

    /// A mark for [`rewind`](Self::rewind).
    #[cfg(feature = "cuda")]
    pub fn mark(&self) -> usize {
        self.used
    }

    /// Lets later work in the same queue reuse what was taken since `mark`.
    #[cfg(feature = "cuda")]
    pub fn rewind(&mut self, mark: usize) {
        self.used = mark;
    }

    /// Ends a submission.
    #[inline]
    pub fn reset(&mut self) {
        self.used = 0;
        if !self.keep_all {
            self.outgrown.clear();
            self.current.take_if(|block| block.region().bytes > KEEP_BYTES);
        }
    }
}
