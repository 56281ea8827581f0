//! Turns an op's operands into slices and faer views.

use faer::{ColMut, ColRef, MatMut, MatRef};

use crate::op::{Coef, Matrix, Ptr, Region, Vector};
use crate::scalar::{Element, Scalar};

/// The regions of one op, all in host memory.
#[derive(Clone, Copy)]
pub(crate) struct HostMemory<'a>(&'a [Region]);

impl<'a> HostMemory<'a> {
    /// # Safety
    ///
    /// Each region is initialised host memory that nothing else writes during `'a`, and that nothing else reads if
    /// the op writes it. The value serves one checked op, and at most one view of each output is live at a time.
    pub unsafe fn new(regions: &'a [Region]) -> Self {
        Self(regions)
    }

    /// For code that finds its own addresses, and so checks no bounds.
    pub fn regions(self) -> &'a [Region] {
        self.0
    }

    /// The address of `at`, after which `count` elements must lie inside its region.
    pub fn pointer<T>(self, at: Ptr, count: usize) -> *mut T {
        if count == 0 {
            return std::ptr::dangling_mut();
        }
        assert!(at.offset + count * size_of::<T>() <= self.0[at.slot].bytes, "an op reaches outside its region");
        std::ptr::with_exposed_provenance_mut(at.address(self.0))
    }

    pub fn slice<T: Element>(self, at: Ptr, len: usize) -> &'a [T] {
        // SAFETY: `pointer` checks the bounds, and `new` promises that nothing writes the elements.
        unsafe { std::slice::from_raw_parts(self.pointer(at, len), len) }
    }

    pub fn slice_mut<T: Element>(self, at: Ptr, len: usize) -> &'a mut [T] {
        // SAFETY: `pointer` checks the bounds, and `new` promises that this is the output's only view.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(at, len), len) }
    }

    pub fn read<T: Element>(self, at: Ptr) -> T {
        self.slice(at, 1)[0]
    }

    pub fn write<T: Element>(self, at: Ptr, value: T) {
        self.slice_mut(at, 1)[0] = value;
    }

    pub fn coef<T: Scalar>(self, coef: Coef) -> T {
        match coef {
            Coef::Host(value) => T::from_c64(value),
            Coef::Device(at) => self.read(at),
        }
    }

    fn first_element<T>(self, x: &Vector) -> *mut T {
        let span = x.len.checked_sub(1).map_or(0, |last| last * x.inc.unsigned_abs() + 1);
        self.pointer::<T>(x.at, span).wrapping_byte_add(x.first(size_of::<T>()).offset - x.at.offset)
    }

    pub fn vector<T: Element>(self, x: &Vector) -> ColRef<'a, T> {
        // SAFETY: `first_element` checks the bounds, and `new` promises that nothing writes the elements.
        unsafe { ColRef::from_raw_parts(self.first_element(x), x.len, x.inc) }
    }

    pub fn vector_mut<T: Element>(self, x: &Vector) -> ColMut<'a, T> {
        // SAFETY: `first_element` checks the bounds, and `new` promises that this is the output's only view.
        unsafe { ColMut::from_raw_parts_mut(self.first_element(x), x.len, x.inc) }
    }

    /// The stored values: the caller applies `a.conj`.
    pub fn matrix<T: Element>(self, a: &Matrix) -> MatRef<'a, T> {
        let [down, across] = a.strides();
        // SAFETY: `pointer` checks the bounds, and `new` promises that nothing writes the elements.
        unsafe { MatRef::from_raw_parts(self.pointer(a.at, a.span()), a.rows, a.cols, down, across) }
    }

    pub fn matrix_mut<T: Element>(self, a: &Matrix) -> MatMut<'a, T> {
        let [down, across] = a.strides();
        // SAFETY: `pointer` checks the bounds, and `new` promises that this is the output's only view.
        unsafe { MatMut::from_raw_parts_mut(self.pointer(a.at, a.span()), a.rows, a.cols, down, across) }
    }
}
