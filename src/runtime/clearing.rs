//! Pool memory is cleared at its first use, and not at all if that use overwrites it.

use std::sync::atomic::Ordering;

use super::submission::{run_basic, submit_locking};
use super::{Access, Allocation, Part, Queue, host_task, reentry};
use crate::backend::Caller;
use crate::error::Result;
use crate::op::{Fill, Op, Ptr};

impl Allocation {
    /// Whether it stands for zeros that have not been written yet. That ends only under its exclusive lock.
    #[inline(always)]
    pub(super) fn awaits_zeros(&self) -> bool {
        self.uncleared.load(Ordering::Relaxed)
    }

    pub(super) fn mark_written(&self) {
        self.uncleared.store(false, Ordering::Relaxed);
    }
}

impl Queue {
    /// Writes the zeros that `access`'s memory, of this queue's device, stands for.
    #[cold]
    pub(super) fn clear(&self, operation: &'static str, access: &Access<'_>) -> Result<()> {
        // Other readers will wait for the zeros, so they must not queue behind a task that may wait for those readers.
        let aside = (!access.write && host_task::is_any_unfinished())
            .then(|| reentry::refuse_if_inside().and_then(|()| self.settings().clone().build()));
        let (aside, allocation) = (aside.transpose().map_err(|error| error.during(operation))?, access.allocation);
        let part = Part { queue: aside.as_ref().unwrap_or(self), accesses: &[Access::whole(allocation, true)] };
        submit_locking(Caller::Library, operation, part, &mut |submission| {
            // Another reader may have come first.
            if allocation.awaits_zeros() {
                run_basic(submission, &Op::Fill(Fill::zero(allocation.region.bytes, Ptr { slot: 0, offset: 0 })))?;
                allocation.mark_written();
            }
            Ok(())
        })
    }

    /// Clears what `accesses` need, apart from the one in the slot `spared`. A graph's are cleared at its launch.
    #[inline(always)]
    pub(super) fn clear_for(
        &self,
        operation: &'static str,
        accesses: &[Access<'_>],
        spared: Option<usize>,
    ) -> Result<()> {
        for (slot, access) in accesses.iter().enumerate() {
            if access.allocation.awaits_zeros() && Some(slot) != spared && !self.is_recording() {
                // A call that is refused enqueues nothing.
                self.check_devices(accesses).map_err(|error| error.during(operation))?;
                self.clear(operation, access)?;
            }
        }
        Ok(())
    }

    /// Clears what `ops` need, and gives the allocation that they will overwrite instead.
    #[inline]
    pub(super) fn clear_unless_overwritten<'a>(
        &self,
        operation: &'static str,
        accesses: &[Access<'a>],
        ops: &[Op],
    ) -> Result<Option<&'a Allocation>> {
        let is_overwritten = |(slot, access): (usize, &Access<'_>)| {
            let bytes = access.allocation.region.bytes;
            access.allocation.awaits_zeros()
                && !self.is_recording()
                && access.range == (0..bytes)
                && matches!(ops, [op] if op.overwrites(slot, bytes))
        };
        let spared = accesses.iter().enumerate().position(is_overwritten);
        self.clear_for(operation, accesses, spared)?;
        Ok(spared.map(|slot| &**accesses[slot].allocation))
    }
}
