//! Solvers, by LAPACK's scaled residuals.

mod batches;
mod large;
mod netlib;
mod objects;
mod routines;
mod small;
mod status;

use syclone::{Scalar, Uplo};

use crate::support::{C64, Dense, Scene, Suite};

pub fn register(suite: &mut Suite) {
    batches::register(suite);
    large::register(suite);
    netlib::register(suite);
    objects::register(suite);
    routines::register(suite);
    small::register(suite);
    status::register(suite);
}

const UPLOS: [Uplo; 2] = [Uplo::Lower, Uplo::Upper];

/// Asserts that `found - expected` is below 30 roundings of `scale` for each of `n` terms.
#[track_caller]
fn assert_small<T: Scalar>(found: Dense, expected: &Dense, scale: f64, n: usize) {
    let error = (found - expected.clone()).max_abs();
    let ratio = if error == 0.0 { 0.0 } else { error / scale / (n.max(1) as f64 * Dense::epsilon::<T>()) };
    assert!(ratio < 30.0, "the scaled residual is {ratio} for {}x{} and n = {n}", expected.rows, expected.cols);
}

#[track_caller]
fn assert_rebuilds<T: Scalar>(found: Dense, a: &Dense) {
    assert_small::<T>(found, a, a.max_abs(), a.rows.max(a.cols));
}

#[track_caller]
fn assert_solves<T: Scalar>(a: &Dense, x: &Dense, b: &Dense) {
    assert_small::<T>(a * x, b, a.max_abs() * x.max_abs(), a.rows.max(a.cols));
}

#[track_caller]
fn assert_orthonormal<T: Scalar>(q: &Dense) {
    assert_small::<T>(&q.adjoint() * q, &Dense::identity(q.cols), 1.0, q.rows);
}

impl Dense {
    fn part(&self, rows: usize, cols: usize) -> Self {
        Self::from_fn(rows, cols, |i, j| self[(i, j)])
    }

    /// The elements whose column minus row is in `diagonals`.
    fn band(&self, diagonals: impl std::ops::RangeBounds<isize>) -> Self {
        self.map(|i, j, x| if diagonals.contains(&(j as isize - i as isize)) { x } else { C64::ZERO })
    }

    fn half(&self, uplo: Uplo) -> Self {
        if uplo == Uplo::Lower { self.band(..=0) } else { self.band(0..) }
    }

    /// This triangle, with values in the other one that would spoil any result.
    fn only(&self, uplo: Uplo) -> Self {
        self.map(|i, j, x| if i == j || (i > j) == (uplo == Uplo::Lower) { x } else { 777.25.into() })
    }

    /// The triangle that is not `uplo`, without the diagonal.
    fn other_half(&self, uplo: Uplo) -> Self {
        if uplo == Uplo::Lower { self.band(1..) } else { self.band(..0) }
    }

    /// One column, as the diagonal of a matrix of this shape.
    fn on_diagonal(&self, rows: usize, cols: usize) -> Self {
        Self::from_fn(rows, cols, |i, j| if i == j && i < self.rows { self[(i, 0)] } else { C64::ZERO })
    }

    fn rounded<T: Scalar>(&self) -> Self {
        self.map(|_, _, x| T::from_c64(x).to_c64())
    }

    fn typed<T: Scalar>(&self) -> Vec<T> {
        self.values.iter().map(|&x| T::from_c64(x)).collect()
    }

    fn of<T: Scalar>(rows: usize, cols: usize, values: &[T]) -> Self {
        Self::from_fn(rows, cols, |i, j| values[i + j * rows].to_c64())
    }
}

impl Scene<'_> {
    /// Evenly sized elements, or rows and columns that each shrink by up to `1 / eps^(1/2)` in all.
    fn graded<T: Scalar>(&self, a: Dense) -> Dense {
        let step = Dense::epsilon::<T>().powf(self.one_of(&[0.0, 0.0, 0.5]) / a.rows.max(a.cols).max(1) as f64);
        a.map(|i, j, x| x * step.powi((i + j) as i32)).rounded::<T>()
    }

    fn general<T: Scalar>(&self, rows: usize, cols: usize) -> Dense {
        self.graded::<T>(self.dense::<T>(rows, cols))
    }

    /// As `general`, or of low rank, or far from 1 in size.
    fn awkward<T: Scalar>(&self, rows: usize, cols: usize) -> Dense {
        let a = match self.below(5) {
            0..3 => self.general::<T>(rows, cols),
            3 => &self.dense::<T>(rows, 2) * &self.dense::<T>(2, cols).map(|_, j, x| x * f64::from(j % 3 != 1)),
            _ => &self.dense::<T>(rows, cols) * C64::from(self.one_of(&[1e-12, 1e12, 0.0])),
        };
        a.rounded::<T>()
    }

    fn indefinite<T: Scalar>(&self, n: usize) -> Dense {
        let a = self.dense::<T>(n, n);
        self.graded::<T>(a.adjoint() + a)
    }

    fn definite<T: Scalar>(&self, n: usize) -> Dense {
        let a = self.dense::<T>(n, n);
        self.graded::<T>(&a * &a.adjoint() + Dense::identity(n))
    }
}
