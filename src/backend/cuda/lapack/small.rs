//! Sends small LU and Cholesky factorisations, and the solves after them, to our own kernels.

use std::ptr::null;

use num_complex::Complex;

use super::Caller;
use crate::backend::cuda::kernel::{Entry, launch};
use crate::error::Result;
use crate::kernels::factor::{Cholesky, Lu, Members, Solve};
use crate::op::lapack::{Form, Routine};
use crate::op::{Matrix, Outcome, Uplo, Vector};
use crate::scalar::DType;

/// A member's right-hand sides are shared out until there are about this many teams, which fill a device.
const ENOUGH_TEAMS: usize = 1 << 14;

#[derive(Clone, Copy)]
enum Job {
    Lu { pivots: Vector },
    Cholesky,
    Solve { pivots: Option<Vector>, is_transposed: bool, b: Matrix },
}

impl Caller<'_> {
    /// # Safety
    ///
    /// The op is as [`Op`](crate::op::Op) promises, and its output is not empty.
    pub(super) unsafe fn small(&self) -> Result<Outcome> {
        let (batch, adjoint) = (self.op.batch, |a: Matrix| Matrix { conj: !a.conj, ..a.t() });
        let (a, job) = match self.op.routine {
            Routine::Getrf { a, pivots } if pivots.inc == 1 && (batch == 1 || pivots.step == pivots.len) => {
                (a, Job::Lu { pivots })
            }
            // The transpose is the conjugate, and the transpose of its factor is the factor that was asked for.
            Routine::Potrf { uplo, a } => (if uplo == Uplo::Lower { a } else { a.t() }, Job::Cholesky),
            Routine::Getrs { form, lu, pivots, b } if pivots.inc == 1 => {
                let a = match form {
                    Form::Plain => lu,
                    Form::Transposed => lu.t(),
                    Form::Adjoint => adjoint(lu),
                };
                (a, Job::Solve { pivots: Some(pivots), is_transposed: form != Form::Plain, b })
            }
            Routine::Potrs { uplo, factor, b } => {
                let lower = if uplo == Uplo::Lower { factor } else { adjoint(factor) };
                (lower, Job::Solve { pivots: None, is_transposed: false, b })
            }
            _ => return Ok(Outcome::Declined),
        };
        let (a, largest) = (Matrix { step: if batch == 1 { 0 } else { a.step }, ..a }, a.rows.max(a.cols));
        let columns = if let Job::Solve { b, .. } = job { b.cols } else { 0 };
        let fits = [batch, a.ld, a.step, columns].iter().all(|&size| size < Members::LIMIT);
        if !fits || !self.executor.takes_system(columns, batch) {
            return Ok(Outcome::Declined);
        }
        /// Each entry is the most rows and columns, and then the rows that a lane has in LU and in the other kernels.
        macro_rules! in_type {
            ($T:ty: $($N:literal: $lu:literal $other:literal),+) => {
                match largest {
                    $(..=$N => self.enqueue::<$T, $N, $lu, $other>(a, job),)+
                    _ => return Ok(Outcome::Declined),
                }
            };
        }
        // SAFETY: the caller's promise, and each kernel gets only the extents that it is for.
        #[allow(clippy::match_overlapping_arm, reason = "the first kernel that fits is the best")]
        unsafe {
            match self.op.dtype {
                DType::F32 => in_type!(f32: 4: 4 2, 8: 2 2, 16: 2 2, 32: 2 2),
                DType::F64 => in_type!(f64: 4: 2 2, 8: 2 2, 16: 2 2, 32: 2 1),
                DType::C32 => in_type!(Complex<f32>: 4: 2 2, 8: 2 2, 16: 1 1, 32: 1 1),
                _ => in_type!(Complex<f64>: 4: 2 2, 8: 1 1, 16: 1 1, 32: 1 1),
            }
        }?;
        Ok(Outcome::Done)
    }

    /// # Safety
    ///
    /// As for [`small`](Self::small). `a` has at most `N` rows and columns, and every size is within the kernels' limit.
    unsafe fn enqueue<T, const N: usize, const LU: usize, const ROWS: usize>(&self, a: Matrix, job: Job) -> Result<()>
    where
        Lu<T, N, LU>: Entry,
        Cholesky<T, N, ROWS>: Entry,
        Solve<T, N, ROWS>: Entry,
    {
        let (executor, sink) = (&*self.executor, || self.op.sink(self.regions));
        let [count, rows, cols, ld, step] = [self.op.batch, a.rows, a.cols, a.ld, a.step].map(|size| size as u32);
        let (first, is_row_major) = (self.at(a.at), !a.is_col_major());
        let a = Members { first, count, rows, cols, ld, step, is_row_major, conjugate: a.conj };
        // SAFETY: the caller's promise.
        unsafe {
            match job {
                Job::Lu { pivots } => launch(executor, Lu { sink: sink(), pivots: self.at(pivots.at), a }),
                Job::Cholesky => launch(executor, Cholesky { sink: sink(), a }),
                Job::Solve { pivots, is_transposed, b } => {
                    let [down, across] = b.strides().map(isize::unsigned_abs);
                    let kernel = Solve {
                        b: self.at(b.at),
                        pivots: pivots.map_or(null(), |pivots| self.at(pivots.at)),
                        a,
                        strides: [down, across, b.step],
                        pivot_step: pivots.map_or(0, |pivots| pivots.step),
                        columns: b.cols as u32,
                        shares: (ENOUGH_TEAMS / self.op.batch).clamp(1, b.cols) as u32,
                        is_transposed,
                    };
                    launch(executor, kernel)
                }
            }
        }
    }
}
