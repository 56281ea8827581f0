//! Element types, and their erased form.

use std::fmt::Debug;
use std::ops::Neg;

use half::{bf16, f16};
use num_complex::Complex;

/// Anything that a [`Buffer`](crate::Buffer) can hold: plain data for which every bit pattern is valid.
///
/// Derive [`bytemuck::Pod`] to store a struct of your own.
pub trait Element: bytemuck::Pod + Send + Sync {}

impl<T: bytemuck::Pod + Send + Sync> Element for T {}

mod sealed {
    pub trait Sealed {}
}

/// A built-in number type: the integers, `f16`, `bf16`, `f32`, `f64` and the complex types.
pub trait Numeric: Element + Debug + PartialEq + sealed::Sealed {
    /// This type as a value.
    const DTYPE: DType;
}

macro_rules! numeric_types {
    ($($variant:ident: $ty:ty),+) => {
        /// A [`Numeric`] type, named at run time.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($ty), "`")] $variant,)+
        }

        impl DType {
            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$ty>(),)+
                }
            }

            /// The type's name in Rust.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($ty),)+
                }
            }
        }

        $(
            impl sealed::Sealed for $ty {}
            impl Numeric for $ty {
                const DTYPE: DType = DType::$variant;
            }
        )+
    };
}

numeric_types!(
    I8: i8, U8: u8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64,
    F16: f16, Bf16: bf16, F32: f32, F64: f64, C32: Complex<f32>, C64: Complex<f64>
);

impl DType {
    /// Whether this is one of the two complex types.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// The type of a complex number's parts. Any other type is its own.
    pub const fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            other => other,
        }
    }
}

/// The four types of BLAS and LAPACK: `f32`, `f64`, `Complex<f32>` and `Complex<f64>`.
pub trait Scalar: Numeric + num_traits::NumAssign + Neg<Output = Self> + Default {
    /// The type of this one's magnitude.
    type Real: Real;

    /// The same value in the widest type. This is exact.
    fn to_c64(self) -> Complex<f64>;

    /// The nearest value of this type. A real type ignores the imaginary part.
    fn from_c64(value: Complex<f64>) -> Self;
}

/// `f32` or `f64`.
pub trait Real: Scalar<Real = Self> + num_traits::Float {
    /// `Complex<Self>`, known to be a [`Scalar`].
    type Complex: Scalar<Real = Self>;
}

macro_rules! scalar_types {
    ($($real:ty),+) => {$(
        impl Real for $real {
            type Complex = Complex<$real>;
        }

        impl Scalar for $real {
            type Real = $real;

            #[inline]
            fn to_c64(self) -> Complex<f64> {
                Complex::new(self.into(), 0.0)
            }

            #[inline]
            fn from_c64(value: Complex<f64>) -> Self {
                value.re as $real
            }
        }

        impl Scalar for Complex<$real> {
            type Real = $real;

            #[inline]
            fn to_c64(self) -> Complex<f64> {
                Complex::new(self.re.into(), self.im.into())
            }

            #[inline]
            fn from_c64(value: Complex<f64>) -> Self {
                Complex::new(value.re as $real, value.im as $real)
            }
        }
    )+};
}

scalar_types!(f32, f64);

/// Evaluates `$body` with `$T` standing for the [`Scalar`] type that `$dtype` names. Other types give `$other`.
macro_rules! with_scalar {
    ($dtype:expr, $T:ident => $body:expr, _ => $other:expr) => {
        match $dtype {
            $crate::scalar::DType::F32 => {
                type $T = f32;
                $body
            }
            $crate::scalar::DType::F64 => {
                type $T = f64;
                $body
            }
            $crate::scalar::DType::C32 => {
                type $T = num_complex::Complex<f32>;
                $body
            }
            $crate::scalar::DType::C64 => {
                type $T = num_complex::Complex<f64>;
                $body
            }
            _ => $other,
        }
    };
}

pub(crate) use with_scalar;
