//! BLAS on cuBLAS, through its 64-bit entry points. Outputs must be column-major.

use std::ffi::c_void;

use cudarc::cublas::sys::cublasOperation_t::{self, CUBLAS_OP_C, CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cublasPointerMode_t::{CUBLAS_POINTER_MODE_DEVICE, CUBLAS_POINTER_MODE_HOST};
use num_complex::Complex;

use super::Executor;
use super::library::typed;
use crate::error::Result;
use crate::op::blas::{Op, Routine};
use crate::op::{Coef, Matrix, Outcome, Ptr, Region};
use crate::scalar::DType;

/// A coefficient where cuBLAS can read it.
enum Scalar {
    Single(Aligned<Complex<f32>>),
    Double(Aligned<Complex<f64>>),
    Device(usize),
}

/// `cuDoubleComplex` is aligned to its size.
#[repr(C, align(16))]
struct Aligned<T>(T);

impl Scalar {
    fn new(coef: Coef, dtype: DType, regions: &[Region]) -> Self {
        match coef {
            Coef::Device(at) => Self::Device(at.address(regions)),
            Coef::Host(value) if dtype.real() == DType::F64 => Self::Double(Aligned(value)),
            Coef::Host(value) => Self::Single(Aligned(Complex::new(value.re as f32, value.im as f32))),
        }
    }

    fn pointer<T>(&self) -> *const T {
        match self {
            Self::Single(value) => std::ptr::from_ref(value).cast(),
            Self::Double(value) => std::ptr::from_ref(value).cast(),
            Self::Device(address) => *address as *const T,
        }
    }
}

/// How cuBLAS, which is column-major, sees `a`. It cannot conjugate without transposing.
pub(super) fn operation(a: &Matrix) -> Option<cublasOperation_t> {
    match (a.is_col_major(), a.conj) {
        (true, false) => Some(CUBLAS_OP_N),
        (true, true) => None,
        (false, false) => Some(CUBLAS_OP_T),
        (false, true) => Some(CUBLAS_OP_C),
    }
}

pub(super) fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<Outcome> {
    let dtype = op.dtype;
    let at = |ptr: Ptr| ptr.address(regions) as *mut c_void;
    let scalar = |coef| Scalar::new(coef, dtype, regions);
    // SAFETY: the op's sizes agree and its operands lie inside live regions. The handle is this queue's, and its
    // pointer mode matches the scalars. Host scalars are read before the call returns.
    unsafe {
        match op.routine {
            Routine::Axpy { alpha, x, y } => typed!(
                dtype,
                cublas::[cublasSaxpy_v2_64, cublasDaxpy_v2_64, cublasCaxpy_v2_64, cublasZaxpy_v2_64](
                    executor.blas(CUBLAS_POINTER_MODE_HOST)?, x.len as i64, scalar(alpha).pointer(),
                    at(x.at).cast(), x.inc as i64, at(y.at).cast(), y.inc as i64
                )
            ),
            Routine::Dot { conj: true, x, y, result } if dtype.is_complex() => typed!(
                dtype,
                cublas::{C32: cublasCdotc_v2_64, C64: cublasZdotc_v2_64}(
                    executor.blas(CUBLAS_POINTER_MODE_DEVICE)?, x.len as i64,
                    at(x.at).cast(), x.inc as i64, at(y.at).cast(), y.inc as i64, at(result).cast()
                )
            ),
            Routine::Dot { x, y, result, .. } => typed!(
                dtype,
                cublas::[cublasSdot_v2_64, cublasDdot_v2_64, cublasCdotu_v2_64, cublasZdotu_v2_64](
                    executor.blas(CUBLAS_POINTER_MODE_DEVICE)?, x.len as i64,
                    at(x.at).cast(), x.inc as i64, at(y.at).cast(), y.inc as i64, at(result).cast()
                )
            ),
            Routine::Nrm2 { x, result } => typed!(
                dtype,
                cublas::[cublasSnrm2_v2_64, cublasDnrm2_v2_64, cublasScnrm2_v2_64, cublasDznrm2_v2_64](
                    executor.blas(CUBLAS_POINTER_MODE_DEVICE)?, x.len as i64,
                    at(x.at).cast(), x.inc.abs() as i64, at(result).cast()
                )
            ),
            Routine::Gemv { alpha, a, x, beta, y } => {
                let Some(trans) = operation(&a) else { return Ok(Outcome::Declined) };
                let stored = if a.is_col_major() { a } else { a.t() };
                typed!(
                    dtype,
                    cublas::[cublasSgemv_v2_64, cublasDgemv_v2_64, cublasCgemv_v2_64, cublasZgemv_v2_64](
                        executor.blas(CUBLAS_POINTER_MODE_HOST)?, trans, stored.rows as i64, stored.cols as i64,
                        scalar(alpha).pointer(), at(a.at).cast(), a.ld as i64, at(x.at).cast(), x.inc as i64,
                        scalar(beta).pointer(), at(y.at).cast(), y.inc as i64
                    )
                )
            }
            Routine::Gemm { alpha, a, b, beta, c } => {
                let (Some(trans_a), Some(trans_b), true) = (operation(&a), operation(&b), c.is_col_major()) else {
                    return Ok(Outcome::Declined);
                };
                typed!(
                    dtype,
                    cublas::[cublasSgemm_v2_64, cublasDgemm_v2_64, cublasCgemm_v2_64, cublasZgemm_v2_64](
                        executor.blas(CUBLAS_POINTER_MODE_HOST)?, trans_a, trans_b,
                        c.rows as i64, c.cols as i64, a.cols as i64,
                        scalar(alpha).pointer(), at(a.at).cast(), a.ld as i64, at(b.at).cast(), b.ld as i64,
                        scalar(beta).pointer(), at(c.at).cast(), c.ld as i64
                    )
                )
            }
            Routine::MatCopy { a, b } => {
                let (Some(trans), true) = (operation(&a), b.is_col_major()) else { return Ok(Outcome::Declined) };
                typed!(
                    dtype,
                    cublas::[cublasSgeam_64, cublasDgeam_64, cublasCgeam_64, cublasZgeam_64](
                        executor.blas(CUBLAS_POINTER_MODE_HOST)?, trans, CUBLAS_OP_N, b.rows as i64, b.cols as i64,
                        scalar(Coef::ONE).pointer(), at(a.at).cast(), a.ld as i64,
                        scalar(Coef::ZERO).pointer(), at(b.at).cast(), b.ld as i64, at(b.at).cast(), b.ld as i64
                    )
                )
            }
        }
    }?;
    Ok(Outcome::Done)
}
