//! Vectors and matrices: extents and strides over a [`Buffer`](crate::Buffer).
//!
//! A view lies inside its buffer and never overlaps itself. Each way of deriving one from another keeps that true,
//! and is written once, for the shared view; [`derived_views`] gives it to the owner and the mutable view.

mod batch;
mod coefficient;
mod elements;
mod mapped;
mod matrix;
mod transfer;
mod vector;

use std::ops::{Bound, Range, RangeBounds};

pub use batch::{AsBatch, AsBatchMut, Batch, BatchMut, BatchRef};
pub use coefficient::Coefficient;
pub use elements::{AsElements, AsElementsMut, Elements, ElementsMut};
pub use mapped::{MappedMatrix, MappedMatrixMut, MatrixGuard};
pub use matrix::{AsColumnsMut, AsMatrix, AsMatrixMut, Matrix, MatrixMut, MatrixRef};
pub use transfer::{copy, fill};
pub use vector::{AsVector, AsVectorMut, VectorMut, VectorRef};

use crate::error::{Result, error};
use crate::runtime::Storage;

/// Resolves `range` against a length. `what` names the things counted.
fn resolve(range: impl RangeBounds<usize>, len: usize, what: &str) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start <= end && end <= len as u128 {
        Ok(start as usize..end as usize)
    } else if end == start + 1 {
        Err(error!(InvalidArgument, "index {start} (counting from 0) is not among {len} {what}"))
    } else {
        Err(error!(InvalidArgument, "the range {start}..{end} does not fit in {len} {what}"))
    }
}

/// Turns shared views into mutable ones. Whoever calls this holds the only borrow of their elements.
trait Upgrade {
    type Mut;

    fn upgrade(self) -> Self::Mut;
}

impl<V: Upgrade> Upgrade for Result<V> {
    type Mut = Result<V::Mut>;

    fn upgrade(self) -> Self::Mut {
        self.map(V::upgrade)
    }
}

impl<V: Upgrade + Stored> Upgrade for (V, V) {
    type Mut = (V::Mut, V::Mut);

    fn upgrade(self) -> Self::Mut {
        self.0.storage().allocation.mark_aliased();
        (self.0.upgrade(), self.1.upgrade())
    }
}

/// A view that can be split.
trait Stored {
    fn storage(&self) -> &Storage;
}

impl<T> Stored for VectorRef<'_, T> {
    fn storage(&self) -> &Storage {
        self.storage
    }
}

impl<T> Stored for MatrixRef<'_, T> {
    fn storage(&self) -> &Storage {
        self.storage
    }
}

impl<T> Stored for BatchRef<'_, T> {
    fn storage(&self) -> &Storage {
        self.first.storage
    }
}

/// Gives an owner and a mutable view the listed methods of the shared view, each with a `_mut` twin.
macro_rules! derived_views {
    ($Owner:ident, $Ref:ident, $Mut:ident;
     $(fn $name:ident / $name_mut:ident($($argument:ident: $ty:ty),*) -> $shared:ty, $mutable:ty;)+) => {
        impl<T: $crate::scalar::Element> $Owner<T> {$(
            #[doc = concat!("See [`", stringify!($Ref), "::", stringify!($name), "`].")]
            #[inline]
            pub fn $name<'v>(&'v self, $($argument: $ty),*) -> $shared {
                self.view().$name($($argument),*)
            }

            #[doc = concat!("As [`", stringify!($Ref), "::", stringify!($name), "`], for writing.")]
            #[inline]
            pub fn $name_mut<'v>(&'v mut self, $($argument: $ty),*) -> $mutable {
                self.view_mut().$name_mut($($argument),*)
            }
        )+}

        impl<T: $crate::scalar::Element> $Mut<'_, T> {$(
            #[doc = concat!("See [`", stringify!($Ref), "::", stringify!($name), "`].")]
            #[inline]
            pub fn $name<'v>(&'v self, $($argument: $ty),*) -> $shared {
                self.view().$name($($argument),*)
            }
        )+}

        impl<'v, T: $crate::scalar::Element> $Mut<'v, T> {$(
            #[doc = concat!("As [`", stringify!($Ref), "::", stringify!($name), "`], for writing. ")]
            #[doc = "It consumes this view; call [`view_mut`](Self::view_mut) first to keep it."]
            #[inline]
            pub fn $name_mut(self, $($argument: $ty),*) -> $mutable {
                $crate::view::Upgrade::upgrade(self.0.$name($($argument),*))
            }
        )+}
    };
}

/// Declares the mutable view of a family, and the two traits by which functions accept its members.
macro_rules! view_family {
    ($noun:literal: $Owner:ident, $Ref:ident, $Mut:ident, $As:ident::$as_ref:ident, $AsMut:ident::$as_mut:ident) => {
        #[doc = concat!("A [`", stringify!($Ref), "`] that may be written.")]
        pub struct $Mut<'a, T>($Ref<'a, T>, std::marker::PhantomData<&'a mut T>);

        impl<T> Clone for $Ref<'_, T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $Ref<'_, T> {}

        impl<'a, T> $crate::view::Upgrade for $Ref<'a, T> {
            type Mut = $Mut<'a, T>;

            #[inline]
            fn upgrade(self) -> Self::Mut {
                $Mut(self, std::marker::PhantomData)
            }
        }

        impl<T: $crate::scalar::Element> $Owner<T> {
            /// All of it, as a mutable view.
            #[inline]
            pub fn view_mut(&mut self) -> $Mut<'_, T> {
                $crate::view::Upgrade::upgrade(self.view())
            }
        }

        impl<'a, T: $crate::scalar::Element> $Mut<'a, T> {
            /// The same elements, for reading.
            #[inline]
            pub fn view(&self) -> $Ref<'_, T> {
                self.0
            }

            /// The same elements for a shorter time, after which this view is usable again.
            #[inline]
            pub fn view_mut(&mut self) -> $Mut<'_, T> {
                $crate::view::Upgrade::upgrade(self.0)
            }

            /// Gives up writing, and keeps the whole lifetime.
            #[inline]
            pub fn into_view(self) -> $Ref<'a, T> {
                self.0
            }

            /// The device that the elements are on.
            pub fn device(&self) -> &'a $crate::runtime::Device {
                self.0.device()
            }
        }

        impl<T: $crate::scalar::Element> std::fmt::Debug for $Mut<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple(stringify!($Mut)).field(&self.0).finish()
            }
        }

        #[doc = concat!("A ", $noun, " to read: a [`", stringify!($Owner), "`], a view, or a reference to either.")]
        pub trait $As<T> {
            /// The elements, as a view.
            fn $as_ref(&self) -> $Ref<'_, T>;
        }

        #[doc = concat!("A ", $noun, " to write: a [`", stringify!($Owner), "`] or a [`", stringify!($Mut), "`].")]
        pub trait $AsMut<T>: $As<T> {
            /// The elements, as a mutable view.
            fn $as_mut(&mut self) -> $Mut<'_, T>;
        }

        $crate::view::accepted_as!($As::$as_ref -> $Ref, $AsMut::$as_mut -> $Mut: $Owner, $Ref, $Mut);
        $crate::view::accepted_by_reference!($As::$as_ref -> $Ref, $AsMut::$as_mut -> $Mut);
    };
}

/// Implements a pair of traits for a family, whose views convert into the traits' views.
macro_rules! accepted_as {
    ($As:ident::$as_ref:ident -> $To:ident, $AsMut:ident::$as_mut:ident -> $ToMut:ident:
     $Owner:ident, $Ref:ident, $Mut:ident) => {
        $crate::view::accepted_as!(@read $As::$as_ref -> $To: $Owner<T> => $Owner::view);
        $crate::view::accepted_as!(@read $As::$as_ref -> $To: $Mut<'_, T> => $Mut::view);
        $crate::view::accepted_as!(@read $As::$as_ref -> $To: $Ref<'_, T> => Clone::clone);
        $crate::view::accepted_as!(@write $AsMut::$as_mut -> $ToMut, $As::$as_ref: $Owner<T>);
        $crate::view::accepted_as!(@write $AsMut::$as_mut -> $ToMut, $As::$as_ref: $Mut<'_, T>);
    };
    (@read $As:ident::$as_ref:ident -> $To:ident: $ty:ty => $view:path) => {
        impl<T: $crate::scalar::Element> $As<T> for $ty {
            #[inline]
            fn $as_ref(&self) -> $To<'_, T> {
                $view(self).into()
            }
        }
    };
    (@write $AsMut:ident::$as_mut:ident -> $ToMut:ident, $As:ident::$as_ref:ident: $ty:ty) => {
        impl<T: $crate::scalar::Element> $AsMut<T> for $ty {
            #[inline]
            fn $as_mut(&mut self) -> $ToMut<'_, T> {
                $crate::view::Upgrade::upgrade($As::$as_ref(&*self))
            }
        }
    };
}

/// Implements a pair of traits for references to their implementors.
macro_rules! accepted_by_reference {
    ($As:ident::$as_ref:ident -> $To:ident, $AsMut:ident::$as_mut:ident -> $ToMut:ident) => {
        $crate::view::accepted_by_reference!(@read $As::$as_ref -> $To: &V, &mut V);

        impl<T, V: $AsMut<T> + ?Sized> $AsMut<T> for &mut V {
            #[inline]
            fn $as_mut(&mut self) -> $ToMut<'_, T> {
                (**self).$as_mut()
            }
        }
    };
    (@read $As:ident::$as_ref:ident -> $To:ident: $($ty:ty),+) => {$(
        impl<T, V: $As<T> + ?Sized> $As<T> for $ty {
            #[inline]
            fn $as_ref(&self) -> $To<'_, T> {
                (**self).$as_ref()
            }
        }
    )+};
}

use {accepted_as, accepted_by_reference, derived_views, view_family};
