//! Strided vectors.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Range, RangeBounds};

use super::{BatchMut, BatchRef, MatrixMut, MatrixRef, derived_views, resolve, view_family};
use crate::error::{Result, ensure, error};
use crate::lower::Call;
use crate::op::{self, Layout, Ptr};
use crate::runtime::{Buffer, Device, Storage, byte_count};
use crate::scalar::Element;

/// Evenly spaced elements of a [`Buffer`], for reading.
///
/// ```
/// use syclone::{Buffer, Device, Queue};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let x = Buffer::from_slice(&queue, &[0, 1, 2, 3, 4, 5])?;
/// assert_eq!(x.slice(1..)?.step_by(2)?.rev().to_vec(&queue)?, [5, 3, 1]);
/// # Ok::<(), syclone::Error>(())
/// ```
pub struct VectorRef<'a, T> {
    pub(crate) storage: &'a Storage,
    /// Its slot means nothing until the view is bound.
    pub(crate) shape: op::Vector,
    element: PhantomData<&'a T>,
}

view_family!("vector": Buffer, VectorRef, VectorMut, AsVector::as_vector, AsVectorMut::as_vector_mut);

derived_views! {
    Buffer, VectorRef, VectorMut;
    fn slice / slice_mut(range: impl RangeBounds<usize>) -> Result<VectorRef<'v, T>>, Result<VectorMut<'v, T>>;
    fn at / at_mut(index: usize) -> Result<VectorRef<'v, T>>, Result<VectorMut<'v, T>>;
    fn step_by / step_by_mut(step: usize) -> Result<VectorRef<'v, T>>, Result<VectorMut<'v, T>>;
    fn rev / rev_mut() -> VectorRef<'v, T>, VectorMut<'v, T>;
    fn split_at / split_at_mut(index: usize)
        -> Result<(VectorRef<'v, T>, VectorRef<'v, T>)>, Result<(VectorMut<'v, T>, VectorMut<'v, T>)>;
    fn as_column / as_column_mut() -> Result<MatrixRef<'v, T>>, Result<MatrixMut<'v, T>>;
    fn as_matrix / as_matrix_mut(shape: [usize; 2], layout: Layout) -> Result<MatrixRef<'v, T>>, Result<MatrixMut<'v, T>>;
    fn as_batch / as_batch_mut(count: usize, shape: [usize; 2], layout: Layout)
        -> Result<BatchRef<'v, T>>, Result<BatchMut<'v, T>>;
    fn as_strided_batch / as_strided_batch_mut(count: usize, shape: [usize; 2], layout: Layout, ld: usize, stride: usize)
        -> Result<BatchRef<'v, T>>, Result<BatchMut<'v, T>>;
    fn as_strided_matrix / as_strided_matrix_mut(shape: [usize; 2], layout: Layout, ld: usize)
        -> Result<MatrixRef<'v, T>>, Result<MatrixMut<'v, T>>;
}

impl<T: Element> Buffer<T> {
    /// All of it, as a view.
    #[inline]
    pub fn view(&self) -> VectorRef<'_, T> {
        VectorRef::new(&self.storage, 0, self.len(), 1)
    }
}

impl<'a, T: Element> VectorRef<'a, T> {
    /// `lowest` is the byte offset of the element with the lowest address.
    #[inline]
    pub(super) fn new(storage: &'a Storage, lowest: usize, len: usize, inc: isize) -> Self {
        // Degenerate views get one form, so that no later arithmetic can overflow or leave the buffer.
        let at = Ptr { slot: 0, offset: if len == 0 { 0 } else { lowest } };
        Self {
            storage,
            shape: op::Vector { at, len, inc: if len > 1 { inc } else { 1 }, step: 0 },
            element: PhantomData,
        }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The distance from one element to the next, in elements. Negative if the view walks backwards.
    pub fn stride(&self) -> isize {
        self.shape.inc
    }

    /// The device that the elements are on.
    pub fn device(&self) -> &'a Device {
        &self.storage.device
    }

    /// `len` elements, `step` apart, from index `start`. They must exist.
    #[inline]
    fn pick(self, start: usize, len: usize, step: usize) -> Self {
        let op::Vector { at, inc, .. } = self.shape;
        let Some(steps) = len.checked_sub(1) else { return Self::new(self.storage, 0, 0, 1) };
        let skipped = if inc > 0 { start } else { self.len() - 1 - start - steps * step };
        let lowest = at.offset + skipped * inc.unsigned_abs() * size_of::<T>();
        Self::new(self.storage, lowest, len, inc.wrapping_mul(step as isize))
    }

    /// The elements in `range`.
    ///
    /// # Errors
    ///
    /// If the range does not fit.
    #[inline]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = resolve(range, self.len(), "elements")?;
        Ok(self.pick(range.start, range.len(), 1))
    }

    /// One element, as a [device scalar](crate::Coefficient).
    ///
    /// # Errors
    ///
    /// If there is no such element.
    #[inline]
    pub fn at(self, index: usize) -> Result<Self> {
        self.slice(index..=index)
    }

    /// The first element, and every `step`th after it.
    ///
    /// # Errors
    ///
    /// If `step` is zero.
    pub fn step_by(self, step: usize) -> Result<Self> {
        ensure!(step > 0, "a vector's step must not be zero");
        Ok(self.pick(0, self.len().div_ceil(step), step))
    }

    /// The same elements in reverse order: what BLAS calls a negative increment.
    #[must_use]
    pub fn rev(self) -> Self {
        Self::new(self.storage, self.shape.at.offset, self.len(), -self.stride())
    }

    /// The elements before `index`, and the rest.
    ///
    /// # Errors
    ///
    /// If `index` is past the end.
    pub fn split_at(self, index: usize) -> Result<(Self, Self)> {
        Ok((self.slice(..index)?, self.slice(index..)?))
    }

    /// The vector as a matrix with one column. Its [transpose](MatrixRef::t) has one row.
    ///
    /// # Errors
    ///
    /// If the vector walks backwards.
    pub fn as_column(self) -> Result<MatrixRef<'a, T>> {
        ensure!(self.stride() > 0, "a vector that walks backwards cannot be a matrix");
        let (layout, ld) = if self.stride() == 1 {
            (Layout::ColMajor, self.len())
        } else {
            (Layout::RowMajor, self.stride() as usize)
        };
        Ok(MatrixRef::new(self.storage, self.shape.at.offset, [self.len(), 1], layout, ld))
    }

    /// All the elements, as a packed matrix of `[rows, cols]`.
    ///
    /// # Errors
    ///
    /// If the vector is not contiguous, or its length is not `rows * cols`.
    pub fn as_matrix(self, [rows, cols]: [usize; 2], layout: Layout) -> Result<MatrixRef<'a, T>> {
        let len = self.len();
        ensure!(rows.checked_mul(cols) == Some(len), "a {rows}x{cols} matrix cannot be made of {len} elements");
        self.as_strided_matrix([rows, cols], layout, if layout == Layout::ColMajor { rows } else { cols })
    }

    /// A matrix of `[rows, cols]` that starts at the first element, with `ld` elements from one column to the next,
    /// or in row-major from one row to the next.
    ///
    /// # Errors
    ///
    /// If the vector is not contiguous or is too short, or if `ld` is less than a column's (or row's) length.
    pub fn as_strided_matrix(self, shape: [usize; 2], layout: Layout, ld: usize) -> Result<MatrixRef<'a, T>> {
        ensure!(self.stride() == 1, "a vector with a stride of {} cannot be a matrix", self.stride());
        let (len, [rows, cols]) = (self.len(), shape);
        let (inner, outer) = if layout == Layout::ColMajor { (rows, cols) } else { (cols, rows) };
        ensure!(ld >= inner, "the leading dimension is {ld}, but a {rows}x{cols} {layout:?} matrix needs {inner}");
        let needed = match byte_count::<T>(&shape)? {
            0 => Some(0),
            _ => (outer - 1).checked_mul(ld).and_then(|start| start.checked_add(inner)),
        };
        needed.filter(|&needed| needed <= len).ok_or_else(|| {
            error!(InvalidArgument, "a {rows}x{cols} matrix with leading dimension {ld} does not fit in {len} elements")
        })?;
        Ok(MatrixRef::new(self.storage, self.shape.at.offset, shape, layout, ld))
    }

    /// The bytes from the lowest element to the highest.
    #[inline]
    pub(crate) fn span(&self) -> Range<usize> {
        let elements = self.len().checked_sub(1).map_or(0, |steps| steps * self.stride().unsigned_abs() + 1);
        self.shape.at.offset..self.shape.at.offset + elements * size_of::<T>()
    }

    #[inline]
    fn bind_as(self, call: &mut Call<'a>, write: bool) -> op::Vector {
        op::Vector { at: call.bind(&self.storage.allocation, self.span(), write), ..self.shape }
    }

    /// Makes this an input of `call`.
    #[inline]
    pub(crate) fn bind(self, call: &mut Call<'a>) -> op::Vector {
        self.bind_as(call, false)
    }
}

impl<'a, T: Element> VectorMut<'a, T> {
    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// See [`VectorRef::stride`].
    pub fn stride(&self) -> isize {
        self.0.stride()
    }

    /// Makes this an output of `call`.
    #[inline]
    pub(crate) fn bind(self, call: &mut Call<'a>) -> op::Vector {
        self.0.bind_as(call, true)
    }
}

impl<T: Element> fmt::Debug for VectorRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vector({} with stride {} on {})", self.len(), self.stride(), self.device())
    }
}
