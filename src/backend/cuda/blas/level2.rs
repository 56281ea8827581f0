//! A matrix and vectors. Each `unsafe fn` needs its operands to be those of a checked op.

use super::{Caller, Stored, or_decline};
use crate::backend::cuda::library::typed;
use crate::error::Result;
use crate::op::blas::Shaped;
use crate::op::blas::Storage::{Band, Full, Packed};
use crate::op::blas::Structure::{General, Hermitian};
use crate::op::{Coef, Matrix, Outcome, Vector};

impl Caller<'_> {
    pub(super) unsafe fn mv(&mut self, coefs: [Coef; 2], a: Shaped, x: Vector, y: Vector) -> Result<Outcome> {
        or_decline!(Some(Stored { shaped, operation, uplo, .. }) = Stored::new(a));
        // The batched routine takes only positive increments.
        or_decline!(true = self.batch == 1 || (x.inc > 0 && y.inc > 0));
        let (dtype, a) = (self.dtype, shaped.matrix);
        let (handle, [alpha, beta]) = self.prepare(coefs.map(|coef| (coef, dtype)))?;
        let (m, n, ld, incx, incy) = (a.rows as i64, a.cols as i64, a.ld as i64, x.inc as i64, y.inc as i64);
        // SAFETY: the caller's promise.
        unsafe {
            match (shaped.structure, shaped.storage) {
                (General, Band { lower, upper }) => typed!(dtype, cublas::[
                    cublasSgbmv_v2_64, cublasDgbmv_v2_64, cublasCgbmv_v2_64, cublasZgbmv_v2_64
                ](
                    handle, operation, m, n, lower as i64, upper as i64, alpha.pointer(),
                    self.at(a.at), ld, self.at(x.at), incx, beta.pointer(), self.at(y.at), incy
                )),
                (General, _) if self.batch > 1 => typed!(dtype, cublas::[
                    cublasSgemvStridedBatched_64, cublasDgemvStridedBatched_64,
                    cublasCgemvStridedBatched_64, cublasZgemvStridedBatched_64
                ](
                    handle, operation, m, n, alpha.pointer(), self.at(a.at), ld, a.step as i64,
                    self.at(x.at), incx, x.step as i64, beta.pointer(), self.at(y.at), incy,
                    y.step as i64, self.batch as i64
                )),
                (General, _) => typed!(dtype, cublas::[
                    cublasSgemv_v2_64, cublasDgemv_v2_64, cublasCgemv_v2_64, cublasZgemv_v2_64
                ](
                    handle, operation, m, n, alpha.pointer(), self.at(a.at), ld, self.at(x.at),
                    incx, beta.pointer(), self.at(y.at), incy
                )),
                (Hermitian(_), Full) => typed!(dtype, cublas::{
                    C32: cublasChemv_v2_64, C64: cublasZhemv_v2_64
                }(
                    handle, uplo, n, alpha.pointer(), self.at(a.at), ld, self.at(x.at), incx,
                    beta.pointer(), self.at(y.at), incy
                )),
                (Hermitian(_), Band { lower, upper }) => typed!(dtype, cublas::{
                    C32: cublasChbmv_v2_64, C64: cublasZhbmv_v2_64
                }(
                    handle, uplo, n, (lower + upper) as i64, alpha.pointer(), self.at(a.at), ld,
                    self.at(x.at), incx, beta.pointer(), self.at(y.at), incy
                )),
                (Hermitian(_), Packed) => typed!(dtype, cublas::{
                    C32: cublasChpmv_v2_64, C64: cublasZhpmv_v2_64
                }(
                    handle, uplo, n, alpha.pointer(), self.at(a.at), self.at(x.at), incx,
                    beta.pointer(), self.at(y.at), incy
                )),
                (_, Full) => typed!(dtype, cublas::[
                    cublasSsymv_v2_64, cublasDsymv_v2_64, cublasCsymv_v2_64, cublasZsymv_v2_64
                ](
                    handle, uplo, n, alpha.pointer(), self.at(a.at), ld, self.at(x.at), incx,
                    beta.pointer(), self.at(y.at), incy
                )),
                (_, Band { lower, upper }) => typed!(dtype, cublas::{
                    F32: cublasSsbmv_v2_64, F64: cublasDsbmv_v2_64
                }(
                    handle, uplo, n, (lower + upper) as i64, alpha.pointer(), self.at(a.at), ld,
                    self.at(x.at), incx, beta.pointer(), self.at(y.at), incy
                )),
                (_, Packed) => typed!(dtype, cublas::{
                    F32: cublasSspmv_v2_64, F64: cublasDspmv_v2_64
                }(
                    handle, uplo, n, alpha.pointer(), self.at(a.at), self.at(x.at), incx,
                    beta.pointer(), self.at(y.at), incy
                )),
            }
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn triangular_mv(&mut self, solve: bool, a: Shaped, x: Vector) -> Result<Outcome> {
        or_decline!(Some(Stored { shaped, operation, uplo, diag }) = Stored::new(a));
        let (dtype, a, (handle, [])) = (self.dtype, shaped.matrix, self.prepare([])?);
        let (n, ld, incx) = (a.rows as i64, a.ld as i64, x.inc as i64);
        // SAFETY: the caller's promise.
        unsafe {
            match (solve, shaped.storage) {
                (false, Full) => typed!(dtype, cublas::[
                    cublasStrmv_v2_64, cublasDtrmv_v2_64, cublasCtrmv_v2_64, cublasZtrmv_v2_64
                ](
                    handle, uplo, operation, diag, n, self.at(a.at), ld, self.at(x.at), incx
                )),
                (true, Full) => typed!(dtype, cublas::[
                    cublasStrsv_v2_64, cublasDtrsv_v2_64, cublasCtrsv_v2_64, cublasZtrsv_v2_64
                ](
                    handle, uplo, operation, diag, n, self.at(a.at), ld, self.at(x.at), incx
                )),
                (false, Band { lower, upper }) => typed!(dtype, cublas::[
                    cublasStbmv_v2_64, cublasDtbmv_v2_64, cublasCtbmv_v2_64, cublasZtbmv_v2_64
                ](
                    handle, uplo, operation, diag, n, (lower + upper) as i64, self.at(a.at), ld,
                    self.at(x.at), incx
                )),
                (true, Band { lower, upper }) => typed!(dtype, cublas::[
                    cublasStbsv_v2_64, cublasDtbsv_v2_64, cublasCtbsv_v2_64, cublasZtbsv_v2_64
                ](
                    handle, uplo, operation, diag, n, (lower + upper) as i64, self.at(a.at), ld,
                    self.at(x.at), incx
                )),
                (false, Packed) => typed!(dtype, cublas::[
                    cublasStpmv_v2_64, cublasDtpmv_v2_64, cublasCtpmv_v2_64, cublasZtpmv_v2_64
                ](
                    handle, uplo, operation, diag, n, self.at(a.at), self.at(x.at), incx
                )),
                (true, Packed) => typed!(dtype, cublas::[
                    cublasStpsv_v2_64, cublasDtpsv_v2_64, cublasCtpsv_v2_64, cublasZtpsv_v2_64
                ](
                    handle, uplo, operation, diag, n, self.at(a.at), self.at(x.at), incx
                )),
            }
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn rank1(
        &mut self,
        alpha: Coef,
        [x, y]: [Vector; 2],
        conj: [bool; 2],
        a: Matrix,
    ) -> Result<Outcome> {
        or_decline!(true = a.is_col_major() && !conj[0]);
        let (dtype, (handle, [alpha])) = (self.dtype, self.prepare([(alpha, self.dtype)])?);
        let (m, n, ld, incx, incy) = (a.rows as i64, a.cols as i64, a.ld as i64, x.inc as i64, y.inc as i64);
        // SAFETY: the caller's promise.
        unsafe {
            match conj[1] {
                true => typed!(dtype, cublas::{
                    C32: cublasCgerc_v2_64, C64: cublasZgerc_v2_64
                }(
                    handle, m, n, alpha.pointer(), self.at(x.at), incx, self.at(y.at), incy,
                    self.at(a.at), ld
                )),
                false => typed!(dtype, cublas::[
                    cublasSger_v2_64, cublasDger_v2_64, cublasCgeru_v2_64, cublasZgeru_v2_64
                ](
                    handle, m, n, alpha.pointer(), self.at(x.at), incx, self.at(y.at), incy,
                    self.at(a.at), ld
                )),
            }
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn symmetric_rank(
        &mut self,
        alpha: Coef,
        x: Vector,
        y: Option<Vector>,
        a: Shaped,
    ) -> Result<Outcome> {
        or_decline!(Some(Stored { shaped, uplo, .. }) = Stored::new(a));
        let (dtype, a, (handle, [alpha])) = (self.dtype, shaped.matrix, self.prepare([(alpha, self.dtype)])?);
        let (n, ld, incx, incy) = (a.rows as i64, a.ld as i64, x.inc as i64, y.map_or(0, |y| y.inc as i64));
        // SAFETY: the caller's promise.
        unsafe {
            match (y, shaped.structure, shaped.storage) {
                (None, Hermitian(_), Packed) => typed!(dtype, cublas::{
                    C32: cublasChpr_v2_64, C64: cublasZhpr_v2_64
                }(
                    handle, uplo, n, alpha.pointer(), self.at(x.at), incx, self.at(a.at)
                )),
                (None, Hermitian(_), _) => typed!(dtype, cublas::{
                    C32: cublasCher_v2_64, C64: cublasZher_v2_64
                }(
                    handle, uplo, n, alpha.pointer(), self.at(x.at), incx, self.at(a.at), ld
                )),
                (None, _, Packed) => typed!(dtype, cublas::{
                    F32: cublasSspr_v2_64, F64: cublasDspr_v2_64
                }(
                    handle, uplo, n, alpha.pointer(), self.at(x.at), incx, self.at(a.at)
                )),
                (None, ..) => typed!(dtype, cublas::[
                    cublasSsyr_v2_64, cublasDsyr_v2_64, cublasCsyr_v2_64, cublasZsyr_v2_64
                ](
                    handle, uplo, n, alpha.pointer(), self.at(x.at), incx, self.at(a.at), ld
                )),
                (Some(y), Hermitian(_), Packed) => typed!(dtype, cublas::{
                    C32: cublasChpr2_v2_64, C64: cublasZhpr2_v2_64
                }(
                    handle, uplo, n, alpha.pointer(), self.at(x.at), incx, self.at(y.at), incy,
                    self.at(a.at)
                )),
                (Some(y), Hermitian(_), _) => typed!(dtype, cublas::{
                    C32: cublasCher2_v2_64, C64: cublasZher2_v2_64
                }(
                    handle, uplo, n, alpha.pointer(), self.at(x.at), incx, self.at(y.at), incy,
                    self.at(a.at), ld
                )),
                (Some(y), _, Packed) => typed!(dtype, cublas::{
                    F32: cublasSspr2_v2_64, F64: cublasDspr2_v2_64
                }(
                    handle, uplo, n, alpha.pointer(), self.at(x.at), incx, self.at(y.at), incy,
                    self.at(a.at)
                )),
                (Some(y), ..) => typed!(dtype, cublas::[
                    cublasSsyr2_v2_64, cublasDsyr2_v2_64, cublasCsyr2_v2_64, cublasZsyr2_v2_64
                ](
                    handle, uplo, n, alpha.pointer(), self.at(x.at), incx, self.at(y.at), incy,
                    self.at(a.at), ld
                )),
            }
        }?;
        Ok(Outcome::Done)
    }
}
