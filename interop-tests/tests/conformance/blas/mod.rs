//! BLAS against textbook sums, on guarded operands with random strides and layouts.

mod batched;
mod edges;
mod level1;
mod level2;
mod level3;

use syclone::{Diag, Side, Uplo};

use crate::support::{C64, Dense, Scene, Suite};

pub fn register(suite: &mut Suite) {
    level1::register(suite);
    level2::register(suite);
    level3::register(suite);
    batched::register(suite);
    edges::register(suite);
}

/// Stands where a routine must not read.
const POISON: C64 = C64::new(f64::NAN, f64::NAN);

fn in_triangle(uplo: Uplo, i: usize, j: usize) -> bool {
    if uplo == Uplo::Upper { i <= j } else { i >= j }
}

/// `inside` in the triangle, and `outside` elsewhere.
fn splice(uplo: Uplo, inside: &Dense, outside: &Dense) -> Dense {
    inside.map(|i, j, x| if in_triangle(uplo, i, j) { x } else { outside[(i, j)] })
}

/// The transpose, or for a Hermitian routine the conjugate transpose.
fn mirror(a: &Dense, hermitian: bool) -> Dense {
    if hermitian { a.adjoint() } else { a.t() }
}

fn with_real_diagonal(a: &Dense, hermitian: bool) -> Dense {
    a.map(|i, j, x| if hermitian && i == j { x.re.into() } else { x })
}

/// The symmetric or Hermitian matrix that a triangle of `a` stands for.
fn completed(a: &Dense, uplo: Uplo, hermitian: bool) -> Dense {
    with_real_diagonal(&splice(uplo, a, &mirror(a, hermitian)), hermitian)
}

/// The triangular matrix that a triangle of `a` stands for.
fn triangle(a: &Dense, uplo: Uplo, diag: Diag) -> Dense {
    a.map(|i, j, x| {
        if i == j && diag == Diag::Unit {
            C64::ONE
        } else if in_triangle(uplo, i, j) {
            x
        } else {
            C64::ZERO
        }
    })
}

/// `a` with what a routine must not read poisoned.
fn poisoned(a: &Dense, uplo: Uplo, diag: Diag) -> Dense {
    a.map(|i, j, x| if in_triangle(uplo, i, j) && !(i == j && diag == Diag::Unit) { x } else { POISON })
}

/// Makes the triangles of a random square matrix well conditioned.
fn dominant(a: &Dense) -> Dense {
    a.map(|i, j, x| if i == j { x + 3.0 } else { x / (a.rows.next_power_of_two() as f64) })
}

impl Scene<'_> {
    fn uplo(&self) -> Uplo {
        self.one_of(&[Uplo::Lower, Uplo::Upper])
    }

    fn diag(&self) -> Diag {
        self.one_of(&[Diag::NonUnit, Diag::Unit])
    }

    fn side(&self) -> Side {
        self.one_of(&[Side::Left, Side::Right])
    }
}

fn from_side(side: Side, a: &Dense, b: &Dense) -> Dense {
    if side == Side::Left { a * b } else { b * a }
}
