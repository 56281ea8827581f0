//! Brings LAPACK ops into column-major form.

use super::temporaries::{col_major, update_col_major};
use crate::error::Result;
use crate::op::lapack::{Op, Routine};
use crate::op::{self, Fill, Outcome};
use crate::runtime::Submission;

/// Disposes of empty operands, which vendors treat in different ways.
pub(super) fn trivial(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    match op.routine {
        Routine::Getrf { a, info, .. } | Routine::Potrf { a, info, .. } if a.rows == 0 || a.cols == 0 => {
            super::run(submission, &op::Op::Fill(Fill::zero(size_of::<i32>(), info)))?;
        }
        Routine::Getrs { b, .. } | Routine::Potrs { b, .. } if b.rows == 0 || b.cols == 0 => {}
        _ => return Ok(Outcome::Declined),
    }
    Ok(Outcome::Done)
}

pub(super) fn compose(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    let dtype = op.dtype;
    let run = |submission: &mut Submission<'_>, routine: Routine| super::run(submission, &routine.of(dtype));
    match op.routine {
        Routine::Getrf { a, pivots, info } if !a.is_col_major() => {
            update_col_major(submission, dtype, 1, a, |submission, a| {
                run(submission, Routine::Getrf { a, pivots, info })
            })
        }
        // The transpose is the conjugate, and the transpose of its factor is the factor that was asked for.
        Routine::Potrf { uplo, a, info } if !a.is_col_major() => {
            run(submission, Routine::Potrf { uplo: uplo.flipped(), a: a.t(), info })
        }
        Routine::Getrs { lu, pivots, b } if !(lu.is_col_major() && b.is_col_major()) => {
            let lu = col_major(submission, dtype, 1, lu)?;
            update_col_major(submission, dtype, 1, b, |submission, b| run(submission, Routine::Getrs { lu, pivots, b }))
        }
        Routine::Potrs { uplo, factor, b } if !(factor.is_col_major() && b.is_col_major()) => {
            let factor = col_major(submission, dtype, 1, factor)?;
            update_col_major(submission, dtype, 1, b, |submission, b| {
                run(submission, Routine::Potrs { uplo, factor, b })
            })
        }
        _ => return Ok(Outcome::Declined),
    }?;
    Ok(Outcome::Done)
}
