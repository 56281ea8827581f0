//! Stacks of equally shaped matrices.

use std::fmt;
use std::ops::RangeBounds;

use super::{Matrix, MatrixMut, MatrixRef, VectorRef, accepted_as, derived_views, resolve, view_family};
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::{self, Layout};
use crate::runtime::{Buffer, Device, Queue, byte_count};
use crate::scalar::{Element, Scalar};

/// A stack of equally shaped matrices that owns its memory. A stack of vectors is one of single columns.
///
/// Where a routine takes a batch as an input, a plain matrix or a batch of one is used for every member.
///
/// ```
/// use syclone::{Batch, Device, Matrix, Queue, blas};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let rows = Batch::from_row_major(&queue, 3, [1, 2], &[1.0, 0.0, 0.0, 1.0, 1.0, 1.0])?;
/// let column = Matrix::from_col_major(&queue, [2, 1], &[10.0, 20.0])?;
/// let mut products = Batch::<f32>::zeros(&queue, 3, [1, 1])?;
/// blas::gemm_batch(&queue, 1.0, &rows, &column, 0.0, &mut products)?;
/// assert_eq!(products.to_row_major_vec(&queue)?, [10.0, 20.0, 30.0]);
/// # Ok::<(), syclone::Error>(())
/// ```
pub struct Batch<T> {
    buffer: Buffer<T>,
    first: op::Matrix,
    count: usize,
}

/// Evenly spaced matrices of a [`Batch`] or a [`Buffer`], for reading.
pub struct BatchRef<'a, T> {
    /// Its `step` leads to the next member, and is zero unless there is one. An empty batch has no such matrix.
    pub(super) first: MatrixRef<'a, T>,
    count: usize,
}

view_family!("batch": Batch, BatchRef, BatchMut, AsBatch::as_batch_view, AsBatchMut::as_batch_view_mut);
accepted_as!(AsBatch::as_batch_view -> BatchRef, AsBatchMut::as_batch_view_mut -> BatchMut: Matrix, MatrixRef, MatrixMut);

derived_views! {
    Batch, BatchRef, BatchMut;
    fn member / member_mut(index: usize) -> Result<MatrixRef<'v, T>>, Result<MatrixMut<'v, T>>;
    fn slice / slice_mut(range: impl RangeBounds<usize>) -> Result<BatchRef<'v, T>>, Result<BatchMut<'v, T>>;
    fn split_at / split_at_mut(index: usize)
        -> Result<(BatchRef<'v, T>, BatchRef<'v, T>)>, Result<(BatchMut<'v, T>, BatchMut<'v, T>)>;
    fn t / t_mut() -> BatchRef<'v, T>, BatchMut<'v, T>;
    fn block / block_mut(rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>)
        -> Result<BatchRef<'v, T>>, Result<BatchMut<'v, T>>;
}

impl<T: Element> Batch<T> {
    /// `count` column-major matrices of zeros, each of `[rows, cols]`.
    ///
    /// # Errors
    ///
    /// If memory runs out.
    pub fn zeros(queue: &Queue, count: usize, [rows, cols]: [usize; 2]) -> Result<Self> {
        let len = byte_count::<T>(&[count, rows, cols]).map_err(|error| error.during("zeros"))? / size_of::<T>();
        Self::from_buffer(Buffer::zeros(queue, len)?, count, [rows, cols], Layout::ColMajor)
    }

    /// A copy of `data`, which lists the members one after another, each row by row.
    ///
    /// # Errors
    ///
    /// If `data` does not have `count * rows * cols` elements, or memory runs out.
    pub fn from_row_major(queue: &Queue, count: usize, shape: [usize; 2], data: &[T]) -> Result<Self> {
        Self::from_buffer(Buffer::from_slice(queue, data)?, count, shape, Layout::RowMajor)
    }

    /// A copy of `data`, which lists the members one after another, each column by column.
    ///
    /// # Errors
    ///
    /// If `data` does not have `count * rows * cols` elements, or memory runs out.
    pub fn from_col_major(queue: &Queue, count: usize, shape: [usize; 2], data: &[T]) -> Result<Self> {
        Self::from_buffer(Buffer::from_slice(queue, data)?, count, shape, Layout::ColMajor)
    }

    /// Gives `buffer` a shape, without a copy.
    ///
    /// # Errors
    ///
    /// If it does not have `count * rows * cols` elements. [`Buffer::as_batch`] checks the same and keeps the buffer.
    pub fn from_buffer(buffer: Buffer<T>, count: usize, shape: [usize; 2], layout: Layout) -> Result<Self> {
        let first = buffer.as_batch(count, shape, layout)?.first.shape;
        Ok(Self { buffer, first, count })
    }

    /// The buffer that holds the elements.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// The buffer that holds the elements, without a copy.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }

    /// The device that the batch belongs to.
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// All of it, as a view.
    #[inline]
    pub fn view(&self) -> BatchRef<'_, T> {
        BatchRef { first: MatrixRef::described(&self.buffer.storage, self.first), count: self.count }
    }
}

impl<'a, T: Element> VectorRef<'a, T> {
    /// All the elements, as `count` packed matrices of `[rows, cols]`.
    ///
    /// # Errors
    ///
    /// If the vector is not contiguous, or its length is not `count * rows * cols`.
    pub fn as_batch(self, count: usize, [rows, cols]: [usize; 2], layout: Layout) -> Result<BatchRef<'a, T>> {
        let (len, needed) = (self.len(), byte_count::<T>(&[count, rows, cols])? / size_of::<T>());
        ensure!(len == needed, "{count} matrices of {rows}x{cols} cannot be made of {len} elements");
        self.as_strided_batch(
            count,
            [rows, cols],
            layout,
            if layout == Layout::ColMajor { rows } else { cols },
            rows * cols,
        )
    }

    /// `count` matrices as in [`as_strided_matrix`](Self::as_strided_matrix), each `stride` elements after the last.
    ///
    /// They may follow one another, or lie side by side within the leading dimension.
    ///
    /// # Errors
    ///
    /// As for `as_strided_matrix`, and if the members overlap.
    pub fn as_strided_batch(
        self,
        count: usize,
        shape: [usize; 2],
        layout: Layout,
        ld: usize,
        stride: usize,
    ) -> Result<BatchRef<'a, T>> {
        let (len, [rows, cols]) = (self.len(), shape);
        if byte_count::<T>(&[count, rows, cols])? == 0 {
            return Ok(BatchRef::new(
                MatrixRef::new(self.storage, 0, shape, layout, ld.clamp(1, len.max(1))),
                0,
                count,
            ));
        }
        let first = self.as_strided_matrix(shape, layout, ld)?;
        let (span, inner) = (first.shape.span(), if layout == Layout::ColMajor { rows } else { cols });
        let last = (count - 1).checked_mul(stride).filter(|&last| last <= len - span);
        ensure!(last.is_some(), "{count} matrices of {rows}x{cols}, {stride} apart, do not fit in {len} elements");
        let side_by_side = stride >= inner && last.is_some_and(|last| last + inner <= ld);
        ensure!(
            count == 1 || stride >= span || side_by_side,
            "matrices of {rows}x{cols} that are {stride} apart overlap"
        );
        Ok(BatchRef::new(first, stride, count))
    }
}

impl<'a, T: Element> From<MatrixRef<'a, T>> for BatchRef<'a, T> {
    #[inline]
    fn from(only: MatrixRef<'a, T>) -> Self {
        Self::new(only, 0, 1)
    }
}

impl<'a, T: Element> BatchRef<'a, T> {
    #[inline]
    fn new(mut first: MatrixRef<'a, T>, step: usize, count: usize) -> Self {
        if count == 0 {
            first.shape = op::Matrix {
                conj: first.shape.conj,
                ..op::Matrix::packed(op::Ptr { slot: 0, offset: 0 }, first.shape(), first.layout())
            };
        }
        first.shape.step = if count > 1 && first.shape.span() > 0 { step } else { 0 };
        Self { first, count }
    }

    /// The device that the elements are on.
    pub fn device(&self) -> &'a Device {
        self.first.device()
    }

    /// The first member and the step to the next, for an op whose memory is bound as a whole.
    pub(crate) fn description(self) -> op::Matrix {
        self.first.shape
    }

    /// One matrix.
    ///
    /// # Errors
    ///
    /// If there is no such member.
    pub fn member(self, index: usize) -> Result<MatrixRef<'a, T>> {
        self.slice(index..=index).map(|only| only.first)
    }

    /// The members in `range`.
    ///
    /// # Errors
    ///
    /// If the range does not fit.
    pub fn slice(mut self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (range, step) = (resolve(range, self.count, "members")?, self.first.shape.step);
        self.first.shape.at.offset += if range.is_empty() { 0 } else { range.start * step * size_of::<T>() };
        Ok(Self::new(self.first, step, range.len()))
    }

    /// The members before `index`, and the rest.
    ///
    /// # Errors
    ///
    /// If `index` is past the end.
    pub fn split_at(self, index: usize) -> Result<(Self, Self)> {
        Ok((self.slice(..index)?, self.slice(index..)?))
    }

    /// The transpose of each member.
    #[must_use]
    pub fn t(self) -> Self {
        Self { first: self.first.t(), ..self }
    }

    /// The block at these rows and columns of each member.
    ///
    /// # Errors
    ///
    /// If a range does not fit.
    pub fn block(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self::new(self.first.block(rows, cols)?, self.first.shape.step, self.count))
    }

    #[inline]
    fn bind_as(self, call: &mut Call<'a>, write: bool) -> op::Matrix {
        let (shape, span) = (self.first.shape, self.first.span());
        let end = self.count.checked_sub(1).map_or(span.start, |steps| span.end + steps * shape.step * size_of::<T>());
        op::Matrix { at: call.bind(&self.first.storage.allocation, span.start..end, write), ..shape }
    }

    /// Makes this the input `name` of `call`, whose output has `count` members.
    #[inline]
    pub(crate) fn bind(self, call: &mut Call<'a>, name: &str, count: usize) -> Result<op::Matrix> {
        let own = self.count;
        ensure!(own == count || own == 1, "{name} has {own} members, but must have the output's {count}, or one");
        Ok(self.bind_as(call, false))
    }
}

impl<T: Scalar> BatchRef<'_, T> {
    /// The complex conjugate of each member, which routines apply as they read.
    #[must_use]
    pub fn conj(self) -> Self {
        Self { first: self.first.conj(), ..self }
    }

    /// The conjugate transpose of each member.
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }
}

impl<'a, T: Element> BatchMut<'a, T> {
    /// Makes this an output of `call`, and also gives the number of members.
    #[inline]
    pub(crate) fn bind(self, call: &mut Call<'a>) -> (op::Matrix, usize) {
        (self.0.bind_as(call, true), self.0.count)
    }
}

macro_rules! extents {
    ($($ty:ty: $view:path;)+) => {$(
        impl<T: Element> $ty {
            /// The number of members.
            pub fn count(&self) -> usize {
                $view(self).count
            }

            /// Each member's `[rows, cols]`.
            pub fn shape(&self) -> [usize; 2] {
                $view(self).first.shape()
            }

            /// The order of each member's elements in memory.
            pub fn layout(&self) -> Layout {
                $view(self).first.layout()
            }
        }
    )+};
}

extents!(Batch<T>: Batch::view; BatchRef<'_, T>: Clone::clone; BatchMut<'_, T>: BatchMut::view;);

impl<T: Element> fmt::Debug for BatchRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({} of {:?})", self.count, self.first)
    }
}

impl<T: Element> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
