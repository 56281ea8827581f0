//! Factor objects.

use syclone::solver::{Cholesky, Determinant, Eigh, Ldlt, Lu, Qr, Svd};
use syclone::{Buffer, ErrorKind, Graph, Layout, Matrix, Queue, Result, Scalar, Uplo};

use super::{assert_orthonormal, assert_rebuilds, assert_small, assert_solves};
use crate::support::{C64, Dense, Scene, Suite, assert_fails, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: square_systems, least_squares);
    cases!(suite: failures_name_the_pivot, refactoring_serves_a_graph, determinants_stay_in_range);
}

fn owned<T: Scalar>(scene: &Scene<'_>, a: &Dense) -> Result<Matrix<T>> {
    Matrix::copy_of(scene.queue, Matrix::from_col_major(scene.queue, [a.rows, a.cols], &a.typed())?, scene.layout())
}

fn fetch<T: Scalar>(queue: &Queue, a: Matrix<T>) -> Result<Dense> {
    Ok(Dense::of(a.rows(), a.cols(), &a.to_col_major_vec(queue)?))
}

/// By expansion along the first column.
fn determinant(a: &Dense) -> C64 {
    let minor = |row: usize| Dense::from_fn(a.rows - 1, a.rows - 1, |i, j| a[(i + usize::from(i >= row), j + 1)]);
    if a.rows == 0 {
        C64::ONE
    } else {
        (0..a.rows).map(|i| a[(i, 0)] * determinant(&minor(i)) * (-1f64).powi(i as i32)).sum()
    }
}

fn square_systems<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 80, |scene| {
        let (kind, n) = (scene.below(5), scene.size(scene.one_of(&[6, 40])));
        let a = match kind {
            0 | 1 => scene.general::<T>(n, n),
            2 => scene.definite::<T>(n),
            3 => scene.indefinite::<T>(n),
            _ => (scene.indefinite::<T>(n) + &Dense::identity(n) * C64::from(0.01)).rounded::<T>(),
        };
        let (given, first) = (
            owned::<T>(scene, &if kind < 2 { a.clone() } else { a.only(Uplo::Lower) })?,
            owned::<T>(scene, &Dense::identity(n))?,
        );
        let mut b = scene.matrix::<T>(n, scene.size(5))?;
        macro_rules! exercise {
            ($Object:ident) => {{
                let mut object = if scene.flag() {
                    $Object::factor(queue, first)?
                } else {
                    $Object::factor(queue, Matrix::copy_of(queue, &given, given.layout())?)?
                };
                object.refactor(queue, &given)?;
                object.solve_in_place(queue, &mut b.matrix_mut())?;
                (object.inverse(queue)?, object.determinant(queue)?)
            }};
        }
        let (inverse, found): (_, Determinant<T>) = match kind {
            0 => exercise!(Lu),
            1 => exercise!(Qr),
            2 => exercise!(Cholesky),
            3 => exercise!(Ldlt),
            _ => exercise!(Eigh),
        };
        assert_solves::<T>(&a, &b.fetch(queue)?, &b.values);
        let inverse = fetch(queue, inverse)?;
        if kind == 1 {
            assert_solves::<T>(&a.t(), &inverse.t(), &Dense::identity(n))
        } else {
            assert_solves::<T>(&a, &inverse, &Dense::identity(n))
        }
        if n <= 6 {
            let (expected, condition) = (Dense::scalar(determinant(&a)), 1.0 + a.max_abs() * inverse.max_abs());
            for value in [found.value().to_c64(), found.sign().to_c64() * found.ln_abs().exp()] {
                assert_small::<T>(Dense::scalar(value), &expected, expected.max_abs() * condition, n * n);
            }
        }
        Ok(())
    })
}

fn least_squares<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 24, |scene| {
        let (n, columns) = (scene.size(12), scene.size(3));
        let m = 2 * n + scene.size(10);
        let (a, b, c) = (scene.dense::<T>(m, n), scene.dense::<T>(m, columns), scene.dense::<T>(n, columns));
        let qr = Qr::factor(queue, owned::<T>(scene, &a)?)?;
        assert_orthonormal::<T>(&fetch(queue, qr.q(queue)?)?);
        let x = fetch(queue, qr.least_squares(queue, owned::<T>(scene, &b)?)?)?;
        assert_small::<T>(&a.adjoint() * &(&a * &x), &(&a.adjoint() * &b), 1.0 + x.max_abs(), m * n);
        let shortest = fetch(queue, qr.minimum_norm(queue, owned::<T>(scene, &c)?)?)?;
        assert_solves::<T>(&a.adjoint(), &shortest, &c);
        let wide = Svd::factor(queue, owned::<T>(scene, &a.adjoint())?)?;
        assert_small::<T>(
            fetch(queue, wide.least_squares(queue, owned::<T>(scene, &c)?, None)?)?,
            &shortest,
            shortest.max_abs(),
            m * n,
        );

        let twice = Dense::from_fn(m, 2 * n, |i, j| a[(i, j % n)]);
        let (svd, cutoff) = (Svd::factor(queue, owned::<T>(scene, &twice)?)?, Some(Dense::epsilon::<T>().sqrt()));
        assert_eq!(svd.rank(queue, cutoff)?, n);
        let inverse = fetch(queue, svd.pseudo_inverse(queue, cutoff)?)?;
        assert_rebuilds::<T>(&(&twice * &inverse) * &twice, &twice);
        Ok(())
    })
}

fn failures_name_the_pivot(queue: &Queue) -> Result<()> {
    let diagonal = |middle| Matrix::from_row_major(queue, [3, 3], &[1.0, 0.0, 0.0, 0.0, middle, 0.0, 0.0, 0.0, 1.0]);
    let mut b = Buffer::zeros(queue, 3)?;
    let dependent = Qr::factor(queue, diagonal(0.0)?)?.solve_in_place(queue, &mut b).unwrap_err();
    for singular in
        [Lu::factor(queue, diagonal(0.0)?).unwrap_err(), Ldlt::factor(queue, diagonal(0.0)?).unwrap_err(), dependent]
    {
        assert_eq!((singular.kind(), singular.pivot()), (ErrorKind::Singular, Some(1)), "{singular}");
    }
    let indefinite = Cholesky::factor(queue, diagonal(-1.0)?).unwrap_err();
    assert_eq!((indefinite.kind(), indefinite.pivot()), (ErrorKind::NotPositiveDefinite, Some(1)));
    assert_fails(Lu::factor(queue, Matrix::<f32>::zeros(queue, [2, 3])?), ErrorKind::InvalidArgument, "2x3");
    let mut lu = Lu::factor(queue, diagonal(2.0)?)?;
    assert_fails(lu.refactor(queue, diagonal(0.0)?), ErrorKind::Singular, "Lu::refactor");
    assert_fails(lu.solve_in_place(queue, &mut b), ErrorKind::InvalidState, "refactoring failed");
    lu.refactor(queue, diagonal(2.0)?)?;
    lu.solve_in_place(queue, &mut b)
}

fn refactoring_serves_a_graph(queue: &Queue) -> Result<()> {
    let (a, b) = (Matrix::from_col_major(queue, [1, 1], &[4.0])?, Matrix::from_col_major(queue, [1, 1], &[16.0])?);
    let (mut cholesky, mut x) = (Cholesky::factor(queue, a)?, Buffer::from_slice(queue, &[64.0])?);
    let solve = Graph::record(queue, |q| cholesky.solve_in_place(q, &mut x))?;
    solve.launch(queue)?;
    cholesky.refactor(queue, &b)?;
    solve.launch(queue)?;
    assert_eq!(x.to_vec(queue)?, [1.0]);
    Ok(())
}

fn determinants_stay_in_range(queue: &Queue) -> Result<()> {
    let mut a = Matrix::zeros_with_layout(queue, [5, 5], Layout::ColMajor)?;
    a.diagonal_mut()?.copy_from_slice(queue, &[1e300, 1e300, -1e300, 1e-300, 1e-300])?;
    let found = Lu::factor(queue, a)?.determinant(queue)?;
    assert!((found.value() / -1e300 - 1.0f64).abs() < 1e-14 && (found.ln_abs() - 1e300f64.ln()).abs() < 1e-10);
    Ok(())
}
