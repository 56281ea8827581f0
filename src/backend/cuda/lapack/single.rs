//! cuSOLVER's routines on one matrix.

use std::ffi::{c_schar, c_void};
use std::ptr::null_mut;

use cudarc::cusolver::sys::cublasFillMode_t::{self, CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER};
use cudarc::cusolver::sys::cublasOperation_t::{CUBLAS_OP_C, CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cusolver::sys::cublasSideMode_t::{CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT};
use cudarc::cusolver::sys::cusolverEigMode_t::{CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR};
use cudarc::cusolver::sys::cusolverStatus_t::CUSOLVER_STATUS_INVALID_VALUE;

use super::Caller;
use crate::backend::cuda::graph::between_recordings;
use crate::backend::cuda::kernel::pointer;
use crate::backend::cuda::library::typed;
use crate::backend::cuda::narrow;
use crate::error::{Result, ensure, error};
use crate::op::lapack::{Cause, Form, Routine};
use crate::op::{Matrix, Outcome, Ptr, Side, Uplo};

const TOO_LARGE: &str = "the matrix needs more workspace than cuSOLVER can count in 32 bits";

fn fill_mode(uplo: Uplo) -> cublasFillMode_t {
    if uplo == Uplo::Upper { CUBLAS_FILL_MODE_UPPER } else { CUBLAS_FILL_MODE_LOWER }
}

impl Caller<'_> {
    /// The workspace of `length` elements that a `bufferSize` function asked for.
    fn work(&mut self, length: i32) -> Result<*mut c_void> {
        ensure!(length >= 0, InvalidArgument, "{TOO_LARGE}");
        self.executor.workspace(length.max(1) as usize * self.op.dtype.size()).map(pointer)
    }

    /// # Safety
    ///
    /// The op is plain, has one member, and is as [`Op`](crate::op::Op) promises.
    pub(super) unsafe fn single(&mut self) -> Result<Outcome> {
        use Routine::*;
        // SAFETY: the caller's promise.
        unsafe {
            match self.op.routine {
                Getrf { .. }
                | Getrs { .. }
                | Potrf { .. }
                | Potrs { .. }
                | Geqrf { .. }
                | Orgqr { .. }
                | Ormqr { .. } => self.enqueued(),
                Tridiagonalize { .. }
                | BunchKaufman { hermitian: false, .. }
                | Eigen { .. }
                | Bidiagonalize { .. }
                | Svd { .. } => between_recordings("a solver that waits for the device", || self.blocking()),
                _ => return Ok(Outcome::Declined),
            }
        }
        // Every argument has been checked, so only their size can be invalid.
        .map_err(|error| match error.vendor_code() {
            Some(code) if code == CUSOLVER_STATUS_INVALID_VALUE as i32 && error.to_string().contains("_bufferSize") => {
                error!(InvalidArgument, "{TOO_LARGE}").with_vendor_code(code)
            }
            _ => error,
        })?;
        Ok(Outcome::Done)
    }

    /// The routines that neither wait nor break a capture.
    unsafe fn enqueued(&mut self) -> Result<()> {
        let (dtype, regions, handle, info, mut length) =
            (self.op.dtype, self.regions, self.executor.solver()?, self.info()?, 0);
        let at = |ptr: Ptr| ptr.pointer::<c_void>(regions);
        let adjoint_op = if dtype.is_complex() { CUBLAS_OP_C } else { CUBLAS_OP_T };
        // SAFETY: the promise of `single`'s caller. The handle is this queue's, and each workspace has the length asked for.
        unsafe {
            match self.op.routine {
                Routine::Getrf { a, pivots } => {
                    let (m, n, ld) = Self::sizes(&a)?;
                    typed!(dtype, cusolver::[
                        cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize,
                        cusolverDnCgetrf_bufferSize, cusolverDnZgetrf_bufferSize
                    ](handle, m, n, at(a.at).cast(), ld, &raw mut length))?;
                    typed!(dtype, cusolver::[cusolverDnSgetrf, cusolverDnDgetrf, cusolverDnCgetrf, cusolverDnZgetrf](
                        handle, m, n, at(a.at).cast(), ld, self.work(length)?.cast(), at(pivots.at).cast(), info
                    ))?;
                    self.finish_lu(info, m, &pivots)
                }
                Routine::Getrs { form, lu, pivots, b } => {
                    let (n, columns, ld) = Self::sizes(&b)?;
                    let form = match form {
                        Form::Plain => CUBLAS_OP_N,
                        Form::Transposed => CUBLAS_OP_T,
                        Form::Adjoint => adjoint_op,
                    };
                    typed!(dtype, cusolver::[cusolverDnSgetrs, cusolverDnDgetrs, cusolverDnCgetrs, cusolverDnZgetrs](
                        handle, form, n, columns, at(lu.at).cast(), narrow(lu.ld)?, at(pivots.at).cast(),
                        at(b.at).cast(), ld, info
                    ))
                }
                Routine::Potrf { uplo, a } => {
                    let (uplo, (n, _, ld)) = (fill_mode(uplo), Self::sizes(&a)?);
                    typed!(dtype, cusolver::[
                        cusolverDnSpotrf_bufferSize, cusolverDnDpotrf_bufferSize,
                        cusolverDnCpotrf_bufferSize, cusolverDnZpotrf_bufferSize
                    ](handle, uplo, n, at(a.at).cast(), ld, &raw mut length))?;
                    typed!(dtype, cusolver::[cusolverDnSpotrf, cusolverDnDpotrf, cusolverDnCpotrf, cusolverDnZpotrf](
                        handle, uplo, n, at(a.at).cast(), ld, self.work(length)?.cast(), length, info
                    ))?;
                    self.report(info, Cause::NotPositiveDefinite)
                }
                Routine::Potrs { uplo, factor, b } => {
                    let (n, columns, ld) = Self::sizes(&b)?;
                    typed!(dtype, cusolver::[cusolverDnSpotrs, cusolverDnDpotrs, cusolverDnCpotrs, cusolverDnZpotrs](
                        handle, fill_mode(uplo), n, columns, at(factor.at).cast(), narrow(factor.ld)?,
                        at(b.at).cast(), ld, info
                    ))
                }
                Routine::Geqrf { a, tau } => {
                    let (m, n, ld) = Self::sizes(&a)?;
                    typed!(dtype, cusolver::[
                        cusolverDnSgeqrf_bufferSize, cusolverDnDgeqrf_bufferSize,
                        cusolverDnCgeqrf_bufferSize, cusolverDnZgeqrf_bufferSize
                    ](handle, m, n, at(a.at).cast(), ld, &raw mut length))?;
                    typed!(dtype, cusolver::[cusolverDnSgeqrf, cusolverDnDgeqrf, cusolverDnCgeqrf, cusolverDnZgeqrf](
                        handle, m, n, at(a.at).cast(), ld, at(tau.at).cast(), self.work(length)?.cast(), length, info
                    ))
                }
                Routine::Orgqr { a, tau } => {
                    let ((m, n, ld), k) = (Self::sizes(&a)?, narrow(tau.len)?);
                    typed!(dtype, cusolver::[
                        cusolverDnSorgqr_bufferSize, cusolverDnDorgqr_bufferSize,
                        cusolverDnCungqr_bufferSize, cusolverDnZungqr_bufferSize
                    ](handle, m, n, k, at(a.at).cast(), ld, at(tau.at).cast(), &raw mut length))?;
                    typed!(dtype, cusolver::[cusolverDnSorgqr, cusolverDnDorgqr, cusolverDnCungqr, cusolverDnZungqr](
                        handle, m, n, k, at(a.at).cast(), ld, at(tau.at).cast(), self.work(length)?.cast(), length, info
                    ))
                }
                Routine::Ormqr { side, adjoint, v, tau, c } => {
                    let ((m, n, ldc), (_, k, ldv)) = (Self::sizes(&c)?, Self::sizes(&v)?);
                    let side = if side == Side::Left { CUBLAS_SIDE_LEFT } else { CUBLAS_SIDE_RIGHT };
                    let (form, [v, tau, c]) =
                        (if adjoint { adjoint_op } else { CUBLAS_OP_N }, [v.at, tau.at, c.at].map(at));
                    typed!(dtype, cusolver::[
                        cusolverDnSormqr_bufferSize, cusolverDnDormqr_bufferSize,
                        cusolverDnCunmqr_bufferSize, cusolverDnZunmqr_bufferSize
                    ](handle, side, form, m, n, k, v.cast(), ldv, tau.cast(), c.cast(), ldc, &raw mut length))?;
                    typed!(dtype, cusolver::[cusolverDnSormqr, cusolverDnDormqr, cusolverDnCunmqr, cusolverDnZunmqr](
                        handle, side, form, m, n, k, v.cast(), ldv, tau.cast(), c.cast(), ldc,
                        self.work(length)?.cast(), length, info
                    ))
                }
                _ => unreachable!("`single` sends only these"),
            }
        }
    }

    unsafe fn blocking(&mut self) -> Result<()> {
        let (dtype, regions, handle, info, mut length) =
            (self.op.dtype, self.regions, self.executor.solver()?, self.info()?, 0);
        let (at, lower) = (|ptr: Ptr| ptr.pointer::<c_void>(regions), CUBLAS_FILL_MODE_LOWER);
        // SAFETY: as in `enqueued`.
        unsafe {
            match self.op.routine {
                Routine::Tridiagonalize { a, d, e, tau } => {
                    let (n, _, ld) = Self::sizes(&a)?;
                    // An empty vector has no memory of its own, and cuSOLVER does not promise to leave it alone.
                    let spare = self.work(2)?;
                    let [e, tau] = [e, tau].map(|x| if x.len == 0 { spare } else { at(x.at) });
                    let (a, d) = (at(a.at), at(d.at));
                    typed!(dtype, cusolver::[
                        cusolverDnSsytrd_bufferSize, cusolverDnDsytrd_bufferSize,
                        cusolverDnChetrd_bufferSize, cusolverDnZhetrd_bufferSize
                    ](handle, lower, n, a.cast(), ld, d.cast(), e.cast(), tau.cast(), &raw mut length))?;
                    typed!(dtype, cusolver::[cusolverDnSsytrd, cusolverDnDsytrd, cusolverDnChetrd, cusolverDnZhetrd](
                        handle, lower, n, a.cast(), ld, d.cast(), e.cast(), tau.cast(),
                        self.work(length)?.cast(), length, info
                    ))
                }
                Routine::BunchKaufman { uplo, a, pivots, .. } => {
                    let (n, _, ld) = Self::sizes(&a)?;
                    typed!(dtype, cusolver::[
                        cusolverDnSsytrf_bufferSize, cusolverDnDsytrf_bufferSize,
                        cusolverDnCsytrf_bufferSize, cusolverDnZsytrf_bufferSize
                    ](handle, n, at(a.at).cast(), ld, &raw mut length))?;
                    typed!(dtype, cusolver::[cusolverDnSsytrf, cusolverDnDsytrf, cusolverDnCsytrf, cusolverDnZsytrf](
                        handle, fill_mode(uplo), n, at(a.at).cast(), ld, at(pivots.at).cast(),
                        self.work(length)?.cast(), length, info
                    ))?;
                    self.report(info, Cause::Singular)
                }
                Routine::Eigen { vectors, a, w } => {
                    let (n, _, ld) = Self::sizes(&a)?;
                    let job = if vectors { CUSOLVER_EIG_MODE_VECTOR } else { CUSOLVER_EIG_MODE_NOVECTOR };
                    typed!(dtype, cusolver::[
                        cusolverDnSsyevd_bufferSize, cusolverDnDsyevd_bufferSize,
                        cusolverDnCheevd_bufferSize, cusolverDnZheevd_bufferSize
                    ](handle, job, lower, n, at(a.at).cast(), ld, at(w.at).cast(), &raw mut length))?;
                    typed!(dtype, cusolver::[cusolverDnSsyevd, cusolverDnDsyevd, cusolverDnCheevd, cusolverDnZheevd](
                        handle, job, lower, n, at(a.at).cast(), ld, at(w.at).cast(),
                        self.work(length)?.cast(), length, info
                    ))?;
                    self.report(info, Cause::NoConvergence)
                }
                Routine::Bidiagonalize { a, d, e, tauq, taup } => {
                    let (m, n, ld) = Self::sizes(&a)?;
                    let e = if e.len == 0 { self.work(1)? } else { at(e.at) };
                    typed!(dtype, cusolver::[
                        cusolverDnSgebrd_bufferSize, cusolverDnDgebrd_bufferSize,
                        cusolverDnCgebrd_bufferSize, cusolverDnZgebrd_bufferSize
                    ](handle, m, n, &raw mut length))?;
                    typed!(dtype, cusolver::[cusolverDnSgebrd, cusolverDnDgebrd, cusolverDnCgebrd, cusolverDnZgebrd](
                        handle, m, n, at(a.at).cast(), ld, at(d.at).cast(), e.cast(), at(tauq.at).cast(),
                        at(taup.at).cast(), self.work(length)?.cast(), length, info
                    ))
                }
                Routine::Svd { a, s, u, vt } => {
                    let (m, n, ld) = Self::sizes(&a)?;
                    let describe = |vectors: Option<Matrix>, unused_ld: i32| match vectors {
                        None => Ok((b'N' as c_schar, null_mut(), unused_ld)),
                        Some(v) => {
                            narrow(v.ld).map(|ld| (if v.rows == v.cols { b'A' } else { b'S' } as c_schar, at(v.at), ld))
                        }
                    };
                    let ((job_u, u, ldu), (job_vt, vt, ldvt)) = (describe(u, m)?, describe(vt, n)?);
                    typed!(dtype, cusolver::[
                        cusolverDnSgesvd_bufferSize, cusolverDnDgesvd_bufferSize,
                        cusolverDnCgesvd_bufferSize, cusolverDnZgesvd_bufferSize
                    ](handle, m, n, &raw mut length))?;
                    let (work, real_work) = (self.work(length)?, self.work(n.saturating_mul(5))?);
                    typed!(dtype, cusolver::[cusolverDnSgesvd, cusolverDnDgesvd, cusolverDnCgesvd, cusolverDnZgesvd](
                        handle, job_u, job_vt, m, n, at(a.at).cast(), ld, at(s.at).cast(), u.cast(), ldu,
                        vt.cast(), ldvt, work.cast(), length, real_work.cast(), info
                    ))?;
                    self.report(info, Cause::NoConvergence)
                }
                _ => unreachable!("`single` sends only these"),
            }
        }
    }
}
