//! One public call: its operands, and the ops that it becomes.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::Backend;
use crate::error::Result;
use crate::kernels::reduce::ECHO_BYTES;
use crate::op::{Op, Ptr, lapack};
use crate::runtime::{Access, Accesses, Allocation, Queue, Status};
use crate::scalar::Element;

/// Collects a call's operands. All of its ops then run as one submission.
pub(crate) struct Call<'a> {
    accesses: Accesses<'a>,
    first_slot: usize,
}

impl AsRef<[Op]> for Op {
    fn as_ref(&self) -> &[Op] {
        std::slice::from_ref(self)
    }
}

impl<'a> Call<'a> {
    /// Submits the op, or the ops, that `build` makes after checking its arguments. Errors name `operation`.
    #[inline]
    pub fn run<O: AsRef<[Op]>>(
        queue: &Queue,
        operation: &'static str,
        build: impl FnOnce(&mut Self) -> Result<O>,
    ) -> Result<()> {
        let mut call = Self { accesses: Accesses::new(), first_slot: 0 };
        let ops = build(&mut call).map_err(|error| error.during(operation))?;
        queue.execute(operation, &call.accesses, ops.as_ref(), super::run)
    }

    /// As [`run`](Self::run), but `build` also gets a place for one small result, which this waits for and returns.
    #[inline]
    pub fn fetch<R: Element>(
        queue: &Queue,
        operation: &'static str,
        build: impl FnOnce(&mut Self, Ptr) -> Result<Op>,
    ) -> Result<R> {
        // Slot 0 is kept for the result, whose memory is taken only once the arguments have passed.
        let mut call = Self { accesses: Accesses::new(), first_slot: 1 };
        let mut op = build(&mut call, Ptr { slot: 0, offset: 0 }).map_err(|error| error.during(operation))?;
        let echoes = queue.device().backend() == Backend::Cuda && op.ask_for_echo();
        let mut result = R::zeroed();
        queue.fetch(operation, bytemuck::bytes_of_mut(&mut result), echoes, &mut |block| {
            let mut accesses: Accesses<'_> = SmallVec::inline([Access::new(block, 0..ECHO_BYTES.end, true)]);
            accesses.extend(call.accesses.iter().cloned());
            queue.execute(operation, &accesses, op.as_ref(), super::run)
        })?;
        call.accesses.iter().try_for_each(|access| access.allocation.report_failure())?;
        Ok(result)
    }

    /// As [`run`](Self::run), for ops that can fail later. The status has their members, one op after another.
    pub fn checked<O: IntoIterator<Item = lapack::Op>>(
        queue: &Queue,
        operation: &'static str,
        build: impl FnOnce(&mut Self) -> Result<O>,
    ) -> Result<Status> {
        let mut call = Self { accesses: Accesses::new(), first_slot: 0 };
        let ops = build(&mut call).map(|ops| ops.into_iter().collect());
        ops.and_then(|ops| call.submit_checked(queue, operation, ops)).map_err(|error| error.during(operation))
    }

    fn submit_checked(self, queue: &Queue, operation: &'static str, ops: SmallVec<lapack::Op, 2>) -> Result<Status> {
        let record =
            queue.lease_record(operation, ops.iter().fold(0, |members, op| op.batch.saturating_add(members)))?;
        let flag = Ptr { slot: self.accesses.len(), offset: record.bytes.start };
        let mut accesses: Accesses<'_> = self.accesses.iter().cloned().collect();
        accesses.push(Access::new(&record.slab, record.bytes.clone(), false));
        let ops = ops.into_iter().scan(flag.add(size_of::<u32>()), |next, op| {
            let codes = std::mem::replace(next, next.add(op.batch * size_of::<u32>()));
            Some(Op::Lapack(lapack::Op { status: Some(lapack::Status { flag, codes }), ..op }))
        });
        let ops: SmallVec<Op, 2> = ops.collect();
        queue.with_status(&record, &accesses, || queue.execute(operation, &accesses, &ops, super::run))
    }

    /// Names `range` of an allocation as an operand, and returns the place where the range starts.
    #[inline]
    pub fn bind(&mut self, allocation: &'a Arc<Allocation>, range: Range<usize>, write: bool) -> Ptr {
        let at = Ptr { slot: self.first_slot + self.accesses.len(), offset: range.start };
        self.accesses.push(Access::new(allocation, range, write));
        at
    }
}
