//! LAPACK's primitives on cuSOLVER. Every matrix must be column-major.

use std::ffi::c_void;

use cudarc::cusolver::sys::{cublasFillMode_t, cublasOperation_t};

use super::library::typed;
use super::{Executor, narrow};
use crate::error::Result;
use crate::op::lapack::{Op, Routine};
use crate::op::{Outcome, Ptr, Region, Uplo};

fn fill_mode(uplo: Uplo) -> cublasFillMode_t {
    match uplo {
        Uplo::Upper => cublasFillMode_t::CUBLAS_FILL_MODE_UPPER,
        Uplo::Lower => cublasFillMode_t::CUBLAS_FILL_MODE_LOWER,
    }
}

pub(super) fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<Outcome> {
    let col_major = match op.routine {
        Routine::Getrf { a, .. } | Routine::Potrf { a, .. } => a.is_col_major(),
        Routine::Getrs { lu: a, b, .. } | Routine::Potrs { factor: a, b, .. } => a.is_col_major() && b.is_col_major(),
    };
    if !col_major {
        return Ok(Outcome::Declined);
    }
    let dtype = op.dtype;
    let at = |ptr: Ptr| ptr.address(regions) as *mut c_void;
    let handle = executor.solver()?;
    let mut work = |elements: i32| Ok(executor.workspace(elements as usize * dtype.size())? as *mut c_void);
    let mut length = 0;
    // SAFETY: the op's sizes agree, its operands lie inside live regions, and its pivots came from `Getrf`. The
    // handle is this queue's, and each workspace has the length that cuSOLVER asked for.
    unsafe {
        match op.routine {
            Routine::Getrf { a, pivots, info } => {
                let (m, n, ld) = (narrow(a.rows)?, narrow(a.cols)?, narrow(a.ld)?);
                typed!(dtype, cusolver::[
                    cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize,
                    cusolverDnCgetrf_bufferSize, cusolverDnZgetrf_bufferSize
                ](handle, m, n, at(a.at).cast(), ld, &raw mut length))?;
                let work: Result<_> = work(length);
                typed!(dtype, cusolver::[cusolverDnSgetrf, cusolverDnDgetrf, cusolverDnCgetrf, cusolverDnZgetrf](
                    handle, m, n, at(a.at).cast(), ld, work?.cast(), at(pivots).cast(), at(info).cast()
                ))
            }
            Routine::Getrs { lu, pivots, b } => {
                typed!(dtype, cusolver::[cusolverDnSgetrs, cusolverDnDgetrs, cusolverDnCgetrs, cusolverDnZgetrs](
                    handle, cublasOperation_t::CUBLAS_OP_N, narrow(b.rows)?, narrow(b.cols)?, at(lu.at).cast(),
                    narrow(lu.ld)?, at(pivots).cast(), at(b.at).cast(), narrow(b.ld)?, work(1)?.cast()
                ))
            }
            Routine::Potrf { uplo, a, info } => {
                let (uplo, n, ld) = (fill_mode(uplo), narrow(a.rows)?, narrow(a.ld)?);
                typed!(dtype, cusolver::[
                    cusolverDnSpotrf_bufferSize, cusolverDnDpotrf_bufferSize,
                    cusolverDnCpotrf_bufferSize, cusolverDnZpotrf_bufferSize
                ](handle, uplo, n, at(a.at).cast(), ld, &raw mut length))?;
                typed!(dtype, cusolver::[cusolverDnSpotrf, cusolverDnDpotrf, cusolverDnCpotrf, cusolverDnZpotrf](
                    handle, uplo, n, at(a.at).cast(), ld, work(length)?.cast(), length, at(info).cast()
                ))
            }
            Routine::Potrs { uplo, factor, b } => {
                typed!(dtype, cusolver::[cusolverDnSpotrs, cusolverDnDpotrs, cusolverDnCpotrs, cusolverDnZpotrs](
                    handle, fill_mode(uplo), narrow(b.rows)?, narrow(b.cols)?, at(factor.at).cast(),
                    narrow(factor.ld)?, at(b.at).cast(), narrow(b.ld)?, work(1)?.cast()
                ))
            }
        }
    }?;
    Ok(Outcome::Done)
}
