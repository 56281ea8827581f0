//! Matrices in either layout.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Range, RangeBounds};

use super::{Elements, ElementsMut, Upgrade, VectorMut, VectorRef, derived_views, resolve, view_family};
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::{self, Layout, Ptr};
use crate::runtime::{Buffer, Device, Queue, Storage, byte_count};
use crate::scalar::{Element, Scalar};

/// A matrix that owns its memory.
///
/// Every routine takes either layout, in any mixture, and reads sizes and transposes from its operands.
///
/// ```
/// use syclone::{Device, Matrix, Queue};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let a = Matrix::from_row_major(&queue, [2, 3], &[1, 2, 3, 4, 5, 6])?;
/// assert_eq!(a.to_col_major_vec(&queue)?, [1, 4, 2, 5, 3, 6]);
/// assert_eq!(a.block(.., 1..)?.t().to_row_major_vec(&queue)?, [2, 5, 3, 6]);
/// assert_eq!(a.col(2)?.to_vec(&queue)?, [3, 6]);
/// # Ok::<(), syclone::Error>(())
/// ```
pub struct Matrix<T> {
    pub(super) buffer: Buffer<T>,
    shape: op::Matrix,
}

/// A block of a [`Matrix`] or a [`Buffer`], possibly transposed or conjugated, for reading.
pub struct MatrixRef<'a, T> {
    pub(crate) storage: &'a Storage,
    /// Its slot means nothing until the view is bound.
    pub(crate) shape: op::Matrix,
    element: PhantomData<&'a T>,
}

view_family!("matrix": Matrix, MatrixRef, MatrixMut, AsMatrix::as_matrix_view, AsMatrixMut::as_matrix_view_mut);

derived_views! {
    Matrix, MatrixRef, MatrixMut;
    fn t / t_mut() -> MatrixRef<'v, T>, MatrixMut<'v, T>;
    fn block / block_mut(rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>)
        -> Result<MatrixRef<'v, T>>, Result<MatrixMut<'v, T>>;
    fn split_at_row / split_at_row_mut(row: usize)
        -> Result<(MatrixRef<'v, T>, MatrixRef<'v, T>)>, Result<(MatrixMut<'v, T>, MatrixMut<'v, T>)>;
    fn split_at_col / split_at_col_mut(col: usize)
        -> Result<(MatrixRef<'v, T>, MatrixRef<'v, T>)>, Result<(MatrixMut<'v, T>, MatrixMut<'v, T>)>;
    fn row / row_mut(row: usize) -> Result<VectorRef<'v, T>>, Result<VectorMut<'v, T>>;
    fn col / col_mut(col: usize) -> Result<VectorRef<'v, T>>, Result<VectorMut<'v, T>>;
    fn diagonal / diagonal_mut() -> Result<VectorRef<'v, T>>, Result<VectorMut<'v, T>>;
    fn step_by / step_by_mut(rows: usize, cols: usize) -> Result<Elements<'v, T>>, Result<ElementsMut<'v, T>>;
    fn flatten / flatten_mut() -> Result<VectorRef<'v, T>>, Result<VectorMut<'v, T>>;
}

impl<T: Element> Matrix<T> {
    /// A column-major matrix of zeros, of `[rows, cols]`.
    ///
    /// # Errors
    ///
    /// If memory runs out.
    pub fn zeros(queue: &Queue, shape: [usize; 2]) -> Result<Self> {
        Self::zeros_with_layout(queue, shape, Layout::ColMajor)
    }

    /// A matrix of zeros in the given layout.
    ///
    /// # Errors
    ///
    /// If memory runs out.
    pub fn zeros_with_layout(queue: &Queue, shape: [usize; 2], layout: Layout) -> Result<Self> {
        let len = byte_count::<T>(&shape).map_err(|error| error.during("zeros"))? / size_of::<T>();
        Self::from_buffer(Buffer::zeros(queue, len)?, shape, layout)
    }

    /// A row-major copy of `data`, which lists the rows one after another.
    ///
    /// # Errors
    ///
    /// If `data` does not have `rows * cols` elements, or memory runs out.
    pub fn from_row_major(queue: &Queue, shape: [usize; 2], data: &[T]) -> Result<Self> {
        Self::from_slice(queue, shape, Layout::RowMajor, data).map_err(|error| error.during("from_row_major"))
    }

    /// A column-major copy of `data`, which lists the columns one after another.
    ///
    /// # Errors
    ///
    /// If `data` does not have `rows * cols` elements, or memory runs out.
    pub fn from_col_major(queue: &Queue, shape: [usize; 2], data: &[T]) -> Result<Self> {
        Self::from_slice(queue, shape, Layout::ColMajor, data).map_err(|error| error.during("from_col_major"))
    }

    fn from_slice(queue: &Queue, [rows, cols]: [usize; 2], layout: Layout, data: &[T]) -> Result<Self> {
        let len = data.len();
        ensure!(rows.checked_mul(cols) == Some(len), "a {rows}x{cols} matrix cannot be made of {len} elements");
        Self::from_buffer(Buffer::from_slice(queue, data)?, [rows, cols], layout)
    }

    /// A packed copy of `a` in the given layout.
    ///
    /// # Errors
    ///
    /// If `a` is conjugated, or memory runs out.
    pub fn copy_of(queue: &Queue, a: impl AsMatrix<T>, layout: Layout) -> Result<Self> {
        let a = a.as_matrix_view();
        let mut copy = Self::from_buffer(Buffer::for_overwrite(queue, a.rows() * a.cols())?, a.shape(), layout)?;
        super::copy(queue, a, &mut copy)?;
        Ok(copy)
    }

    /// Gives `buffer` a shape, without a copy.
    ///
    /// # Errors
    ///
    /// If it does not have `rows * cols` elements. [`Buffer::as_matrix`] checks the same and keeps the buffer.
    pub fn from_buffer(buffer: Buffer<T>, shape: [usize; 2], layout: Layout) -> Result<Self> {
        let shape = buffer.as_matrix(shape, layout)?.shape;
        Ok(Self { buffer, shape })
    }

    /// The buffer that holds the elements.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// The buffer that holds the elements, without a copy.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }

    /// The device that the matrix belongs to.
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// All of it, as a view.
    #[inline]
    pub fn view(&self) -> MatrixRef<'_, T> {
        MatrixRef::described(&self.buffer.storage, self.shape)
    }
}

impl<'a, T: Element> MatrixRef<'a, T> {
    #[inline]
    pub(super) fn new(storage: &'a Storage, offset: usize, shape: [usize; 2], layout: Layout, ld: usize) -> Self {
        // Degenerate views get one form, so that no later arithmetic can overflow or leave the buffer.
        let is_empty = shape.contains(&0);
        let packed = op::Matrix::packed(Ptr { slot: 0, offset: if is_empty { 0 } else { offset } }, shape, layout);
        let lines = shape[usize::from(layout == Layout::ColMajor)];
        let ld = if is_empty || lines == 1 { packed.ld } else { ld };
        Self { storage, shape: op::Matrix { ld, step: 0, ..packed }, element: PhantomData }
    }

    #[inline]
    pub(super) fn described(storage: &'a Storage, shape: op::Matrix) -> Self {
        Self { storage, shape, element: PhantomData }
    }

    /// The device that the elements are on.
    pub fn device(&self) -> &'a Device {
        &self.storage.device
    }

    /// Whether the elements are read conjugated.
    pub fn is_conjugated(&self) -> bool {
        self.shape.conj
    }

    /// The transpose, which is the same memory in the other layout.
    #[inline]
    #[must_use]
    pub fn t(self) -> Self {
        Self { shape: self.shape.t(), ..self }
    }

    /// The block at these rows and columns.
    ///
    /// # Errors
    ///
    /// If a range does not fit.
    #[inline]
    pub fn block(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Result<Self> {
        let (rows, cols) = (resolve(rows, self.rows(), "rows")?, resolve(cols, self.cols(), "columns")?);
        let inner = self.shape.block(size_of::<T>(), rows, cols);
        let mut block = Self::new(self.storage, inner.at.offset, inner.shape(), inner.layout, inner.ld);
        block.shape.conj = self.shape.conj;
        Ok(block)
    }

    /// The rows before `row`, and the rest.
    ///
    /// # Errors
    ///
    /// If `row` is past the end.
    pub fn split_at_row(self, row: usize) -> Result<(Self, Self)> {
        Ok((self.block(..row, ..)?, self.block(row.., ..)?))
    }

    /// The columns before `col`, and the rest.
    ///
    /// # Errors
    ///
    /// If `col` is past the end.
    pub fn split_at_col(self, col: usize) -> Result<(Self, Self)> {
        Ok((self.block(.., ..col)?, self.block(.., col..)?))
    }

    /// `len` elements, `inc` apart, from the top left corner.
    fn line(self, len: usize, inc: isize) -> Result<VectorRef<'a, T>> {
        ensure!(!self.shape.conj, "a vector cannot be conjugated; take it from the plain matrix");
        Ok(VectorRef::new(self.storage, self.shape.at.offset, len, inc))
    }

    /// One row, as a vector.
    ///
    /// # Errors
    ///
    /// If there is no such row, or the matrix is conjugated.
    pub fn row(self, row: usize) -> Result<VectorRef<'a, T>> {
        self.block(row..=row, ..)?.line(self.cols(), self.shape.strides()[1])
    }

    /// One column, as a vector.
    ///
    /// # Errors
    ///
    /// If there is no such column, or the matrix is conjugated.
    pub fn col(self, col: usize) -> Result<VectorRef<'a, T>> {
        self.block(.., col..=col)?.line(self.rows(), self.shape.strides()[0])
    }

    /// The main diagonal, as a vector.
    ///
    /// # Errors
    ///
    /// If the matrix is conjugated.
    pub fn diagonal(self) -> Result<VectorRef<'a, T>> {
        self.line(self.rows().min(self.cols()), (self.ld() as isize).wrapping_add(1))
    }

    /// The first row and every `rows`th after it, and likewise the columns, for routines that take any strides.
    ///
    /// # Errors
    ///
    /// If a step is zero.
    pub fn step_by(self, rows: usize, cols: usize) -> Result<Elements<'a, T>> {
        ensure!(rows > 0 && cols > 0, "a matrix's steps must not be zero");
        let mut elements = Elements::from(self);
        for (axis, step) in [rows, cols].into_iter().enumerate() {
            elements.extents[axis] = elements.extents[axis].div_ceil(step);
            elements.strides[axis] *= if elements.extents[axis] > 1 { step as isize } else { 1 };
        }
        Ok(elements)
    }

    /// Every element in memory order, as a vector.
    ///
    /// # Errors
    ///
    /// If there are gaps between the columns (or rows), or the matrix is conjugated.
    pub fn flatten(self) -> Result<VectorRef<'a, T>> {
        let len = self.rows() * self.cols();
        let packed = self.span().len() == len * size_of::<T>();
        ensure!(packed, "a {} matrix with leading dimension {} is not contiguous", self.size(), self.ld());
        self.line(len, 1)
    }

    /// The bytes from the first element to the last.
    #[inline]
    pub(crate) fn span(&self) -> Range<usize> {
        self.shape.at.offset..self.shape.at.offset + self.shape.span() * size_of::<T>()
    }

    #[inline]
    fn bind_as(self, call: &mut Call<'a>, write: bool) -> op::Matrix {
        op::Matrix { at: call.bind(&self.storage.allocation, self.span(), write), ..self.shape }
    }

    /// Makes this an input of `call`.
    #[inline]
    pub(crate) fn bind(self, call: &mut Call<'a>) -> op::Matrix {
        self.bind_as(call, false)
    }

    fn size(&self) -> impl fmt::Display {
        self.shape.size()
    }
}

impl<T: Scalar> MatrixRef<'_, T> {
    /// The complex conjugate, which routines apply as they read. A real matrix is its own.
    #[must_use]
    pub fn conj(mut self) -> Self {
        self.shape.conj ^= T::DTYPE.is_complex();
        self
    }

    /// The conjugate transpose.
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }
}

impl<'a, T: Element> MatrixMut<'a, T> {
    /// Makes this an output of `call`.
    #[inline]
    pub(crate) fn bind(self, call: &mut Call<'a>) -> op::Matrix {
        self.0.bind_as(call, true)
    }
}

macro_rules! extents {
    ($($ty:ty: $($field:tt).+;)+) => {$(
        impl<T: Element> $ty {
            /// `[rows, cols]`.
            #[inline]
            pub fn shape(&self) -> [usize; 2] {
                self.$($field).+.shape()
            }

            /// The number of rows.
            #[inline]
            pub fn rows(&self) -> usize {
                self.$($field).+.rows
            }

            /// The number of columns.
            #[inline]
            pub fn cols(&self) -> usize {
                self.$($field).+.cols
            }

            /// The order of the elements in memory.
            #[inline]
            pub fn layout(&self) -> Layout {
                self.$($field).+.layout
            }

            /// The leading dimension: elements from one column to the next, or in row-major from one row to the next.
            #[inline]
            pub fn ld(&self) -> usize {
                self.$($field).+.ld
            }
        }
    )+};
}

extents!(Matrix<T>: shape; MatrixRef<'_, T>: shape; MatrixMut<'_, T>: 0.shape;);

macro_rules! conjugates {
    ($($ty:ty),+) => {$(
        impl<T: Scalar> $ty {
            /// See [`MatrixRef::conj`].
            pub fn conj(&self) -> MatrixRef<'_, T> {
                self.view().conj()
            }

            /// The conjugate transpose.
            pub fn adjoint(&self) -> MatrixRef<'_, T> {
                self.view().adjoint()
            }
        }
    )+};
}

conjugates!(Matrix<T>, MatrixMut<'_, T>);

/// Right-hand sides to solve for in place: a matrix, or a vector as one column.
pub trait AsColumnsMut<T> {
    /// The elements, as a mutable matrix.
    ///
    /// # Errors
    ///
    /// If this is a vector that walks backwards.
    fn as_columns_mut(&mut self) -> Result<MatrixMut<'_, T>>;
}

macro_rules! columns {
    ($($ty:ty: $convert:expr;)+) => {$(
        impl<T: Element> AsColumnsMut<T> for $ty {
            fn as_columns_mut(&mut self) -> Result<MatrixMut<'_, T>> {
                $convert(self.view()).upgrade()
            }
        }
    )+};
}

columns! {
    Buffer<T>: VectorRef::as_column;
    VectorMut<'_, T>: VectorRef::as_column;
    Matrix<T>: Result::<_>::Ok;
    MatrixMut<'_, T>: Result::<_>::Ok;
}

impl<T, V: AsColumnsMut<T> + ?Sized> AsColumnsMut<T> for &mut V {
    fn as_columns_mut(&mut self) -> Result<MatrixMut<'_, T>> {
        (**self).as_columns_mut()
    }
}

impl<T: Element> fmt::Debug for MatrixRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Matrix({} {:?} with ld {} on {})", self.size(), self.layout(), self.ld(), self.device())
    }
}

impl<T: Element> fmt::Debug for Matrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
