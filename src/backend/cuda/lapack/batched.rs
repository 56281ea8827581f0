//! The vendor's routines on arrays of small matrices.

use std::ffi::c_void;

use cudarc::cublas::sys::cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST;
use cudarc::cusolver::sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

use super::Caller;
use crate::backend::cuda::blas::code;
use crate::backend::cuda::kernel::{Entry, launch, pointer};
use crate::backend::cuda::library::typed;
use crate::backend::cuda::narrow;
use crate::backend::cuda::vm::pointer_arrays;
use crate::error::Result;
use crate::kernels::each::Each;
use crate::kernels::solver::CheckDiagonal;
use crate::op::lapack::{Cause, Form, Routine};
use crate::op::{Matrix, Outcome, Ptr, Uplo};
use crate::scalar::DType;

impl Caller<'_> {
    /// Whether cuBLAS, which gives each member one block, beats cuSOLVER on one member after another.
    fn is_small(&self, rows: usize) -> bool {
        rows <= 32 || rows / 16 <= self.op.batch && rows <= 512
    }

    /// Arrays of pointers to the members of two operands, each given as its start and its step.
    fn members(&mut self, operands: [(Ptr, usize); 2]) -> Result<[*mut c_void; 2]> {
        let operands = operands.map(|(at, step)| (at.address(self.regions), step * self.op.dtype.size()));
        Ok(pointer_arrays(self.executor, self.op.batch, operands)?.map(pointer))
    }

    /// cuSOLVER's batched Cholesky, unlike its other one and LAPACK's, takes a NaN for a positive pivot.
    ///
    /// # Safety
    ///
    /// `a` is the op's matrix, and `R` its real type.
    unsafe fn report_nan_pivots<R>(&self, a: &Matrix) -> Result<()>
    where
        Each<CheckDiagonal<R>>: Entry,
    {
        let (sink, members, cause) = (self.op.sink(self.regions), self.op.batch, Cause::NotPositiveDefinite);
        let [stride, step] = [a.ld + 1, a.step].map(|elements| elements * self.op.dtype.size() / size_of::<R>());
        let check = CheckDiagonal::<R> { sink, a: self.at(a.at), len: a.rows, stride, step, members, cause };
        // SAFETY: the caller's promise.
        unsafe { launch(self.executor, Each(check)) }
    }

    /// # Safety
    ///
    /// The op is plain, and is as [`Op`](crate::op::Op) promises.
    pub(super) unsafe fn batched(&mut self) -> Result<Outcome> {
        let (dtype, count, mut argument_error) = (self.op.dtype, narrow(self.op.batch)?, 0);
        // SAFETY: the caller's promise. The handles are this queue's, the arrays have an entry for each member, and
        // the members' pivots follow one another without gaps.
        unsafe {
            match self.op.routine {
                Routine::Getrf { a, pivots } if a.rows == a.cols && pivots.step == a.rows && self.is_small(a.rows) => {
                    let ((n, _, ld), [a, _], info) =
                        (Self::sizes(&a)?, self.members([(a.at, a.step); 2])?, self.info()?);
                    typed!(dtype, cublas::[cublasSgetrfBatched, cublasDgetrfBatched, cublasCgetrfBatched, cublasZgetrfBatched](
                        self.executor.blas(CUBLAS_POINTER_MODE_HOST)?, n, a.cast(), ld, self.at::<i32>(pivots.at), info, count
                    ))?;
                    self.finish_lu(info, n, &pivots)
                }
                Routine::Getrs { form, lu, pivots, b } if pivots.step == lu.rows && self.is_small(lu.rows) => {
                    let ((n, columns, ldb), ld) = (Self::sizes(&b)?, narrow(lu.ld)?);
                    let [lu, b] = self.members([(lu.at, lu.step), (b.at, b.step)])?;
                    let form = code(if form == Form::Adjoint && !dtype.is_complex() { Form::Transposed } else { form });
                    typed!(dtype, cublas::[cublasSgetrsBatched, cublasDgetrsBatched, cublasCgetrsBatched, cublasZgetrsBatched](
                        self.executor.blas(CUBLAS_POINTER_MODE_HOST)?, form, n, columns, lu.cast(), ld,
                        self.at::<i32>(pivots.at), b.cast(), ldb, &raw mut argument_error, count
                    ))
                }
                Routine::Invert { lu, pivots, inverse } if pivots.step == lu.rows && self.is_small(lu.rows) => {
                    let ((n, _, ld), ldc, info) = (Self::sizes(&lu)?, narrow(inverse.ld)?, self.info()?);
                    let [lu, inverse] = self.members([(lu.at, lu.step), (inverse.at, inverse.step)])?;
                    typed!(dtype, cublas::[cublasSgetriBatched, cublasDgetriBatched, cublasCgetriBatched, cublasZgetriBatched](
                        self.executor.blas(CUBLAS_POINTER_MODE_HOST)?, n, lu.cast(), ld, self.at::<i32>(pivots.at),
                        inverse.cast(), ldc, info, count
                    ))
                }
                Routine::Geqrf { a, tau } if a.rows >= a.cols && self.is_small(a.rows) => {
                    let ((m, n, ld), [a, tau]) =
                        (Self::sizes(&a)?, self.members([(a.at, a.step), (tau.at, tau.step)])?);
                    typed!(dtype, cublas::[cublasSgeqrfBatched, cublasDgeqrfBatched, cublasCgeqrfBatched, cublasZgeqrfBatched](
                        self.executor.blas(CUBLAS_POINTER_MODE_HOST)?, m, n, a.cast(), ld, tau.cast(),
                        &raw mut argument_error, count
                    ))
                }
                // The upper form uses the other triangle as workspace.
                Routine::Potrf { uplo: Uplo::Lower, a } => {
                    let ((n, _, ld), [array, _], info) =
                        (Self::sizes(&a)?, self.members([(a.at, a.step); 2])?, self.info()?);
                    typed!(dtype, cusolver::[
                        cusolverDnSpotrfBatched, cusolverDnDpotrfBatched, cusolverDnCpotrfBatched, cusolverDnZpotrfBatched
                    ](self.executor.solver()?, CUBLAS_FILL_MODE_LOWER, n, array.cast(), ld, info, count))?;
                    self.report(info, Cause::NotPositiveDefinite)?;
                    if dtype.real() == DType::F32 {
                        self.report_nan_pivots::<f32>(&a)
                    } else {
                        self.report_nan_pivots::<f64>(&a)
                    }
                }
                _ => return Ok(Outcome::Declined),
            }
        }?;
        Ok(Outcome::Done)
    }
}
