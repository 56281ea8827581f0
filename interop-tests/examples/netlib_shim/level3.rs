//! Two or three matrices.

use syclone::{Diag, Side, Uplo, blas};

use crate::abi::{C, Trans, Z, apply, routines};

routines! {
    layout [sgemm: f32, dgemm: f64, cgemm: C, zgemm: Z]
    (op_a op_b: Trans, m n k: i32, alpha: T, a: *mut T, lda: i32, b: *mut T, ldb: i32, beta: T, c: *mut T, ldc: i32) =>
    |s| blas::gemm(s.queue, alpha, apply!(op_a, s.input(a, op_a.stored([m, k]), lda)?),
        apply!(op_b, s.input(b, op_b.stored([k, n]), ldb)?), beta, &mut s.matrix(c, [m, n], ldc, true)?);

    layout [ssymm: f32, dsymm: f64, csymm: C, zsymm: Z]
    (side: Side, uplo: Uplo, m n: i32, alpha: T, a: *mut T, lda: i32, b: *mut T, ldb: i32, beta: T, c: *mut T, ldc: i32) =>
    |s| blas::symm(s.queue, side, uplo, alpha, s.input(a, [if side == Side::Left { m } else { n }; 2], lda)?,
        s.input(b, [m, n], ldb)?, beta, &mut s.matrix(c, [m, n], ldc, true)?);

    layout [ssyrk: f32, dsyrk: f64, csyrk: C, zsyrk: Z]
    (uplo: Uplo, trans: Trans, n k: i32, alpha: T, a: *mut T, lda: i32, beta: T, c: *mut T, ldc: i32) =>
    |s| blas::syrk(s.queue, uplo, alpha, apply!(trans, s.input(a, trans.stored([n, k]), lda)?),
        beta, &mut s.matrix(c, [n, n], ldc, true)?);

    layout [ssyr2k: f32, dsyr2k: f64, csyr2k: C, zsyr2k: Z]
    (uplo: Uplo, trans: Trans, n k: i32, alpha: T, a: *mut T, lda: i32, b: *mut T, ldb: i32, beta: T, c: *mut T, ldc: i32) =>
    |s| blas::syr2k(s.queue, uplo, alpha, apply!(trans, s.input(a, trans.stored([n, k]), lda)?),
        apply!(trans, s.input(b, trans.stored([n, k]), ldb)?), beta, &mut s.matrix(c, [n, n], ldc, true)?);

    layout [chemm: C, zhemm: Z]
    (side: Side, uplo: Uplo, m n: i32, alpha: T, a: *mut T, lda: i32, b: *mut T, ldb: i32, beta: T, c: *mut T, ldc: i32) =>
    |s| blas::hemm(s.queue, side, uplo, alpha, s.input(a, [if side == Side::Left { m } else { n }; 2], lda)?,
        s.input(b, [m, n], ldb)?, beta, &mut s.matrix(c, [m, n], ldc, true)?);

    layout [cherk: C, zherk: Z]
    (uplo: Uplo, trans: Trans, n k: i32, alpha: R, a: *mut T, lda: i32, beta: R, c: *mut T, ldc: i32) =>
    |s| blas::herk(s.queue, uplo, alpha, apply!(trans, s.input(a, trans.stored([n, k]), lda)?),
        beta, &mut s.matrix(c, [n, n], ldc, true)?);

    layout [cher2k: C, zher2k: Z]
    (uplo: Uplo, trans: Trans, n k: i32, alpha: T, a: *mut T, lda: i32, b: *mut T, ldb: i32, beta: R, c: *mut T, ldc: i32) =>
    |s| blas::her2k(s.queue, uplo, alpha, apply!(trans, s.input(a, trans.stored([n, k]), lda)?),
        apply!(trans, s.input(b, trans.stored([n, k]), ldb)?), beta, &mut s.matrix(c, [n, n], ldc, true)?);

    layout [strmm: f32, dtrmm: f64, ctrmm: C, ztrmm: Z]
    (side: Side, uplo: Uplo, trans: Trans, diag: Diag, m n: i32, alpha: T, a: *mut T, lda: i32, b: *mut T, ldb: i32) =>
    |s| blas::trmm(s.queue, side, trans.uplo(uplo), diag, alpha,
        apply!(trans, s.input(a, [if side == Side::Left { m } else { n }; 2], lda)?),
        &mut s.matrix(b, [m, n], ldb, true)?);

    layout [strsm: f32, dtrsm: f64, ctrsm: C, ztrsm: Z]
    (side: Side, uplo: Uplo, trans: Trans, diag: Diag, m n: i32, alpha: T, a: *mut T, lda: i32, b: *mut T, ldb: i32) =>
    |s| blas::trsm(s.queue, side, trans.uplo(uplo), diag, alpha,
        apply!(trans, s.input(a, [if side == Side::Left { m } else { n }; 2], lda)?),
        &mut s.matrix(b, [m, n], ldb, true)?);
}
