//! Any view as a plain array, for operations that treat every element alike.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use super::{
    Batch, BatchMut, BatchRef, Matrix, MatrixMut, MatrixRef, Upgrade, VectorMut, VectorRef, accepted_as,
    accepted_by_reference,
};
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::vm::Array;
use crate::op::{Axis, Ptr};
use crate::runtime::{Buffer, Storage};
use crate::scalar::{Element, Numeric};

/// The elements of a vector, a matrix or a batch, for reading. A vector counts as one column.
pub struct Elements<'a, T> {
    pub(crate) storage: &'a Storage,
    /// The byte offset of the logically first element.
    pub(crate) first: usize,
    /// Rows, columns, and members of a batch.
    pub(crate) extents: [usize; 3],
    pub(crate) strides: [isize; 3],
    pub(crate) conj: bool,
    element: PhantomData<&'a T>,
}

/// [`Elements`] that may be written.
pub struct ElementsMut<'a, T>(pub(crate) Elements<'a, T>, PhantomData<&'a mut T>);

/// A vector, a matrix or a batch whose elements are read one by one.
pub trait AsElements<T> {
    /// The elements.
    fn as_elements(&self) -> Elements<'_, T>;
}

/// A vector, a matrix or a batch whose elements are written one by one.
pub trait AsElementsMut<T>: AsElements<T> {
    /// The elements, for writing.
    fn as_elements_mut(&mut self) -> ElementsMut<'_, T>;
}

accepted_as!(AsElements::as_elements -> Elements, AsElementsMut::as_elements_mut -> ElementsMut: Buffer, VectorRef, VectorMut);
accepted_as!(AsElements::as_elements -> Elements, AsElementsMut::as_elements_mut -> ElementsMut: Matrix, MatrixRef, MatrixMut);
accepted_as!(AsElements::as_elements -> Elements, AsElementsMut::as_elements_mut -> ElementsMut: Batch, BatchRef, BatchMut);
accepted_as!(@read AsElements::as_elements -> Elements: Elements<'_, T> => Clone::clone);
accepted_as!(@read AsElements::as_elements -> Elements: ElementsMut<'_, T> => ElementsMut::view);
accepted_as!(@write AsElementsMut::as_elements_mut -> ElementsMut, AsElements::as_elements: ElementsMut<'_, T>);
accepted_by_reference!(AsElements::as_elements -> Elements, AsElementsMut::as_elements_mut -> ElementsMut);

impl<T> Clone for Elements<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Elements<'_, T> {}

impl<'a, T> Upgrade for Elements<'a, T> {
    type Mut = ElementsMut<'a, T>;

    fn upgrade(self) -> Self::Mut {
        ElementsMut(self, PhantomData)
    }
}

impl<'a, T: Element> From<VectorRef<'a, T>> for Elements<'a, T> {
    #[inline]
    fn from(x: VectorRef<'a, T>) -> Self {
        let (first, extents, strides) = (x.shape.first(size_of::<T>()).offset, [x.len(), 1, 1], [x.stride(), 0, 0]);
        Self { storage: x.storage, first, extents, strides, conj: false, element: PhantomData }
    }
}

impl<'a, T: Element> From<MatrixRef<'a, T>> for Elements<'a, T> {
    #[inline]
    fn from(a: MatrixRef<'a, T>) -> Self {
        let ([down, across], extents) = (a.shape.strides(), [a.rows(), a.cols(), 1]);
        let (first, strides) = (a.shape.at.offset, [down, across, 0]);
        Self { storage: a.storage, first, extents, strides, conj: a.shape.conj, element: PhantomData }
    }
}

impl<'a, T: Element> From<BatchRef<'a, T>> for Elements<'a, T> {
    #[inline]
    fn from(batch: BatchRef<'a, T>) -> Self {
        let mut elements = Self::from(batch.first);
        (elements.extents[2], elements.strides[2]) = (batch.count(), batch.first.shape.step as isize);
        elements
    }
}

impl<T> ElementsMut<'_, T> {
    fn view(&self) -> Elements<'_, T> {
        self.0
    }
}

/// The extents in words, for messages.
fn size(extents: [usize; 3]) -> impl fmt::Display {
    fmt::from_fn(move |f| match extents {
        [len, 1, 1] => write!(f, "{len} elements"),
        [rows, cols, 1] => write!(f, "{rows}x{cols}"),
        [rows, cols, count] => write!(f, "{count} matrices of {rows}x{cols}"),
    })
}

impl<'a, T: Numeric> Elements<'a, T> {
    #[inline]
    fn bind_array(self, call: &mut Call<'a>, write: bool) -> Array {
        let strides = [0, 1, 2].map(|axis| if self.extents[axis] == 1 { 0 } else { self.strides[axis] });
        Array { first: self.bind_as(call, write), strides, dtype: T::DTYPE, conj: self.conj }
    }

    /// Makes these the input `name` of `call`, repeated to `extents` along each dimension in which they have one.
    #[inline]
    pub(crate) fn bind_repeated(self, call: &mut Call<'a>, name: &str, extents: [usize; 3]) -> Result<Array> {
        let fits = (0..3).all(|axis| self.extents[axis] == extents[axis] || self.extents[axis] == 1);
        ensure!(fits, "{name} has {}, but must have {}, or one to repeat", self.size(), size(extents));
        Ok(self.bind_array(call, false))
    }

    /// As [`bind_repeated`](Self::bind_repeated), but only a whole member is ever repeated.
    #[inline]
    pub(crate) fn bind_members(self, call: &mut Call<'a>, name: &str, extents: [usize; 3]) -> Result<Array> {
        ensure!(self.extents[..2] == extents[..2], "{name} has {}, but must have {}", self.size(), size(extents));
        self.bind_repeated(call, name, extents)
    }
}

impl<'a, T: Numeric> ElementsMut<'a, T> {
    /// Makes these an output of `call`, and also gives their extents.
    #[inline]
    pub(crate) fn bind(self, call: &mut Call<'a>) -> (Array, [usize; 3]) {
        (self.0.bind_array(call, true), self.0.extents)
    }
}

/// The dimensions of an array from the innermost out.
pub(crate) type Order = [usize; 3];

/// The strides of a packed array.
fn packed_strides(extents: [usize; 3], order: Order) -> [isize; 3] {
    let mut strides = [0; 3];
    order.into_iter().fold(1, |stride, axis| {
        strides[axis] = stride;
        stride * extents[axis] as isize
    });
    strides
}

impl<'a, T: Element> Elements<'a, T> {
    /// All of `buffer` as a packed array.
    pub(crate) fn packed(buffer: &'a Buffer<T>, extents: [usize; 3], order: Order) -> Self {
        let strides = packed_strides(extents, order);
        Self { storage: &buffer.storage, first: 0, extents, strides, conj: false, element: PhantomData }
    }

    pub(crate) fn len(&self) -> usize {
        self.extents.iter().product()
    }

    /// The order in which the elements lie in memory.
    pub(crate) fn order(&self) -> Order {
        let mut order = [0, 1, 2];
        order.sort_by_key(|&axis| self.strides[axis].unsigned_abs());
        order
    }

    /// Whether the elements, taken in `order`, are one ascending run.
    pub(crate) fn is_packed(&self, order: Order) -> bool {
        let packed = packed_strides(self.extents, order);
        self.len() == 0 || (0..3).all(|axis| self.extents[axis] == 1 || self.strides[axis] == packed[axis])
    }

    /// The bytes from the lowest element to the highest.
    pub(crate) fn span(&self) -> Range<usize> {
        if self.len() == 0 {
            return self.first..self.first;
        }
        let reach = |axis: usize| (self.extents[axis] - 1) as isize * self.strides[axis] * size_of::<T>() as isize;
        let [below, above] =
            [isize::min, isize::max].map(|side| (0..3).map(|axis| side(reach(axis), 0)).sum::<isize>());
        self.first - below.unsigned_abs()..self.first + above as usize + size_of::<T>()
    }

    /// Makes these an operand of `call`, and gives the place of the first. Only an owner of a borrow may `write`.
    pub(super) fn bind_as(self, call: &mut Call<'a>, write: bool) -> Ptr {
        Ptr { offset: self.first, ..call.bind(&self.storage.allocation, self.span(), write) }
    }

    /// The axes of a copy from these elements to `to`, which has the same extents.
    pub(super) fn axes_to(&self, to: &Self) -> [Axis; 3] {
        [0, 1, 2].map(|axis| Axis { len: self.extents[axis], from: self.strides[axis], to: to.strides[axis] })
    }

    pub(crate) fn size(&self) -> impl fmt::Display + use<T> {
        size(self.extents)
    }
}
