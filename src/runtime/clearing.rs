//! Pool memory is cleared at its first use, and not at all if that use overwrites it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::queue::Lowering;
use super::submission::{run_basic, submit_prepared};
use super::{Access, Allocation, Queue};
use crate::error::Result;
use crate::op::{Fill, Op, Ptr};

impl Allocation {
    /// Whether it stands for zeros that have not been written yet. That ends only under its exclusive lock.
    #[inline(always)]
    pub(super) fn awaits_zeros(&self) -> bool {
        self.uncleared.load(Ordering::Relaxed)
    }
}

impl Queue {
    /// Writes the zeros that `allocation`, of this queue's device, stands for.
    #[cold]
    pub(super) fn clear(&self, operation: &'static str, allocation: &Arc<Allocation>) -> Result<()> {
        submit_prepared(operation, self, &[Access::whole(allocation, true)], |submission| {
            // Another reader may have come first.
            if allocation.awaits_zeros() {
                run_basic(submission, &Op::Fill(Fill::zero(allocation.region.bytes, Ptr { slot: 0, offset: 0 })))?;
                allocation.uncleared.store(false, Ordering::Relaxed);
            }
            Ok(())
        })
    }

    /// Clears what `accesses` need, apart from the one in the slot `spared`. A graph's are cleared at its launch.
    #[inline(always)]
    pub(super) fn clear_for(&self, operation: &'static str, accesses: &[Access<'_>], spared: usize) -> Result<()> {
        for (slot, access) in accesses.iter().enumerate() {
            if access.allocation.awaits_zeros() && slot != spared && !self.is_recording() {
                // A call that is refused enqueues nothing.
                self.check_devices(accesses).map_err(|error| error.during(operation))?;
                self.clear(operation, access.allocation)?;
            }
        }
        Ok(())
    }

    /// Submits `ops` when some of their memory awaits zeros.
    #[cold]
    pub(super) fn execute_first_use(
        &self,
        operation: &'static str,
        accesses: &[Access<'_>],
        ops: &[Op],
        lower: Lowering,
    ) -> Result<()> {
        let is_overwritten = |(slot, access): (usize, &Access<'_>)| {
            let bytes = access.allocation.region.bytes;
            !self.is_recording() && access.range == (0..bytes) && matches!(ops, [op] if op.overwrites(slot, bytes))
        };
        let spared = accesses.iter().enumerate().position(is_overwritten).unwrap_or(usize::MAX);
        self.clear_for(operation, accesses, spared)?;
        submit_prepared(operation, self, accesses, |submission| {
            ops.iter().try_for_each(|op| lower(submission, op))?;
            accesses.get(spared).inspect(|access| access.allocation.uncleared.store(false, Ordering::Relaxed));
            Ok(())
        })
    }
}
