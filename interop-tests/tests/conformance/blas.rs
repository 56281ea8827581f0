//! BLAS against textbook sums.

use syclone::{Matrix, Queue, Result, Scalar, blas};

use crate::support::{Dense, Suite, assert_fails, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: axpy, reductions, gemv, gemm);
    cases!(suite: sizes_are_checked);
}

fn axpy<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let (n, alpha) = (scene.size(300), scene.coefficient::<T>());
        let (x, mut y) = (scene.vector::<T>(n)?, scene.vector::<T>(n)?);
        blas::axpy(queue, T::from_c64(alpha), x.vector(), &mut y.vector_mut())?;
        y.expect(queue, &(&x.values * alpha + y.values.clone()), 4)
    })
}

fn reductions<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let n = scene.size(300);
        let (x, y) = (scene.vector::<T>(n)?, scene.vector::<T>(n)?);
        let one = |value| Dense::from_fn(1, 1, |_, _| value);
        one(blas::dot(queue, x.vector(), y.vector())?.to_c64()).assert_near::<T>(&(&x.values.t() * &y.values), n);
        one(blas::dotc(queue, x.vector(), y.vector())?.to_c64())
            .assert_near::<T>(&(&x.values.adjoint() * &y.values), n);
        let norm = (&x.values.adjoint() * &x.values).map(|_, _, x| x.sqrt());
        one(blas::nrm2(queue, x.vector())?.to_c64()).assert_near::<T>(&norm, n + 1);
        Ok(())
    })
}

fn gemv<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 64, |scene| {
        let (m, n, alpha, beta) = (scene.size(40), scene.size(40), scene.coefficient::<T>(), scene.coefficient::<T>());
        let (a, x, mut y) = (scene.matrix::<T>(m, n)?, scene.vector::<T>(n)?, scene.vector::<T>(m)?);
        let (a, values) = scene.maybe_conj(&a);
        blas::gemv(queue, T::from_c64(alpha), a, x.vector(), T::from_c64(beta), &mut y.vector_mut())?;
        y.expect(queue, &(&(&values * &x.values) * alpha + &y.values * beta), n + 4)
    })
}

fn gemm<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 96, |scene| {
        let ([m, n, k], alpha, beta) =
            ([24; 3].map(|most| scene.size(most)), scene.coefficient::<T>(), scene.coefficient::<T>());
        let (a, b, mut c) = (scene.matrix::<T>(m, k)?, scene.matrix::<T>(k, n)?, scene.matrix::<T>(m, n)?);
        let ((a, left), (b, right)) = (scene.maybe_conj(&a), scene.maybe_conj(&b));
        blas::gemm(queue, T::from_c64(alpha), a, b, T::from_c64(beta), &mut c.matrix_mut())?;
        c.expect(queue, &(&(&left * &right) * alpha + &c.values * beta), k + 4)
    })
}

fn sizes_are_checked(queue: &Queue) -> Result<()> {
    let [a, b, mut c] = [[64, 32], [48, 16], [64, 16]].map(|shape| Matrix::<f32>::zeros(queue, shape).unwrap());
    let message = "gemm: a is 64x32 and b is 48x16, but a's columns must equal b's rows";
    assert_fails(blas::gemm(queue, 1.0, &a, &b, 0.0, &mut c), syclone::ErrorKind::InvalidArgument, message);
    blas::gemm(queue, 1.0, &a, b.block(..32, ..)?, 0.0, &mut c)
}
