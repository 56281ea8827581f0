//! Two or three matrices. Each `unsafe fn` needs its operands to be those of a checked op.

use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_C, CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasSideMode_t, cudaDataType_t};

use super::{Caller, Stored, operation, or_decline};
use crate::backend::cuda::library::{call, typed};
use crate::backend::cuda::vm::pointer_arrays;
use crate::error::Result;
use crate::op::blas::Shaped;
use crate::op::{Coef, Matrix, Outcome, Side};
use crate::scalar::DType;

fn side_mode(side: Side) -> cublasSideMode_t {
    if side == Side::Left { cublasSideMode_t::CUBLAS_SIDE_LEFT } else { cublasSideMode_t::CUBLAS_SIDE_RIGHT }
}

impl Caller<'_> {
    pub(super) unsafe fn gemm(&mut self, coefs: [Coef; 2], [a, b, c]: [Matrix; 3]) -> Result<Outcome> {
        or_decline!((Some(op_a), Some(op_b), true) = (operation(&a), operation(&b), c.is_col_major()));
        let (dtype, m, n, k) = (self.dtype, c.rows as i64, c.cols as i64, a.cols as i64);
        let (handle, [alpha, beta]) = self.prepare(coefs.map(|coef| (coef, dtype)))?;
        // SAFETY: the caller's promise.
        unsafe {
            match self.batch {
                1 => typed!(dtype, cublas::[
                    cublasSgemm_v2_64, cublasDgemm_v2_64, cublasCgemm_v2_64, cublasZgemm_v2_64
                ](
                    handle, op_a, op_b, m, n, k, alpha.pointer(), self.at(a.at), a.ld as i64,
                    self.at(b.at), b.ld as i64, beta.pointer(), self.at(c.at), c.ld as i64
                )),
                batch => typed!(dtype, cublas::[
                    cublasSgemmStridedBatched_64, cublasDgemmStridedBatched_64,
                    cublasCgemmStridedBatched_64, cublasZgemmStridedBatched_64
                ](
                    handle, op_a, op_b, m, n, k, alpha.pointer(), self.at(a.at), a.ld as i64,
                    a.step as i64, self.at(b.at), b.ld as i64, b.step as i64, beta.pointer(),
                    self.at(c.at), c.ld as i64, c.step as i64, batch as i64
                )),
            }
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn half_gemm(
        &mut self,
        input: DType,
        coefs: [Coef; 2],
        [a, b, c]: [Matrix; 3],
    ) -> Result<Outcome> {
        or_decline!((Some(op_a), Some(op_b), true) = (operation(&a), operation(&b), c.is_col_major()));
        // Older cards have no bf16 products.
        or_decline!(true = input == DType::F16 || self.executor.context().info.compute_capability >= Some((8, 0)));
        let [from, to] = [input, self.dtype].map(|dtype| match dtype {
            DType::F16 => cudaDataType_t::CUDA_R_16F,
            DType::Bf16 => cudaDataType_t::CUDA_R_16BF,
            _ => cudaDataType_t::CUDA_R_32F,
        });
        let (handle, [alpha, beta]) = self.prepare(coefs.map(|coef| (coef, DType::F32)))?;
        // SAFETY: the caller's promise.
        unsafe {
            call!(cublas::cublasGemmStridedBatchedEx_64(
                handle,
                op_a,
                op_b,
                c.rows as i64,
                c.cols as i64,
                a.cols as i64,
                alpha.pointer(),
                self.at(a.at),
                from,
                a.ld as i64,
                a.step as i64,
                self.at(b.at),
                from,
                b.ld as i64,
                b.step as i64,
                beta.pointer(),
                self.at(c.at),
                to,
                c.ld as i64,
                c.step as i64,
                self.batch as i64,
                cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT
            ))
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn symm(
        &mut self,
        side: Side,
        coefs: [Coef; 2],
        a: Shaped,
        b: Matrix,
        c: Matrix,
    ) -> Result<Outcome> {
        or_decline!(
            (Some(Stored { shaped, uplo, .. }), Some(CUBLAS_OP_N), true) =
                (Stored::new(a), operation(&b), c.is_col_major())
        );
        let (dtype, side, a, m, n) = (self.dtype, side_mode(side), shaped.matrix, c.rows as i64, c.cols as i64);
        let (handle, [alpha, beta]) = self.prepare(coefs.map(|coef| (coef, dtype)))?;
        // SAFETY: the caller's promise.
        unsafe {
            match shaped.structure.is_hermitian() {
                true => typed!(dtype, cublas::{
                    C32: cublasChemm_v2_64, C64: cublasZhemm_v2_64
                }(
                    handle, side, uplo, m, n, alpha.pointer(), self.at(a.at), a.ld as i64,
                    self.at(b.at), b.ld as i64, beta.pointer(), self.at(c.at), c.ld as i64
                )),
                false => typed!(dtype, cublas::[
                    cublasSsymm_v2_64, cublasDsymm_v2_64, cublasCsymm_v2_64, cublasZsymm_v2_64
                ](
                    handle, side, uplo, m, n, alpha.pointer(), self.at(a.at), a.ld as i64,
                    self.at(b.at), b.ld as i64, beta.pointer(), self.at(c.at), c.ld as i64
                )),
            }
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn rank_k(
        &mut self,
        coefs: [Coef; 2],
        a: Matrix,
        b: Option<Matrix>,
        c: Shaped,
    ) -> Result<Outcome> {
        let hermitian = c.structure.is_hermitian();
        or_decline!(
            (Some(Stored { uplo, .. }), Some(op), true, 1) =
                (Stored::new(c), operation(&a), c.matrix.is_col_major(), self.batch)
        );
        or_decline!(
            true =
                op != if hermitian { CUBLAS_OP_T } else { CUBLAS_OP_C } && b.is_none_or(|b| operation(&b) == Some(op))
        );
        let (dtype, c, n, k) = (self.dtype, c.matrix, a.rows as i64, a.cols as i64);
        let (handle, [alpha, beta]) = self.prepare(coefs.map(|coef| (coef, dtype)))?;
        // SAFETY: the caller's promise.
        unsafe {
            match (b, hermitian) {
                (None, true) => typed!(dtype, cublas::{
                    C32: cublasCherk_v2_64, C64: cublasZherk_v2_64
                }(
                    handle, uplo, op, n, k, alpha.pointer(), self.at(a.at), a.ld as i64,
                    beta.pointer(), self.at(c.at), c.ld as i64
                )),
                (None, false) => typed!(dtype, cublas::[
                    cublasSsyrk_v2_64, cublasDsyrk_v2_64, cublasCsyrk_v2_64, cublasZsyrk_v2_64
                ](
                    handle, uplo, op, n, k, alpha.pointer(), self.at(a.at), a.ld as i64,
                    beta.pointer(), self.at(c.at), c.ld as i64
                )),
                (Some(b), true) => typed!(dtype, cublas::{
                    C32: cublasCher2k_v2_64, C64: cublasZher2k_v2_64
                }(
                    handle, uplo, op, n, k, alpha.pointer(), self.at(a.at), a.ld as i64,
                    self.at(b.at), b.ld as i64, beta.pointer(), self.at(c.at), c.ld as i64
                )),
                (Some(b), false) => typed!(dtype, cublas::[
                    cublasSsyr2k_v2_64, cublasDsyr2k_v2_64, cublasCsyr2k_v2_64,
                    cublasZsyr2k_v2_64
                ](
                    handle, uplo, op, n, k, alpha.pointer(), self.at(a.at), a.ld as i64,
                    self.at(b.at), b.ld as i64, beta.pointer(), self.at(c.at), c.ld as i64
                )),
            }
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn triangular_mm(
        &mut self,
        solve: bool,
        side: Side,
        alpha: Coef,
        a: Shaped,
        b: Matrix,
    ) -> Result<Outcome> {
        or_decline!((Some(Stored { shaped, operation, uplo, diag }), true) = (Stored::new(a), b.is_col_major()));
        or_decline!(true = solve || self.batch == 1);
        let (dtype, side, a, m, n) = (self.dtype, side_mode(side), shaped.matrix, b.rows as i64, b.cols as i64);
        let (handle, [alpha]) = self.prepare([(alpha, dtype)])?;
        // SAFETY: the caller's promise. trmm works in place when its output is its input.
        unsafe {
            match (solve, self.batch) {
                (false, _) => typed!(dtype, cublas::[
                    cublasStrmm_v2_64, cublasDtrmm_v2_64, cublasCtrmm_v2_64, cublasZtrmm_v2_64
                ](
                    handle, side, uplo, operation, diag, m, n, alpha.pointer(), self.at(a.at),
                    a.ld as i64, self.at(b.at), b.ld as i64, self.at(b.at), b.ld as i64
                )),
                (true, 1) => typed!(dtype, cublas::[
                    cublasStrsm_v2_64, cublasDtrsm_v2_64, cublasCtrsm_v2_64, cublasZtrsm_v2_64
                ](
                    handle, side, uplo, operation, diag, m, n, alpha.pointer(), self.at(a.at),
                    a.ld as i64, self.at(b.at), b.ld as i64
                )),
                (true, batch) => {
                    let batches = [a, b].map(|matrix| (matrix.at.address(self.regions), matrix.step * dtype.size()));
                    let [all_a, all_b] = pointer_arrays(self.executor, batch, batches)?;
                    typed!(dtype, cublas::[
                        cublasStrsmBatched_64, cublasDtrsmBatched_64, cublasCtrsmBatched_64,
                        cublasZtrsmBatched_64
                    ](
                        handle, side, uplo, operation, diag, m, n, alpha.pointer(), all_a as
                        *const _, a.ld as i64, all_b as *const _, b.ld as i64, batch as i64
                    ))
                }
            }
        }?;
        Ok(Outcome::Done)
    }

    pub(super) unsafe fn geam(&mut self, coefs: [Coef; 2], [a, b, c]: [Matrix; 3]) -> Result<Outcome> {
        or_decline!((Some(op_a), Some(op_b), true, 1) = (operation(&a), operation(&b), c.is_col_major(), self.batch));
        let (dtype, m, n) = (self.dtype, c.rows as i64, c.cols as i64);
        // cuBLAS leaves an operand unread only for a zero that it can see on the host.
        or_decline!([Coef::Host(_), Coef::Host(_)] = coefs);
        let (handle, [alpha, beta]) = self.prepare(coefs.map(|coef| (coef, dtype)))?;
        // SAFETY: the caller's promise.
        unsafe {
            typed!(dtype, cublas::[
                cublasSgeam_64, cublasDgeam_64, cublasCgeam_64, cublasZgeam_64
            ](
                handle, op_a, op_b, m, n, alpha.pointer(), self.at(a.at), a.ld as i64,
                beta.pointer(), self.at(b.at), b.ld as i64, self.at(c.at), c.ld as i64
            ))
        }?;
        Ok(Outcome::Done)
    }
}
