//! Brings LAPACK's primitives into the forms that a back end has, and derives the other routines from them.

mod builder;
mod orthogonal;
mod solves;
mod spectral;

use builder::Builder;
use smallvec::SmallVec;

use super::temporaries::{matrices, vectors};
use crate::error::Result;
use crate::op::blas;
use crate::op::lapack::{Derived, Op, Operand, Routine, Step};
use crate::op::{self, Copy, Layout, Matrix, Outcome, Side, Uplo, Vector};
use crate::runtime::{Route, Submission};

/// Disposes of empty operands, which vendors treat in different ways, and of the derived routines.
pub(super) fn trivial(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    use Routine::*;
    let output = match op.routine {
        _ if op.batch == 0 => return Ok(Outcome::Done),
        Derived(routine) => return derive(&mut Builder::new(submission, op), routine).map(|()| Outcome::Done),
        Ormqr { tau: Vector { len: 0, .. }, .. } | Laswp { pivots: Vector { len: 0, .. }, .. } => {
            return Ok(Outcome::Done);
        }
        Orgqr { a, tau } if tau.len == 0 => return Builder::new(submission, op).identity(a).map(|()| Outcome::Done),
        Getrf { a, .. } | Potrf { a, .. } | Geqrf { a, .. } | Orgqr { a, .. } | Tridiagonalize { a, .. } => a,
        BunchKaufman { a, .. } | Eigen { a, .. } | Bidiagonalize { a, .. } | Svd { a, .. } => a,
        Getrs { b, .. } | Invert { inverse: b, .. } | Laswp { b, .. } | Potrs { b, .. } | Ormqr { c: b, .. } => b,
        Step(step) => match step {
            self::Step::CheckDiagonal { a } | self::Step::Screen { a } | self::Step::Unblock { a, .. } => a,
            self::Step::BlockSolve { b, .. } => b,
        },
    };
    Ok(if output.rows == 0 || output.cols == 0 { Outcome::Done } else { Outcome::Declined })
}

fn derive(build: &mut Builder<'_, '_>, routine: Derived) -> Result<()> {
    match routine {
        Derived::Getri { a, pivots } => build.getri(a, pivots),
        Derived::Potri { uplo, a } => build.potri(uplo, a),
        Derived::Trtrs { uplo, diag, a, b } => build.trtrs(uplo, diag, a, b),
        Derived::Gerqf { a, tau } => build.gerqf(a, tau),
        Derived::Ormrq { side, adjoint, v, tau, c } => build.ormrq(side, adjoint, v, tau, c),
        Derived::Sytrd { uplo, a, d, e, tau } => build.sytrd(uplo, a, [d, e, tau]),
        Derived::Orgtr { uplo, a, tau } => build.orgtr(uplo, a, tau),
        Derived::Ormtr { side, adjoint, uplo, v, tau, c } => build.ormtr(side, adjoint, uplo, v, tau, c),
        Derived::Gebrd { a, d, e, tauq, taup } => build.gebrd(a, [d, e, tauq, taup]),
        Derived::Orgbr { side, shifted, a, tau } => build.orgbr(side, shifted, a, tau),
        Derived::Sytrf { hermitian, uplo, a, pivots } => build.sytrf(hermitian, uplo, a, pivots),
        Derived::Hetrs { factor, swaps, subdiagonal, b } => build.hetrs(factor, swaps, subdiagonal, b),
        Derived::Syevd { vectors, uplo, a, w } => build.syevd(vectors, uplo, a, w),
        Derived::Sygvd { pencil, vectors, uplo, a, b, w } => build.sygvd(pencil, vectors, uplo, [a, b], w),
        Derived::Gesvd { a, s, u, vt } => build.gesvd(a, s, u, vt),
    }
}

/// Runs `op` on plain copies of the operands that are not plain.
fn through_copies(submission: &mut Submission<'_>, mut op: Op) -> Result<()> {
    let (dtype, batch, mut back) = (op.dtype, op.batch, SmallVec::<Copy, 2>::new());
    let count = |step: usize| if step == 0 { 1 } else { batch };
    for operand in op.operands() {
        match operand {
            Operand::Matrix(a, write) if a.conj || !a.is_col_major() => {
                let copy = matrices(submission, dtype, [a.rows, a.cols, count(a.step)], Layout::ColMajor)?;
                let fetch = match a.conj {
                    true => blas::Routine::copy(*a, copy).batched(dtype, count(a.step)),
                    false => op::Op::Copy(Copy::matrices(dtype.size(), count(a.step), a, &copy)),
                };
                super::run(submission, &fetch)?;
                back.extend(write.then(|| Copy::matrices(dtype.size(), batch, &copy, a)));
                *a = Matrix { step: if a.step == 0 { 0 } else { copy.step }, ..copy };
            }
            Operand::Vector(x, dtype, write) if x.inc != 1 => {
                let copy = vectors(submission, dtype, count(x.step), x)?;
                super::run(submission, &op::Op::Copy(Copy::vectors(dtype.size(), count(x.step), x, &copy)))?;
                back.extend(write.then(|| Copy::vectors(dtype.size(), batch, &copy, x)));
                *x = Vector { step: if x.step == 0 { 0 } else { copy.step }, ..copy };
            }
            _ => {}
        }
    }
    super::run(submission, &op.into())?;
    back.into_iter().try_for_each(|copy| super::run(submission, &op::Op::Copy(copy)))
}

pub(super) fn compose(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    let mut build = Builder::new(submission, op);
    match op.routine {
        // The transpose is the conjugate, and the transpose of its factor is the factor that was asked for.
        Routine::Potrf { uplo, a } if !a.is_col_major() => build.run(Routine::Potrf { uplo: uplo.flipped(), a: a.t() }),
        Routine::Potrf { uplo: Uplo::Upper, a } if op.batch > 1 => build.potrf_by_lower(a),
        Routine::Potrs { uplo, factor, b } => build.potrs(uplo, factor, b),
        _ if !op.is_plain() => through_copies(submission, *op),
        Routine::Getrs { form, lu, pivots, b } => build.getrs(form, lu, pivots, b),
        Routine::Invert { lu, pivots, inverse } => build.invert(lu, pivots, inverse),
        Routine::Orgqr { a, tau } => build.copy_of(a).and_then(|v| {
            build.identity(a)?;
            build.run(Routine::Ormqr { side: Side::Left, adjoint: false, v: Matrix { cols: tau.len, ..v }, tau, c: a })
        }),
        Routine::Laswp { .. } | Routine::Step(_) => return Ok(Outcome::Declined),
        _ if op.batch == 1 => return Ok(Outcome::Declined),
        _ => (0..op.batch).try_for_each(|index| super::run(submission, &op.member(index).into())),
    }?;
    submission.took(Route::Composed);
    Ok(Outcome::Done)
}
