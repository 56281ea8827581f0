//! One public call: its operands, and the ops that it becomes.

use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;
use crate::op::{Op, Ptr};
use crate::runtime::{Access, Accesses, Allocation, Queue};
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
    pub fn fetch<R: Element, O: AsRef<[Op]>>(
        queue: &Queue,
        operation: &'static str,
        build: impl FnOnce(&mut Self, Ptr) -> Result<O>,
    ) -> Result<R> {
        // Slot 0 is kept for the result, whose memory is taken only once the arguments have passed.
        let mut call = Self { accesses: Accesses::new(), first_slot: 1 };
        let ops = build(&mut call, Ptr { slot: 0, offset: 0 }).map_err(|error| error.during(operation))?;
        let mut result = R::zeroed();
        queue.fetch(operation, bytemuck::bytes_of_mut(&mut result), &mut |block| {
            let mut accesses: Accesses<'_> = smallvec::smallvec![Access::new(block, 0..size_of::<R>(), true)];
            accesses.extend(call.accesses.iter().cloned());
            queue.execute(operation, &accesses, ops.as_ref(), super::run)
        })?;
        Ok(result)
    }

    /// Names `range` of an allocation as an operand, and returns the place where the range starts.
    #[inline]
    pub fn bind(&mut self, allocation: &'a Arc<Allocation>, range: Range<usize>, write: bool) -> Ptr {
        let at = Ptr { slot: self.first_slot + self.accesses.len(), offset: range.start };
        self.accesses.push(Access::new(allocation, range, write));
        at
    }
}
