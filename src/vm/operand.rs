//! What an element-by-element function accepts as an input.

use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::vm::{Array, Source};
use crate::runtime::Buffer;
use crate::scalar::Scalar;
use crate::view::*;

/// Stands for the output, as an input.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

mod sealed {
    pub enum Where<'a, T> {
        Host(T),
        Device(crate::view::Elements<'a, T>),
        Output,
    }

    pub trait Locate<T> {
        fn locate(&self) -> Where<'_, T>;
    }
}

use sealed::{Locate, Where};

/// An input: a vector, a matrix or a batch, a plain number, or [`InPlace`].
pub trait Operand<T>: Locate<T> {}

impl<T, O: Locate<T>> Operand<T> for O {}

impl<T: Scalar> Locate<T> for T {
    fn locate(&self) -> Where<'_, T> {
        Where::Host(*self)
    }
}

impl<T: Scalar> Locate<T> for InPlace {
    fn locate(&self) -> Where<'_, T> {
        Where::Output
    }
}

macro_rules! views {
    ($($Owner:ident $Ref:ident $Mut:ident),+) => {
        views!(@each Elements<'_, T>, $(&$Owner<T>, $Ref<'_, T>, &$Ref<'_, T>, &$Mut<'_, T>),+);
    };
    (@each $($ty:ty),+) => {$(
        impl<T: Scalar> Locate<T> for $ty {
            fn locate(&self) -> Where<'_, T> {
                Where::Device(self.as_elements())
            }
        }
    )+};
}

views!(Buffer VectorRef VectorMut, Matrix MatrixRef MatrixMut, Batch BatchRef BatchMut);

/// Makes `operand` the input `name` of a call that has this output and these extents.
#[inline]
pub(super) fn bind<'a, T: Scalar>(
    call: &mut Call<'a>,
    name: &str,
    operand: &'a impl Operand<T>,
    (out, extents): (Array, [usize; 3]),
) -> Result<Source> {
    match operand.locate() {
        Where::Host(value) => Ok(Source::Value(value.to_c64())),
        Where::Device(elements) => elements.bind_repeated(call, name, extents).map(Source::Array),
        Where::Output => {
            let (wanted, found) = (T::DTYPE.name(), out.dtype.name());
            ensure!(
                T::DTYPE == out.dtype,
                "{name} cannot be in place, because it is {wanted} and the output is {found}"
            );
            Ok(out.into())
        }
    }
}
