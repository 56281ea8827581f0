//! Brings BLAS ops into the column-major forms that vendors have.

use super::temporaries;
use crate::error::Result;
use crate::op::blas::{Op, Routine};
use crate::op::{self, Fill, Layout, Matrix, Outcome};
use crate::runtime::Submission;

/// Disposes of empty operands, which vendors treat in different ways.
pub(super) fn trivial(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    let rest = match op.routine {
        Routine::Axpy { y, .. } | Routine::Gemv { y, .. } if y.len == 0 => return Ok(Outcome::Done),
        Routine::Gemm { c, .. } | Routine::MatCopy { b: c, .. } if c.rows == 0 || c.cols == 0 => {
            return Ok(Outcome::Done);
        }
        Routine::Dot { x, result, .. } if x.len == 0 => op::Op::Fill(Fill::zero(op.dtype.size(), result)),
        Routine::Nrm2 { x, result } if x.len == 0 => op::Op::Fill(Fill::zero(op.dtype.real().size(), result)),
        // gemv returns early here, but gemm still scales its output.
        Routine::Gemv { alpha, a, x, beta, y } if x.len == 0 => {
            let c = Matrix { ld: y.inc.unsigned_abs(), ..Matrix::packed(y.at, [1, y.len], Layout::ColMajor) };
            let [a, b] = [[1, 0], [0, y.len]].map(|shape| Matrix::packed(a.at, shape, Layout::ColMajor));
            Routine::Gemm { alpha, a, b, beta, c }.of(op.dtype)
        }
        _ => return Ok(Outcome::Declined),
    };
    super::run(submission, &rest).map(|()| Outcome::Done)
}

pub(super) fn compose(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    let dtype = op.dtype;
    // Vendors conjugate only while they transpose.
    let is_awkward = |a: &Matrix| a.conj && a.is_col_major();
    let mut plain =
        |a| if is_awkward(&a) { temporaries::copy_of(submission, dtype, a, Layout::RowMajor) } else { Ok(a) };
    let rewritten = match op.routine {
        Routine::Gemm { alpha, a, b, beta, c } if !c.is_col_major() => {
            Routine::Gemm { alpha, a: b.t(), b: a.t(), beta, c: c.t() }
        }
        Routine::Gemm { alpha, a, b, beta, c } if is_awkward(&a) || is_awkward(&b) => {
            Routine::Gemm { alpha, a: plain(a)?, b: plain(b)?, beta, c }
        }
        Routine::Gemv { alpha, a, x, beta, y } if is_awkward(&a) => Routine::Gemv { alpha, a: plain(a)?, x, beta, y },
        Routine::MatCopy { a, b } if !b.is_col_major() => Routine::MatCopy { a: a.t(), b: b.t() },
        Routine::MatCopy { a, b } if is_awkward(&a) => Routine::MatCopy { a: plain(a)?, b },
        _ => return Ok(Outcome::Declined),
    };
    super::run(submission, &rewritten.of(dtype)).map(|()| Outcome::Done)
}
