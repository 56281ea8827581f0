//! Vectors. Each `unsafe fn` needs its operands to be those of a checked op.

use super::{Caller, or_decline};
use crate::backend::cuda::Executor;
use crate::backend::cuda::kernel::launch;
use crate::backend::cuda::library::typed;
use crate::error::Result;
use crate::op::blas::rotation;
use crate::op::vm::{Accumulate, Reduce, Reduction};
use crate::op::{Coef, Outcome, Ptr, Region, Vector};
use crate::scalar::with_scalar;

/// Runs the reductions that cuBLAS has with our rules. Its picks count from 1, and treat NaN in their own way.
pub(in crate::backend::cuda) fn reduce(executor: &mut Executor, op: &Reduce, regions: &[Region]) -> Result<Outcome> {
    let (dtype, x, y) = (op.dtype, op.x, op.y.unwrap_or(op.x));
    or_decline!(
        (Reduction::Dot | Reduction::DotConj | Reduction::Asum | Reduction::Nrm2, Accumulate::Plain, 1..) =
            (op.reduction, op.accumulate, x.len)
    );
    let mut c = Caller { executor, regions, dtype, batch: 1 };
    let (handle, _) = c.prepare([(Coef::Device(op.result), dtype)])?;
    let (n, incx, incy) = (x.len as i64, x.inc as i64, y.inc as i64);
    // SAFETY: the op's operands lie inside live regions, and the pointer mode is that of the result.
    unsafe {
        match op.reduction {
            Reduction::Asum => {
                typed!(dtype, cublas::[cublasSasum_v2_64, cublasDasum_v2_64, cublasScasum_v2_64, cublasDzasum_v2_64](
                    handle, n, c.at(x.at), incx.abs(), c.at(op.result)
                ))
            }
            Reduction::Nrm2 => {
                typed!(dtype, cublas::[cublasSnrm2_v2_64, cublasDnrm2_v2_64, cublasScnrm2_v2_64, cublasDznrm2_v2_64](
                    handle, n, c.at(x.at), incx.abs(), c.at(op.result)
                ))
            }
            Reduction::Dot => {
                typed!(dtype, cublas::[cublasSdot_v2_64, cublasDdot_v2_64, cublasCdotu_v2_64, cublasZdotu_v2_64](
                    handle, n, c.at(x.at), incx, c.at(y.at), incy, c.at(op.result)
                ))
            }
            _ => typed!(dtype, cublas::[cublasSdot_v2_64, cublasDdot_v2_64, cublasCdotc_v2_64, cublasZdotc_v2_64](
                handle, n, c.at(x.at), incx, c.at(y.at), incy, c.at(op.result)
            )),
        }
    }?;
    Ok(Outcome::Done)
}

impl Caller<'_> {
    pub(super) unsafe fn axpy(&mut self, alpha: Coef, x: Vector, y: Vector) -> Result<Outcome> {
        let (handle, [alpha]) = self.prepare([(alpha, self.dtype)])?;
        // SAFETY: the caller's promise.
        unsafe {
            typed!(self.dtype, cublas::[cublasSaxpy_v2_64, cublasDaxpy_v2_64, cublasCaxpy_v2_64, cublasZaxpy_v2_64](
                handle, x.len as i64, alpha.pointer(), self.at(x.at), x.inc as i64, self.at(y.at), y.inc as i64
            ))
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn scal(&mut self, alpha: Coef, real: bool, x: Vector) -> Result<Outcome> {
        // Some versions of cuBLAS write zeros over NaNs when alpha is zero.
        or_decline!(true = matches!(alpha, Coef::Host(_)) && alpha != Coef::ZERO);
        let (handle, [alpha]) = self.prepare([(alpha, self.dtype)])?;
        let (n, inc) = (x.len as i64, x.inc.abs() as i64);
        // SAFETY: the caller's promise.
        unsafe {
            match real {
                true => {
                    typed!(self.dtype, cublas::[cublasSscal_v2_64, cublasDscal_v2_64, cublasCsscal_v2_64, cublasZdscal_v2_64](
                        handle, n, alpha.pointer(), self.at(x.at), inc
                    ))
                }
                false => {
                    typed!(self.dtype, cublas::[cublasSscal_v2_64, cublasDscal_v2_64, cublasCscal_v2_64, cublasZscal_v2_64](
                        handle, n, alpha.pointer(), self.at(x.at), inc
                    ))
                }
            }
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn swap(&mut self, x: Vector, y: Vector) -> Result<Outcome> {
        let (handle, []) = self.prepare([])?;
        // SAFETY: the caller's promise.
        unsafe {
            typed!(self.dtype, cublas::[cublasSswap_v2_64, cublasDswap_v2_64, cublasCswap_v2_64, cublasZswap_v2_64](
                handle, x.len as i64, self.at(x.at), x.inc as i64, self.at(y.at), y.inc as i64
            ))
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn rot(&mut self, x: Vector, y: Vector, c: Coef, s: Coef) -> Result<Outcome> {
        let (handle, [c, s]) = self.prepare([(c, self.dtype.real()), (s, self.dtype)])?;
        // SAFETY: the caller's promise.
        unsafe {
            typed!(self.dtype, cublas::[cublasSrot_v2_64, cublasDrot_v2_64, cublasCrot_v2_64, cublasZrot_v2_64](
                handle, x.len as i64, self.at(x.at), x.inc as i64, self.at(y.at), y.inc as i64, c.pointer(), s.pointer()
            ))
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn rotm(&mut self, x: Vector, y: Vector, param: Ptr) -> Result<Outcome> {
        let (handle, [param]) = self.prepare([(Coef::Device(param), self.dtype)])?;
        // SAFETY: the caller's promise.
        unsafe {
            typed!(self.dtype, cublas::{F32: cublasSrotm_v2_64, F64: cublasDrotm_v2_64}(
                handle, x.len as i64, self.at(x.at), x.inc as i64, self.at(y.at), y.inc as i64, param.pointer()
            ))
        }?;
        Ok(Outcome::Done)
    }

    /// The host needs this code anyway, and sharing it gives both the same answers.
    pub(super) unsafe fn make_rotation(&mut self, cells: [Ptr; 4], y1: Option<Ptr>) -> Result<Outcome> {
        // SAFETY: the caller's promise.
        unsafe {
            with_scalar!(self.dtype, T => launch(self.executor, rotation::<T>(cells, y1, self.regions)), _ => return Ok(Outcome::Declined))
        }?;
        Ok(Outcome::Done)
    }
}
