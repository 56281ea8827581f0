//! Factor objects, by their residuals.

use syclone::solver::{Cholesky, Lu};
use syclone::{ErrorKind, Matrix, Queue, Result, Scalar};

use crate::support::{Dense, Suite, assert_fails, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: solves);
    cases!(suite: failures_name_the_pivot);
}

fn solves<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let (n, definite, as_vector) = (scene.size(40), scene.flag(), scene.flag());
        let random = scene.dense::<T>(n, n);
        let a =
            scene.put_matrix::<T>(&if definite { &random * &random.adjoint() + Dense::identity(n) } else { random })?;
        let owned = Matrix::copy_of(queue, a.matrix(), a.matrix().layout())?;
        let mut b = scene.matrix::<T>(n, if as_vector { 1 } else { scene.size(5) })?;
        match (definite, as_vector) {
            (true, true) => Cholesky::factor(queue, owned)?.solve_in_place(queue, &mut b.matrix_mut().col_mut(0)?),
            (true, false) => Cholesky::factor(queue, owned)?.solve_in_place(queue, &mut b.matrix_mut()),
            (false, true) => Lu::factor(queue, owned)?.solve_in_place(queue, &mut b.matrix_mut().col_mut(0)?),
            (false, false) => Lu::factor(queue, owned)?.solve_in_place(queue, &mut b.matrix_mut()),
        }?;
        let x = b.fetch(queue)?;
        let residual = (&a.values * &x - b.values.clone()).max_abs();
        assert!(residual <= 30.0 * a.values.max_abs() * x.max_abs() * n as f64 * Dense::epsilon::<T>(), "{residual}");
        Ok(())
    })
}

fn failures_name_the_pivot(queue: &Queue) -> Result<()> {
    let diagonal = |middle| Matrix::from_row_major(queue, [3, 3], &[1.0, 0.0, 0.0, 0.0, middle, 0.0, 0.0, 0.0, 1.0]);
    let singular = Lu::factor(queue, diagonal(0.0)?).unwrap_err();
    assert_eq!((singular.kind(), singular.pivot()), (ErrorKind::Singular, Some(1)));
    let indefinite = Cholesky::factor(queue, diagonal(-1.0)?).unwrap_err();
    assert_eq!((indefinite.kind(), indefinite.pivot()), (ErrorKind::NotPositiveDefinite, Some(1)));
    assert_fails(Lu::factor(queue, Matrix::<f32>::zeros(queue, [2, 3])?), ErrorKind::InvalidArgument, "2x3");
    Lu::factor(queue, diagonal(2.0)?).map(drop)
}
