//! Declares what a native command or a host task reads and writes, so that it is ordered like any other call.
//!
//! `x.read()` and `y.write()` each make one access. A tuple, an `Option` or a `Vec` of them is an [`Accesses`] too,
//! and the closure gets the same structure with a [`Lent`] in place of each.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use crate::error::{Result, ensure, error};
use crate::op::Layout;
use crate::runtime::{self, Access, Buffer, Storage};
use crate::scalar::Element;
use crate::view::{Matrix, MatrixMut, MatrixRef, VectorMut, VectorRef};

/// The extent and stride of a lent vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorShape {
    len: usize,
    stride: isize,
}

impl VectorShape {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The increment. If it is negative the pointer is still the lowest address, as in BLAS.
    pub fn stride(&self) -> isize {
        self.stride
    }
}

/// The extents and layout of a lent matrix.
#[derive(Clone, Copy, Debug)]
pub struct MatrixShape(crate::op::Matrix);

impl MatrixShape {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.0.cols
    }

    /// The order of the elements in memory.
    pub fn layout(&self) -> Layout {
        self.0.layout
    }

    /// The leading dimension.
    pub fn ld(&self) -> usize {
        self.0.ld
    }

    /// Whether the stored values stand for their conjugates.
    pub fn is_conjugated(&self) -> bool {
        self.0.conj
    }
}

/// A declared use of a view. `P` is `*const T` for a read and `*mut T` for a write, and `S` is its shape.
#[must_use]
pub struct Declared<'a, P, S> {
    storage: &'a Storage,
    span: Range<usize>,
    /// Whether the span holds the elements in order and nothing else.
    is_slice: bool,
    shape: S,
    pointer: PhantomData<fn() -> P>,
}

/// A read of a vector or a matrix.
pub type Read<'a, T, S = VectorShape> = Declared<'a, *const T, S>;
/// A write of a vector or a matrix, which may also read it.
pub type Write<'a, T, S = VectorShape> = Declared<'a, *mut T, S>;

/// Memory lent to a native command. It dereferences to its [`VectorShape`] or [`MatrixShape`].
///
/// Only work enqueued during the command, on its stream, may use the pointer. On OpenCL it means nothing: ask the
/// command's `Native` for the memory object.
#[derive(Clone, Copy, Debug)]
pub struct Lent<P, S> {
    pub(crate) base: usize,
    pub(crate) offset: usize,
    shape: S,
    pointer: PhantomData<fn() -> P>,
}

impl<P: Pointer, S> Lent<P, S> {
    /// The device address of the lowest element. The host must not dereference it.
    pub fn as_ptr(&self) -> *const P::Element {
        std::ptr::with_exposed_provenance(self.base + self.offset)
    }

    /// The same address as an integer, which is what a `CUdeviceptr` is.
    pub fn address(&self) -> u64 {
        (self.base + self.offset) as u64
    }
}

impl<T: Element, S> Lent<*mut T, S> {
    /// The device address of the lowest element, for writing.
    pub fn as_mut_ptr(&self) -> *mut T {
        self.as_ptr().cast_mut()
    }
}

impl<P, S> Deref for Lent<P, S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.shape
    }
}

pub(crate) mod sealed {
    use super::*;

    pub struct List<'a>(pub(crate) runtime::Accesses<'a>);

    pub trait Collect {
        fn collect<'a>(&'a self, list: &mut List<'a>);
    }

    /// The host addresses of slices that a task will be given.
    pub struct Place<P>(pub(super) usize, pub(super) usize, pub(super) PhantomData<fn() -> P>);

    pub trait Sealed {}
}

use sealed::{Collect, List, Place, Sealed};

/// `*const T` or `*mut T`: whether an access reads or writes.
pub trait Pointer: Sealed + 'static {
    /// The type pointed to.
    type Element: Element;
    #[doc(hidden)]
    const WRITES: bool;
}

/// One access, or a tuple, `Option` or `Vec` of them, or `()`.
pub trait Accesses: Collect {
    /// What a native command gets: the same structure, of [`Lent`]s.
    type Lent;
    /// Stands for what a host task gets.
    type Host: HostSlices;

    #[doc(hidden)]
    fn lend(&self) -> Self::Lent;
    #[doc(hidden)]
    fn locate(&self) -> Result<Self::Host>;
}

/// Names what a host task gets for some [`Accesses`].
pub trait HostSlices: Sealed + Send + 'static {
    /// The same structure, with `&[T]` for each read and `&mut [T]` for each write.
    type Slices<'s>;

    /// # Safety
    ///
    /// During `'s` the memory is live, and nothing else uses it in a way that conflicts.
    #[doc(hidden)]
    unsafe fn slices<'s>(self) -> Self::Slices<'s>;
}

macro_rules! pointers {
    ($($pointer:ty, $writes:literal, $slice:ty, $from_raw_parts:ident;)+) => {$(
        impl<T> Sealed for $pointer {}

        impl<T: Element> Pointer for $pointer {
            type Element = T;
            const WRITES: bool = $writes;
        }

        impl<T> Sealed for Place<$pointer> {}

        impl<T: Element> HostSlices for Place<$pointer> {
            type Slices<'s> = $slice;

            unsafe fn slices<'s>(self) -> $slice {
                // SAFETY: `locate` found this many initialised, aligned elements here; the caller promises the rest.
                unsafe { std::slice::$from_raw_parts(std::ptr::with_exposed_provenance_mut(self.0), self.1) }
            }
        }
    )+};
}

pointers! {
    *const T, false, &'s [T], from_raw_parts;
    *mut T, true, &'s mut [T], from_raw_parts_mut;
}

impl<P, S: Copy> Declared<'_, P, S> {
    #[inline]
    pub(crate) fn lent(&self) -> Lent<P, S> {
        let base = self.storage.allocation.region.address;
        Lent { base, offset: self.span.start, shape: self.shape, pointer: PhantomData }
    }
}

impl<P: Pointer, S> Collect for Declared<'_, P, S> {
    #[inline]
    fn collect<'a>(&'a self, list: &mut List<'a>) {
        list.0.push(Access::new(&self.storage.allocation, self.span.clone(), P::WRITES));
    }
}

impl<P: Pointer, S: Copy> Accesses for Declared<'_, P, S>
where
    Place<P>: HostSlices,
{
    type Lent = Lent<P, S>;
    type Host = Place<P>;

    #[inline]
    fn lend(&self) -> Lent<P, S> {
        self.lent()
    }

    fn locate(&self) -> Result<Place<P>> {
        let allocation = &self.storage.allocation;
        ensure!(self.is_slice, "a host task gets slices, so its views must be contiguous, forward and unconjugated");
        let base = allocation.host_address.ok_or_else(|| {
            error!(Unsupported, "the host cannot reach {:?} memory; use a pinned or managed buffer", allocation.kind)
        })?;
        Ok(Place(base + self.span.start, self.span.len() / size_of::<P::Element>(), PhantomData))
    }
}

macro_rules! containers {
    ($($Container:ident),+) => {$(
        impl<A: Collect> Collect for $Container<A> {
            fn collect<'a>(&'a self, list: &mut List<'a>) {
                self.iter().for_each(|accesses| accesses.collect(list));
            }
        }

        impl<H> Sealed for $Container<H> {}
    )+};
}

containers!(Option, Vec);

impl<A: Accesses> Accesses for Option<A> {
    type Lent = Option<A::Lent>;
    type Host = Option<A::Host>;

    fn lend(&self) -> Self::Lent {
        self.as_ref().map(A::lend)
    }

    fn locate(&self) -> Result<Self::Host> {
        self.as_ref().map(A::locate).transpose()
    }
}

impl<H: HostSlices> HostSlices for Option<H> {
    type Slices<'s> = Option<H::Slices<'s>>;

    unsafe fn slices<'s>(self) -> Self::Slices<'s> {
        // SAFETY: the caller's promise.
        self.map(|host| unsafe { host.slices() })
    }
}

impl<A: Accesses> Accesses for Vec<A> {
    type Lent = Vec<A::Lent>;
    type Host = Vec<A::Host>;

    fn lend(&self) -> Self::Lent {
        self.iter().map(A::lend).collect()
    }

    fn locate(&self) -> Result<Self::Host> {
        self.iter().map(A::locate).collect()
    }
}

impl<H: HostSlices> HostSlices for Vec<H> {
    type Slices<'s> = Vec<H::Slices<'s>>;

    unsafe fn slices<'s>(self) -> Self::Slices<'s> {
        // SAFETY: the caller's promise.
        self.into_iter().map(|host| unsafe { host.slices() }).collect()
    }
}

macro_rules! tuples {
    ($($A:ident $a:ident)*) => {
        impl<$($A: Collect),*> Collect for ($($A,)*) {
            #[inline]
            fn collect<'a>(&'a self, _list: &mut List<'a>) {
                let ($($a,)*) = self;
                $($a.collect(_list);)*
            }
        }

        #[allow(clippy::unused_unit, reason = "the empty tuple")]
        impl<$($A: Accesses),*> Accesses for ($($A,)*) {
            type Lent = ($($A::Lent,)*);
            type Host = ($($A::Host,)*);

            #[inline]
            fn lend(&self) -> Self::Lent {
                let ($($a,)*) = self;
                ($($a.lend(),)*)
            }

            fn locate(&self) -> Result<Self::Host> {
                let ($($a,)*) = self;
                Ok(($($a.locate()?,)*))
            }
        }

        impl<$($A),*> Sealed for ($($A,)*) {}

        #[allow(clippy::unused_unit, unused_unsafe, reason = "the empty tuple")]
        impl<$($A: HostSlices),*> HostSlices for ($($A,)*) {
            type Slices<'s> = ($($A::Slices<'s>,)*);

            unsafe fn slices<'s>(self) -> Self::Slices<'s> {
                let ($($a,)*) = self;
                // SAFETY: the caller's promise.
                unsafe { ($($a.slices(),)*) }
            }
        }

        tuples!(@shorter $($A $a)*);
    };
    (@shorter) => {};
    (@shorter $First:ident $first:ident $($rest:ident)*) => { tuples!($($rest)*); };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);

/// The accesses as the runtime takes them.
#[inline(always)]
pub(crate) fn list(accesses: &impl Accesses) -> runtime::Accesses<'_> {
    let mut list = List(runtime::Accesses::new());
    accesses.collect(&mut list);
    list.0
}

impl<'a, T: Element> VectorRef<'a, T> {
    #[inline]
    fn declare<P>(self) -> Declared<'a, P, VectorShape> {
        let shape = VectorShape { len: self.len(), stride: self.stride() };
        Declared { storage: self.storage, span: self.span(), is_slice: shape.stride == 1, shape, pointer: PhantomData }
    }
}

impl<'a, T: Element> MatrixRef<'a, T> {
    #[inline]
    fn declare<P>(self) -> Declared<'a, P, MatrixShape> {
        let is_slice = self.shape.span() == self.rows() * self.cols() && !self.is_conjugated();
        let shape = MatrixShape(self.shape);
        Declared { storage: self.storage, span: self.span(), is_slice, shape, pointer: PhantomData }
    }
}

macro_rules! declarations {
    ($($Owner:ident, $Ref:ident, $Mut:ident, $Shape:ident;)+) => {$(
        impl<'a, T: Element> $Ref<'a, T> {
            /// Declares a read, for a native command or a host task.
            #[inline]
            pub fn read(self) -> Read<'a, T, $Shape> {
                self.declare()
            }
        }

        declarations!(@writable $Shape: $Owner<T>, $Mut<'_, T>);
    )+};
    (@writable $Shape:ident: $($ty:ty),+) => {$(
        impl<T: Element> $ty {
            /// Declares a read, for a native command or a host task.
            #[inline]
            pub fn read(&self) -> Read<'_, T, $Shape> {
                self.view().declare()
            }

            /// Declares a write, for a native command or a host task.
            #[inline]
            pub fn write(&mut self) -> Write<'_, T, $Shape> {
                self.view().declare()
            }
        }
    )+};
}

declarations! {
    Buffer, VectorRef, VectorMut, VectorShape;
    Matrix, MatrixRef, MatrixMut, MatrixShape;
}
