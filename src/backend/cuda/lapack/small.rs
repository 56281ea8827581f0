//! Sends small LU and Cholesky factorisations, and the solves after them, to our own kernels.

use std::ptr::null;

use super::Caller;
use crate::backend::cuda::kernel::{Entry, launch};
use crate::error::Result;
use crate::kernels::factor::{Cholesky, Lu, Members, Solve};
use crate::kernels::number::{C32, C64};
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
        let is_plain_lu = matches!(job, Job::Lu { .. }) && a.rows == a.cols && a.is_col_major();
        let is_sooner = match is_plain_lu {
            true => self.executor.takes_lu(largest, batch, self.op.dtype.size()),
            false => self.executor.takes_system(columns, batch),
        };
        if !fits || !is_sooner {
            return Ok(Outcome::Declined);
        }
        /// Each kernel of a list is given as the most rows and columns, and then the rows that a lane has.
        macro_rules! first_that_fits {
            ($method:ident::<$T:ty>$arguments:tt: $($N:literal / $ROWS:literal),+) => {
                match largest {
                    $(..=$N => self.$method::<$T, $N, $ROWS>$arguments,)+
                    _ => return Ok(Outcome::Declined),
                }
            };
        }
        // SAFETY: the caller's promise, and each kernel gets only the extents that it is for.
        #[allow(clippy::match_overlapping_arm, reason = "the first kernel that fits is the best")]
        unsafe {
            match (self.op.dtype, job) {
                (DType::F32, Job::Lu { pivots }) => {
                    first_that_fits!(lu::<f32>(a, pivots): 1/1, 2/2, 3/3, 4/4, 5/5, 8/4, 16/2, 24/3, 32/2)
                }
                (DType::F64, Job::Lu { pivots }) => {
                    first_that_fits!(lu::<f64>(a, pivots): 1/1, 2/2, 3/3, 4/4, 5/5, 8/2, 16/2, 24/3, 32/2)
                }
                (DType::C32, Job::Lu { pivots }) => {
                    first_that_fits!(lu::<C32>(a, pivots): 1/1, 2/2, 3/3, 4/2, 8/2, 16/1, 32/1)
                }
                (_, Job::Lu { pivots }) => first_that_fits!(lu::<C64>(a, pivots): 1/1, 2/2, 3/3, 4/2, 8/1, 16/1, 32/1),
                (DType::F32, _) => first_that_fits!(triangular::<f32>(a, job): 4/2, 8/2, 16/2, 32/2),
                (DType::F64, _) => first_that_fits!(triangular::<f64>(a, job): 4/2, 8/2, 16/2, 32/1),
                (DType::C32, _) => first_that_fits!(triangular::<C32>(a, job): 4/2, 8/2, 16/1, 32/1),
                _ => first_that_fits!(triangular::<C64>(a, job): 4/2, 8/1, 16/1, 32/1),
            }
        }?;
        Ok(Outcome::Done)
    }

    /// Needs every size to be within the kernels' limit.
    fn as_members<T>(&self, a: Matrix) -> Members<T> {
        let [count, rows, cols, ld, step] = [self.op.batch, a.rows, a.cols, a.ld, a.step].map(|size| size as u32);
        Members {
            first: self.at(a.at),
            count,
            rows,
            cols,
            ld,
            step,
            is_row_major: !a.is_col_major(),
            conjugate: a.conj,
        }
    }

    /// # Safety
    ///
    /// As for [`small`](Self::small). `a` has at most `N` rows and columns, and every size is within the kernels' limit.
    unsafe fn lu<T, const N: usize, const ROWS: usize>(&self, a: Matrix, pivots: Vector) -> Result<()>
    where
        Lu<T, N, ROWS>: Entry,
    {
        let kernel = Lu { sink: self.op.sink(self.regions), pivots: self.at(pivots.at), a: self.as_members(a) };
        // SAFETY: the caller's promise.
        unsafe { launch(self.executor, kernel) }
    }

    /// Runs a solve, or else Cholesky's factorisation.
    ///
    /// # Safety
    ///
    /// As for [`lu`](Self::lu).
    unsafe fn triangular<T, const N: usize, const ROWS: usize>(&self, a: Matrix, job: Job) -> Result<()>
    where
        Cholesky<T, N, ROWS>: Entry,
        Solve<T, N, ROWS>: Entry,
    {
        let a = self.as_members(a);
        let Job::Solve { pivots, is_transposed, b } = job else {
            // SAFETY: the caller's promise.
            return unsafe { launch(self.executor, Cholesky { sink: self.op.sink(self.regions), a }) };
        };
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
        // SAFETY: the caller's promise.
        unsafe { launch(self.executor, kernel) }
    }
}
