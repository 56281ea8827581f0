//! Brings BLAS ops into the forms that a back end has.

mod compositions;
mod layouts;

use crate::error::Result;
use crate::op::blas::{Op, Routine, Shaped};
use crate::op::vm::{Array, Map};
use crate::op::{Coef, Matrix, Outcome};
use crate::runtime::{Route, Submission};

/// Disposes of empty operands and zero coefficients, which vendors treat in different ways.
#[inline]
pub(super) fn trivial(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    use Routine::*;
    let (dtype, batch) = (op.dtype, op.batch);
    let is_empty = |a: &Matrix| a.rows == 0 || a.cols == 0;
    let does_nothing = match &op.routine {
        Axpy { alpha, y, .. } => y.len == 0 || *alpha == Coef::ZERO,
        Scal { x, .. } | Swap { x, .. } | Rot { x, .. } | Rotm { x, .. } | TriangularMv { x, .. } | Mv { y: x, .. } => {
            x.len == 0
        }
        MakeRotation { .. } => false,
        Rank1 { alpha, a, .. } | SymmetricRank { alpha, a: Shaped { matrix: a, .. }, .. } => {
            is_empty(a) || *alpha == Coef::ZERO
        }
        RankK { alpha, a, beta, .. } => a.rows == 0 || ((a.cols == 0 || *alpha == Coef::ZERO) && *beta == Coef::ONE),
        Gemm { c, .. } | HalfGemm { c, .. } | GemmBias { c, .. } | Symm { c, .. } | Geam { c, .. } => is_empty(c),
        TriangularMm { b, .. } | MoveInPlace { b, .. } => is_empty(b),
    };
    if does_nothing || batch == 0 {
        return Ok(Outcome::Done);
    }
    // Without a product to add, the output is still scaled.
    let scale = |beta, extents, all| Map::scaled(extents, beta, all, all);
    let scaling = match op.routine {
        Mv { alpha, x, beta, y, .. } if x.len == 0 || alpha == Coef::ZERO => {
            scale(beta, [y.len, 1, batch], Array::of_vector(dtype, &y))
        }
        Gemm { alpha, a, beta, c, triangle, .. } if a.cols == 0 || alpha == Coef::ZERO => {
            Map { triangle, ..scale(beta, [c.rows, c.cols, batch], Array::of_matrix(dtype, &c)) }
        }
        HalfGemm { a, .. } if a.cols == 0 => return compositions::run(submission, op),
        _ => return Ok(Outcome::Declined),
    };
    super::run(submission, &scaling.into()).map(|()| Outcome::Done)
}

pub(super) fn compose(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    if layouts::run(submission, op)? == Outcome::Done || compositions::run(submission, op)? == Outcome::Done {
        return Ok(Outcome::Done);
    }
    if op.batch == 1 {
        return Ok(Outcome::Declined);
    }
    submission.took(Route::Composed);
    (0..op.batch).try_for_each(|index| super::run(submission, &op.member(index).of(op.dtype)))?;
    Ok(Outcome::Done)
}
