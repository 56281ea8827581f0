//! A matrix and vectors.

use syclone::{Diag, Uplo, blas};

use crate::abi::{C, Trans, Z, apply, routines};
use crate::stage::one_side;

routines! {
    layout [sgemv: f32, dgemv: f64, cgemv: C, zgemv: Z]
    (trans: Trans, m n: i32, alpha: T, a: *mut T, lda: i32, x: *mut T, incx: i32, beta: T, y: *mut T, incy: i32) =>
    |s| {
        // The reference returns early here, where we would still scale y.
        let [rows, cols] = if m == 0 || n == 0 { return Ok(()) } else { trans.stored([m, n]) };
        let a = apply!(trans, s.input(a, [m, n], lda)?);
        blas::gemv(s.queue, alpha, a, s.vector(x, cols, incx, false)?, beta, &mut s.vector(y, rows, incy, true)?)
    };

    layout [sgbmv: f32, dgbmv: f64, cgbmv: C, zgbmv: Z]
    (trans: Trans, m n kl ku: i32, alpha: T, a: *mut T, lda: i32, x: *mut T, incx: i32, beta: T, y: *mut T, incy: i32) =>
    |s| {
        // The reference returns early here, where we would still scale y.
        let [rows, cols] = if m == 0 || n == 0 { return Ok(()) } else { trans.stored([m, n]) };
        let a = apply!(trans, s.band(a, [m, n], [kl, ku], lda)?);
        blas::gbmv(s.queue, alpha, a, s.vector(x, cols, incx, false)?, beta, &mut s.vector(y, rows, incy, true)?)
    };

    layout [ssymv: f32, dsymv: f64]
    (uplo: Uplo, n: i32, alpha: T, a: *mut T, lda: i32, x: *mut T, incx: i32, beta: T, y: *mut T, incy: i32) =>
    |s| blas::symv(s.queue, uplo, alpha, s.input(a, [n, n], lda)?,
        s.vector(x, n, incx, false)?, beta, &mut s.vector(y, n, incy, true)?);

    layout [ssbmv: f32, dsbmv: f64]
    (uplo: Uplo, n k: i32, alpha: T, a: *mut T, lda: i32, x: *mut T, incx: i32, beta: T, y: *mut T, incy: i32) =>
    |s| blas::sbmv(s.queue, alpha, s.band(a, [n, n], one_side(uplo, k), lda)?,
        s.vector(x, n, incx, false)?, beta, &mut s.vector(y, n, incy, true)?);

    layout [sspmv: f32, dspmv: f64]
    (uplo: Uplo, n: i32, alpha: T, a x: *mut T, incx: i32, beta: T, y: *mut T, incy: i32) =>
    |s| blas::spmv(s.queue, alpha, s.packed(a, n, uplo, false)?,
        s.vector(x, n, incx, false)?, beta, &mut s.vector(y, n, incy, true)?);

    layout [ssyr: f32, dsyr: f64]
    (uplo: Uplo, n: i32, alpha: R, x: *mut T, incx: i32, a: *mut T, lda: i32) =>
    |s| blas::syr(s.queue, uplo, alpha, s.vector(x, n, incx, false)?, &mut s.matrix(a, [n, n], lda, true)?);

    layout [sspr: f32, dspr: f64]
    (uplo: Uplo, n: i32, alpha: R, x: *mut T, incx: i32, a: *mut T) =>
    |s| blas::spr(s.queue, alpha, s.vector(x, n, incx, false)?, s.packed(a, n, uplo, true)?);

    layout [ssyr2: f32, dsyr2: f64]
    (uplo: Uplo, n: i32, alpha: T, x: *mut T, incx: i32, y: *mut T, incy: i32, a: *mut T, lda: i32) =>
    |s| blas::syr2(s.queue, uplo, alpha, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?,
        &mut s.matrix(a, [n, n], lda, true)?);

    layout [sspr2: f32, dspr2: f64]
    (uplo: Uplo, n: i32, alpha: T, x: *mut T, incx: i32, y: *mut T, incy: i32, a: *mut T) =>
    |s| blas::spr2(s.queue, alpha, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?,
        s.packed(a, n, uplo, true)?);

    layout [chemv: C, zhemv: Z]
    (uplo: Uplo, n: i32, alpha: T, a: *mut T, lda: i32, x: *mut T, incx: i32, beta: T, y: *mut T, incy: i32) =>
    |s| blas::hemv(s.queue, uplo, alpha, s.input(a, [n, n], lda)?,
        s.vector(x, n, incx, false)?, beta, &mut s.vector(y, n, incy, true)?);

    layout [chbmv: C, zhbmv: Z]
    (uplo: Uplo, n k: i32, alpha: T, a: *mut T, lda: i32, x: *mut T, incx: i32, beta: T, y: *mut T, incy: i32) =>
    |s| blas::hbmv(s.queue, alpha, s.band(a, [n, n], one_side(uplo, k), lda)?,
        s.vector(x, n, incx, false)?, beta, &mut s.vector(y, n, incy, true)?);

    layout [chpmv: C, zhpmv: Z]
    (uplo: Uplo, n: i32, alpha: T, a x: *mut T, incx: i32, beta: T, y: *mut T, incy: i32) =>
    |s| blas::hpmv(s.queue, alpha, s.packed(a, n, uplo, false)?,
        s.vector(x, n, incx, false)?, beta, &mut s.vector(y, n, incy, true)?);

    layout [cher: C, zher: Z]
    (uplo: Uplo, n: i32, alpha: R, x: *mut T, incx: i32, a: *mut T, lda: i32) =>
    |s| blas::her(s.queue, uplo, alpha, s.vector(x, n, incx, false)?, &mut s.matrix(a, [n, n], lda, true)?);

    layout [chpr: C, zhpr: Z]
    (uplo: Uplo, n: i32, alpha: R, x: *mut T, incx: i32, a: *mut T) =>
    |s| blas::hpr(s.queue, alpha, s.vector(x, n, incx, false)?, s.packed(a, n, uplo, true)?);

    layout [cher2: C, zher2: Z]
    (uplo: Uplo, n: i32, alpha: T, x: *mut T, incx: i32, y: *mut T, incy: i32, a: *mut T, lda: i32) =>
    |s| blas::her2(s.queue, uplo, alpha, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?,
        &mut s.matrix(a, [n, n], lda, true)?);

    layout [chpr2: C, zhpr2: Z]
    (uplo: Uplo, n: i32, alpha: T, x: *mut T, incx: i32, y: *mut T, incy: i32, a: *mut T) =>
    |s| blas::hpr2(s.queue, alpha, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?,
        s.packed(a, n, uplo, true)?);

    layout [strmv: f32, dtrmv: f64, ctrmv: C, ztrmv: Z]
    (uplo: Uplo, trans: Trans, diag: Diag, n: i32, a: *mut T, lda: i32, x: *mut T, incx: i32) =>
    |s| blas::trmv(s.queue, trans.uplo(uplo), diag, apply!(trans, s.input(a, [n, n], lda)?),
        &mut s.vector(x, n, incx, true)?);

    layout [stbmv: f32, dtbmv: f64, ctbmv: C, ztbmv: Z]
    (uplo: Uplo, trans: Trans, diag: Diag, n k: i32, a: *mut T, lda: i32, x: *mut T, incx: i32) =>
    |s| blas::tbmv(s.queue, diag, apply!(trans, s.band(a, [n, n], one_side(uplo, k), lda)?),
        &mut s.vector(x, n, incx, true)?);

    layout [stpmv: f32, dtpmv: f64, ctpmv: C, ztpmv: Z]
    (uplo: Uplo, trans: Trans, diag: Diag, n: i32, a x: *mut T, incx: i32) =>
    |s| blas::tpmv(s.queue, diag, apply!(trans, s.packed(a, n, uplo, false)?), &mut s.vector(x, n, incx, true)?);

    layout [strsv: f32, dtrsv: f64, ctrsv: C, ztrsv: Z]
    (uplo: Uplo, trans: Trans, diag: Diag, n: i32, a: *mut T, lda: i32, x: *mut T, incx: i32) =>
    |s| blas::trsv(s.queue, trans.uplo(uplo), diag, apply!(trans, s.input(a, [n, n], lda)?),
        &mut s.vector(x, n, incx, true)?);

    layout [stbsv: f32, dtbsv: f64, ctbsv: C, ztbsv: Z]
    (uplo: Uplo, trans: Trans, diag: Diag, n k: i32, a: *mut T, lda: i32, x: *mut T, incx: i32) =>
    |s| blas::tbsv(s.queue, diag, apply!(trans, s.band(a, [n, n], one_side(uplo, k), lda)?),
        &mut s.vector(x, n, incx, true)?);

    layout [stpsv: f32, dtpsv: f64, ctpsv: C, ztpsv: Z]
    (uplo: Uplo, trans: Trans, diag: Diag, n: i32, a x: *mut T, incx: i32) =>
    |s| blas::tpsv(s.queue, diag, apply!(trans, s.packed(a, n, uplo, false)?), &mut s.vector(x, n, incx, true)?);

    layout [sger: f32, dger: f64]
    (m n: i32, alpha: T, x: *mut T, incx: i32, y: *mut T, incy: i32, a: *mut T, lda: i32) =>
    |s| blas::ger(s.queue, alpha, s.vector(x, m, incx, false)?, s.vector(y, n, incy, false)?,
        &mut s.matrix(a, [m, n], lda, true)?);

    layout [cgeru: C, zgeru: Z]
    (m n: i32, alpha: T, x: *mut T, incx: i32, y: *mut T, incy: i32, a: *mut T, lda: i32) =>
    |s| blas::geru(s.queue, alpha, s.vector(x, m, incx, false)?, s.vector(y, n, incy, false)?,
        &mut s.matrix(a, [m, n], lda, true)?);

    layout [cgerc: C, zgerc: Z]
    (m n: i32, alpha: T, x: *mut T, incx: i32, y: *mut T, incy: i32, a: *mut T, lda: i32) =>
    |s| blas::gerc(s.queue, alpha, s.vector(x, m, incx, false)?, s.vector(y, n, incy, false)?,
        &mut s.matrix(a, [m, n], lda, true)?);
}
