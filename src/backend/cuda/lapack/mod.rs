//! LAPACK's primitives on cuSOLVER, on cuBLAS's batched routines, and on small kernels of ours.

mod batched;
mod single;
mod small;

use num_complex::Complex;

use super::kernel::{Entry, launch, pointer};
use super::{Executor, narrow};
use crate::error::Result;
use crate::kernels::each::Each;
use crate::kernels::solver::{BlockSolve, CheckDiagonal, Reflect, RepairPivots, Report, Screen, SwapRows, Unblock};
use crate::op::lapack::{Cause, Kernel, Op, Routine};
use crate::op::{Matrix, Outcome, Ptr, Region, Side, Vector};
use crate::scalar::DType;

/// Past this, a thread for each column of a batch is slower than cuSOLVER on one member after another.
const MOST_REFLECTED_ROWS: usize = 128;

/// What every routine needs to make its call.
struct Caller<'a> {
    executor: &'a mut Executor,
    regions: &'a [Region],
    op: &'a Op,
}

impl Caller<'_> {
    fn at<T>(&self, at: Ptr) -> *mut T {
        at.pointer(self.regions)
    }

    /// The rows, the columns and the leading dimension.
    fn sizes(a: &Matrix) -> Result<(i32, i32, i32)> {
        Ok((narrow(a.rows)?, narrow(a.cols)?, narrow(a.ld)?))
    }

    /// Room for the vendor's `info` of each member.
    fn info(&mut self) -> Result<*mut i32> {
        self.executor.workspace(self.op.batch * size_of::<i32>()).map(pointer)
    }

    /// # Safety
    ///
    /// `info` is [`Self::info`], and earlier work writes it.
    unsafe fn report(&self, info: *const i32, cause: Cause) -> Result<()> {
        let report = Report { sink: self.op.sink(self.regions), info, members: self.op.batch, cause };
        // SAFETY: the caller's promise, and the op's status has a word for each member.
        unsafe { launch(self.executor, Each(report)) }
    }

    /// Finishes getrf.
    ///
    /// # Safety
    ///
    /// As for [`report`](Self::report), and the members of `pivots` follow one another without gaps.
    unsafe fn finish_lu(&self, info: *const i32, rows: i32, pivots: &Vector) -> Result<()> {
        let repair = RepairPivots { pivots: self.at(pivots.at), len: pivots.len, members: self.op.batch, rows };
        // SAFETY: the caller's promise.
        unsafe { launch(self.executor, Each(repair)).and_then(|()| self.report(info, Cause::Singular)) }
    }

    /// Runs the routines that are kernels of ours.
    fn own_kernel<T>(&self) -> Result<Outcome>
    where
        Each<SwapRows<T>>: Entry,
        Each<CheckDiagonal<T>>: Entry,
        Each<Screen<T>>: Entry,
        Each<Unblock<T>>: Entry,
        Each<BlockSolve<T>>: Entry,
        Each<Reflect<T>>: Entry,
    {
        let (executor, members) = (&*self.executor, self.op.batch);
        // SAFETY: an op's sizes agree, its operands lie inside live regions, and its row swaps are in range.
        unsafe {
            match (self.op.kernel::<T>(self.regions), self.op.routine) {
                (Some(Kernel::SwapRows(kernel)), _) => launch(executor, Each(kernel)),
                (Some(Kernel::CheckDiagonal(kernel)), _) => launch(executor, Each(kernel)),
                (Some(Kernel::Screen(kernel)), _) => launch(executor, Each(kernel)),
                (Some(Kernel::Unblock(kernel)), _) => launch(executor, Each(kernel)),
                (Some(Kernel::BlockSolve(kernel)), _) => launch(executor, Each(kernel)),
                (None, Routine::Ormqr { side: Side::Left, adjoint: false, v, tau, c })
                    if members > 1 && c.rows <= MOST_REFLECTED_ROWS =>
                {
                    let kernel = Reflect::<T> {
                        c: self.at(c.at),
                        v: self.at(v.at),
                        tau: self.at(tau.at),
                        spacing: [[c.ld, c.step], [v.ld, v.step]],
                        tau_step: tau.step,
                        extents: [c.rows, c.cols, members],
                        reflectors: tau.len,
                    };
                    launch(executor, Each(kernel))
                }
                _ => return Ok(Outcome::Declined),
            }
        }?;
        Ok(Outcome::Done)
    }
}

pub(super) fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<Outcome> {
    let mut caller = Caller { executor, regions, op };
    // SAFETY: the op's sizes agree, its operands lie inside live regions, and its pivots are in range.
    if unsafe { caller.small() }? == Outcome::Done {
        return Ok(Outcome::Done);
    }
    if !op.is_plain() {
        return Ok(Outcome::Declined);
    }
    let own = match op.dtype {
        DType::F32 => caller.own_kernel::<f32>(),
        DType::F64 => caller.own_kernel::<f64>(),
        DType::C32 => caller.own_kernel::<Complex<f32>>(),
        _ => caller.own_kernel::<Complex<f64>>(),
    }?;
    // SAFETY: the op is plain, its sizes agree, its operands lie inside live regions, and its pivots are in range.
    unsafe {
        match own {
            Outcome::Done => Ok(own),
            Outcome::Declined if op.batch == 1 => caller.single(),
            Outcome::Declined => caller.batched(),
        }
    }
}
