//! Gives a routine its operands in the form that it needs.

use crate::error::{Result, error};
use crate::op::blas::Routine;
use crate::op::vm::{Array, Cast, Map};
use crate::op::{Coef, Layout, Matrix, Vector};
use crate::runtime::Submission;
use crate::scalar::DType;

/// `count` packed matrices, whose contents are unspecified.
pub(super) fn matrices(
    submission: &mut Submission<'_>,
    dtype: DType,
    [rows, cols, count]: [usize; 3],
    layout: Layout,
) -> Result<Matrix> {
    let bytes = [rows, cols, count].into_iter().try_fold(dtype.size(), usize::checked_mul);
    let bytes = bytes.ok_or_else(|| error!(OutOfMemory, "{count} temporaries of {rows}x{cols} cannot be addressed"))?;
    Ok(Matrix::packed(submission.temporary(bytes)?, [rows, cols], layout))
}

/// Packed copies of `batch` members of `a`, with its conjugation applied. One that broadcasts is copied once.
pub(super) fn copy_of(
    submission: &mut Submission<'_>,
    dtype: DType,
    batch: usize,
    a: Matrix,
    layout: Layout,
) -> Result<Matrix> {
    let count = if a.step == 0 { 1 } else { batch };
    let copy = matrices(submission, dtype, [a.rows, a.cols, count], layout)?;
    super::run(submission, &Routine::copy(a, copy).batched(dtype, count))?;
    Ok(Matrix { step: if a.step == 0 { 0 } else { copy.step }, ..copy })
}

/// As [`copy_of`], converting from the first of `types` to the second, and keeping the layout.
pub(super) fn cast_of(submission: &mut Submission<'_>, types: [DType; 2], batch: usize, a: Matrix) -> Result<Matrix> {
    let extents = [a.rows, a.cols, if a.step == 0 { 1 } else { batch }];
    let copy = matrices(submission, types[1], extents, a.layout)?;
    let (from, to) = (Array::of_matrix(types[0], &a), Array::of_matrix(types[1], &copy));
    super::run(submission, &Cast { extents, from, to }.into())?;
    Ok(Matrix { step: if a.step == 0 { 0 } else { copy.step }, ..copy })
}

/// `batch` packed vectors as long as `x`, whose contents are unspecified.
pub(super) fn vectors(submission: &mut Submission<'_>, dtype: DType, batch: usize, x: &Vector) -> Result<Vector> {
    Ok(Vector::packed(matrices(submission, dtype, [x.len, 1, batch], Layout::ColMajor)?.at, x.len))
}

/// Packed, conjugated copies of `batch` members of `x`.
pub(super) fn conjugate_of(submission: &mut Submission<'_>, dtype: DType, batch: usize, x: Vector) -> Result<Vector> {
    let copy = vectors(submission, dtype, batch, &x)?;
    let (from, to) = (Array::of_vector(dtype, &x).conjugated(), Array::of_vector(dtype, &copy));
    super::run(submission, &Map::scaled([x.len, 1, batch], Coef::ONE, from, to).into())?;
    Ok(copy)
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

/// `batch` members of `a` as plain column-major inputs, copied only if they have to be.
pub(super) fn col_major(submission: &mut Submission<'_>, dtype: DType, batch: usize, a: Matrix) -> Result<Matrix> {
    as_col_major(a).map_or_else(|| copy_of(submission, dtype, batch, a, Layout::ColMajor), Ok)
}
