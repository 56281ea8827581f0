//! Vectors.

use syclone::blas;

use crate::abi::{C, Z, routines};

routines! {
    [saxpy: f32, daxpy: f64, caxpy: C, zaxpy: Z] (n: i32, alpha: T, x: *mut T, incx: i32, y: *mut T, incy: i32) =>
    |s| blas::axpy(s.queue, alpha, s.vector(x, n, incx, false)?, &mut s.vector(y, n, incy, true)?);
    [scopy: f32, dcopy: f64, ccopy: C, zcopy: Z] (n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32) =>
    |s| blas::copy(s.queue, s.vector(x, n, incx, false)?, &mut s.vector(y, n, incy, true)?);
    [sswap: f32, dswap: f64, cswap: C, zswap: Z] (n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32) =>
    |s| blas::swap(s.queue, &mut s.vector(x, n, incx, true)?, &mut s.vector(y, n, incy, true)?);
    [sscal: f32, dscal: f64, cscal: C, zscal: Z] (n: i32, alpha: T, x: *mut T, incx: i32) =>
    |s| blas::scal(s.queue, alpha, &mut s.vector(x, n, incx, true)?);
    [csscal: C, zdscal: Z] (n: i32, alpha: R, x: *mut T, incx: i32) =>
    |s| blas::scal_real(s.queue, alpha, &mut s.vector(x, n, incx, true)?);

    [sdot: f32, ddot: f64, cdotu: C, zdotu: Z] (n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32) -> T =>
    |s| blas::dotu(s.queue, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?);
    [cdotc: C, zdotc: Z] (n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32) -> T =>
    |s| blas::dotc(s.queue, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?);
    [cdotu_sub: C, zdotu_sub: Z] (n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32, out: *mut T) =>
    |s| blas::dotu_into(s.queue, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?, &mut s.array(out, 1, true)?);
    [cdotc_sub: C, zdotc_sub: Z] (n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32, out: *mut T) =>
    |s| blas::dotc_into(s.queue, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?, &mut s.array(out, 1, true)?);
    [dsdot: f32] (n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32) -> f64 =>
    |s| blas::dsdot(s.queue, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?);
    [sdsdot: f32] (n: i32, start: T, x: *mut T, incx: i32, y: *mut T, incy: i32) -> T =>
    |s| blas::sdsdot(s.queue, start, s.vector(x, n, incx, false)?, s.vector(y, n, incy, false)?);
    [snrm2: f32, dnrm2: f64, scnrm2: C, dznrm2: Z] (n: i32, x: *mut T, incx: i32) -> R =>
    |s| blas::nrm2(s.queue, s.vector(x, n, incx, false)?);
    [sasum: f32, dasum: f64, scasum: C, dzasum: Z] (n: i32, x: *mut T, incx: i32) -> R =>
    |s| blas::asum(s.queue, s.vector(x, n, incx, false)?);
    [isamax: f32, idamax: f64, icamax: C, izamax: Z] (n: i32, x: *mut T, incx: i32) -> i64 =>
    |s| blas::iamax(s.queue, s.vector(x, n, incx, false)?).map(|index| index as i64 + i64::from(n > 0 && !s.is_c));

    [srot: f32, drot: f64] (n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32, cosine sine: T) =>
    |s| blas::rot(s.queue, &mut s.vector(x, n, incx, true)?, &mut s.vector(y, n, incy, true)?, cosine, sine);
    [srotm: f32, drotm: f64] (n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32, param: *mut T) =>
    |s| blas::rotm(s.queue, &mut s.vector(x, n, incx, true)?, &mut s.vector(y, n, incy, true)?, s.array(param, 5, false)?);
    [srotg: f32, drotg: f64] (a b cosine sine: *mut T) => |s| {
        let [a, b, cosine, sine] = [a, b, cosine, sine].map(|cell| s.array(cell, 1, true));
        blas::rotg(s.queue, &mut a?, &mut b?, &mut cosine?, &mut sine?)
    };
    [srotmg: f32, drotmg: f64] (d1 d2 x1: *mut T, y1: T, param: *mut T) => |s| {
        let ([d1, d2, x1], y1) = ([d1, d2, x1].map(|cell| s.array(cell, 1, true)), syclone::Buffer::from_slice(s.queue, &[y1])?);
        blas::rotmg(s.queue, &mut d1?, &mut d2?, &mut x1?, &y1, &mut s.array(param, 5, true)?)
    };
}
