//! Gives a routine its operands in the form that it needs.

use crate::error::Result;
use crate::op::blas::Routine;
use crate::op::{Layout, Matrix};
use crate::runtime::Submission;
use crate::scalar::DType;

/// A packed temporary with `a`'s shape, whose contents are unspecified.
pub(super) fn like(submission: &mut Submission<'_>, dtype: DType, a: &Matrix, layout: Layout) -> Result<Matrix> {
    Ok(Matrix::packed(submission.temporary(a.rows * a.cols * dtype.size())?, a.shape(), layout))
}

/// A packed copy of `a`, with its conjugation applied.
pub(super) fn copy_of(submission: &mut Submission<'_>, dtype: DType, a: Matrix, layout: Layout) -> Result<Matrix> {
    let b = like(submission, dtype, &a, layout)?;
    super::run(submission, &Routine::MatCopy { a, b }.of(dtype))?;
    Ok(b)
}

/// The same memory described as column-major, if it can be: a single row, or a single contiguous column.
fn as_col_major(a: Matrix) -> Option<Matrix> {
    let ld = match a.layout {
        _ if a.conj => return None,
        Layout::ColMajor => a.ld,
        Layout::RowMajor if a.rows == 1 => 1,
        Layout::RowMajor if a.cols == 1 && a.ld == 1 => a.rows.max(1),
        Layout::RowMajor => return None,
    };
    Some(Matrix { layout: Layout::ColMajor, ld, ..a })
}

/// `a` as a plain column-major input, copied only if it has to be.
pub(super) fn col_major(submission: &mut Submission<'_>, dtype: DType, a: Matrix) -> Result<Matrix> {
    as_col_major(a).map_or_else(|| copy_of(submission, dtype, a, Layout::ColMajor), Ok)
}

/// Lets `update` read and write `a` as a column-major matrix, through a copy only if it has to be.
pub(super) fn update_col_major(
    submission: &mut Submission<'_>,
    dtype: DType,
    a: Matrix,
    update: impl FnOnce(&mut Submission<'_>, Matrix) -> Result<()>,
) -> Result<()> {
    if let Some(same) = as_col_major(a) {
        return update(submission, same);
    }
    let copy = copy_of(submission, dtype, a, Layout::ColMajor)?;
    update(submission, copy)?;
    super::run(submission, &Routine::MatCopy { a: copy, b: a }.of(dtype))
}
