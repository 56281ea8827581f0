//! Rewrites an op towards the form that vendors have: outputs column-major, and no conjugate without a transpose.
//!
//! Transposing the whole equation is free. What remains takes a temporary, which for level 2 is only ever a vector.

use crate::error::Result;
use crate::lower::run as lower;
use crate::lower::temporaries::{col_major, conjugate_of, copy_of, vectors};
use crate::op::blas::{Op, Routine, Shaped};
use crate::op::vm::{Array, Map};
use crate::op::{Coef, Layout, Matrix, Outcome};
use crate::runtime::{Route, Submission};

fn is_awkward(a: &Matrix) -> bool {
    a.conj && a.is_col_major()
}

fn is_plain(a: &Matrix) -> bool {
    !a.conj && a.is_col_major()
}

/// Whether the stored matrix would have to be conjugated without being transposed.
fn needs_conjugate(a: Shaped) -> bool {
    let (stored, transposed) = a.stored();
    stored.matrix.conj && !transposed
}

fn conjugated(a: Matrix, conj: bool) -> Matrix {
    Matrix { conj: a.conj ^ conj, ..a }
}

fn conjugate(a: Shaped) -> Shaped {
    Shaped { matrix: conjugated(a.matrix, true), ..a }
}

pub(super) fn run(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    use Routine::*;
    let (dtype, batch) = (op.dtype, op.batch);
    let mut usable = |a| if is_awkward(&a) { copy_of(submission, dtype, batch, a, Layout::RowMajor) } else { Ok(a) };
    let rewritten = match op.routine {
        // y = alpha conj(conj(a) conj(x)) + beta y
        Mv { alpha, a, x, beta, y } if needs_conjugate(a) => {
            let (x, product) = (conjugate_of(submission, dtype, batch, x)?, vectors(submission, dtype, batch, &y)?);
            lower(
                submission,
                &Mv { alpha: Coef::ONE, a: conjugate(a), x, beta: Coef::ZERO, y: product }.batched(dtype, batch),
            )?;
            let (product, all) = (Array::of_vector(dtype, &product).conjugated(), Array::of_vector(dtype, &y));
            lower(
                submission,
                &Map::linear([y.len, 1, batch], (alpha, product.into()), (beta, all.into()), all).into(),
            )?;
            return Ok(Outcome::Done);
        }
        TriangularMv { solve, a, x } if needs_conjugate(a) => {
            let all = Array::of_vector(dtype, &x);
            let flip = crate::op::Op::from(Map::scaled([x.len, 1, 1], Coef::ONE, all.conjugated(), all));
            submission.took(Route::Composed);
            [&flip, &TriangularMv { solve, a: conjugate(a), x }.of(dtype), &flip]
                .into_iter()
                .try_for_each(|op| lower(submission, op))?;
            return Ok(Outcome::Done);
        }
        Rank1 { alpha, x, y, conj, a } if !a.is_col_major() => {
            Rank1 { alpha, x: y, y: x, conj: [conj[1], conj[0]], a: a.t() }
        }
        Rank1 { alpha, x, y, conj: [true, conj], a } => {
            Rank1 { alpha, x: conjugate_of(submission, dtype, 1, x)?, y, conj: [false, conj], a }
        }
        // The transpose of a Hermitian update is that of the conjugates. Swapping them spares conjugating alpha.
        SymmetricRank { alpha, x, y, a } if needs_conjugate(a) => {
            let (x, y) = y.map_or((x, None), |y| (y, Some(x)));
            let mut conjugate = |x| conjugate_of(submission, dtype, 1, x);
            SymmetricRank { alpha, x: conjugate(x)?, y: y.map(conjugate).transpose()?, a: a.t() }
        }
        RankK { alpha, a, b, beta, c } if !c.matrix.is_col_major() => {
            let (a, b) = b.map_or((a, None), |b| (b, Some(a)));
            let mirror = |a| conjugated(a, c.structure.is_hermitian());
            RankK { alpha, a: mirror(a), b: b.map(mirror), beta, c: c.t() }
        }
        RankK { alpha, a, b, beta, c } if batch == 1 && !(is_plain(&a) && b.is_none_or(|b| is_plain(&b))) => {
            let mut plain = |a| col_major(submission, dtype, 1, a);
            RankK { alpha, a: plain(a)?, b: b.map(plain).transpose()?, beta, c }
        }

        Gemm { alpha, a, b, beta, c, triangle } if !c.is_col_major() => {
            Gemm { alpha, a: b.t(), b: a.t(), beta, c: c.t(), triangle: triangle.map(|uplo| uplo.flipped()) }
        }
        Gemm { alpha, a, b, beta, c, triangle } if is_awkward(&a) || is_awkward(&b) => {
            Gemm { alpha, a: usable(a)?, b: usable(b)?, beta, c, triangle }
        }
        HalfGemm { input, alpha, a, b, beta, c } if !c.is_col_major() => {
            HalfGemm { input, alpha, a: b.t(), b: a.t(), beta, c: c.t() }
        }
        Symm { side, alpha, a, b, beta, c } if !c.is_col_major() => {
            Symm { side: side.flipped(), alpha, a: a.t(), b: b.t(), beta, c: c.t() }
        }
        Symm { side, alpha, mut a, b, beta, c } if needs_conjugate(a) || !is_plain(&b) => {
            if needs_conjugate(a) {
                a.matrix = copy_of(submission, dtype, 1, a.matrix, Layout::ColMajor)?;
            }
            Symm { side, alpha, a, b: col_major(submission, dtype, 1, b)?, beta, c }
        }
        TriangularMm { solve, side, alpha, a, b } if !b.is_col_major() => {
            TriangularMm { solve, side: side.flipped(), alpha, a: a.t(), b: b.t() }
        }
        TriangularMm { solve, side, alpha, a, b } if needs_conjugate(a) => {
            TriangularMm { solve, side, alpha, a: Shaped { matrix: usable(a.matrix)?, ..a }, b }
        }
        Geam { alpha, a, beta, b, c } if !c.is_col_major() => Geam { alpha, a: a.t(), beta, b: b.t(), c: c.t() },
        _ => return Ok(Outcome::Declined),
    };
    lower(submission, &rewritten.batched(dtype, batch)).map(|()| Outcome::Done)
}
