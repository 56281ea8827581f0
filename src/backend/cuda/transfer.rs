//! Copies and fills through the driver, or through our kernels where they are strided.

use super::library::call;
use super::strided::{self, Source};
use super::{Context, Executor};
use crate::backend::Stream as _;
use crate::error::{OrReport, Result};
use crate::op::{Copy, Fill, Outcome, Region};

/// # Safety
///
/// Both ranges are valid, and stay so until the stream has passed this point.
unsafe fn enqueue(executor: &Executor, from: usize, to: usize, bytes: usize) -> Result<()> {
    // SAFETY: the caller's promise. Unified addressing tells the driver where each range lives.
    unsafe { call!(driver::cuMemcpyAsync(to as u64, from as u64, bytes, executor.raw_stream())) }
}

/// # Safety
///
/// Both ranges are valid until this returns.
pub(super) unsafe fn copy_and_wait(executor: &Executor, from: usize, to: usize, bytes: usize) -> Result<()> {
    // SAFETY: the caller's promise, and the wait below.
    executor.context().run(|| unsafe { enqueue(executor, from, to, bytes) })?;
    // The copy must not outlive a borrowed slice, so a wait that fails is made again.
    executor.stream.synchronize().inspect_err(|_| _ = executor.stream.synchronize().or_report())
}

pub(super) fn copy(executor: &mut Executor, op: &Copy, regions: &[Region]) -> Result<Outcome> {
    let (from, to) = (op.from.address(regions), op.to.address(regions));
    // SAFETY: the op lies inside its regions, which the runtime keeps alive.
    unsafe {
        match op.contiguous_bytes() {
            // A kernel is launched sooner than the driver's copy. Runs of bytes are mostly on their way over the bus.
            Some(bytes) if op.unit == 1 || !executor.takes_copy(bytes / op.unit) => enqueue(executor, from, to, bytes),
            _ => strided::transfer(executor, Source::Address(from), to, op.unit, op.axes),
        }
    }?;
    Ok(Outcome::Done)
}

pub(super) fn fill(executor: &mut Executor, op: &Fill, regions: &[Region]) -> Result<Outcome> {
    let to = op.to.address(regions);
    // SAFETY: the op lies inside its region, which the runtime keeps alive.
    unsafe {
        match op.as_memset() {
            Some((byte, count)) => call!(driver::cuMemsetD8Async(to as u64, byte, count, executor.raw_stream())),
            None => strided::transfer(executor, Source::Value(op.value), to, op.unit, op.axes),
        }
    }?;
    Ok(Outcome::Done)
}

impl Executor {
    /// Copies between two contexts. Without peer access the driver stages the bytes through the host.
    ///
    /// # Safety
    ///
    /// Each address starts `bytes` of its context's memory, which stay valid until the stream has passed this point.
    pub unsafe fn copy_between(&self, from: (&Context, usize), to: (&Context, usize), bytes: usize) -> Result<()> {
        drop((from.0.enter()?, to.0.enter()?));
        let stream = self.raw_stream();
        // SAFETY: the caller's promise, and both contexts were just seen alive.
        self.context().run(|| unsafe {
            call!(driver::cuMemcpyPeerAsync(to.1 as u64, to.0.raw(), from.1 as u64, from.0.raw(), bytes, stream))
        })
    }
}
