//! Exports one body under its Fortran name and its CBLAS name, for each type.

use syclone::{Complex, Diag, Side, Uplo};

pub type C = Complex<f32>;
pub type Z = Complex<f64>;

/// What a routine does to its matrix first.
#[derive(Clone, Copy, PartialEq)]
pub enum Trans {
    Plain,
    Transposed,
    Adjoint,
}

impl Trans {
    /// The stored shape of a matrix that has `[rows, cols]` once this is applied.
    pub fn stored(self, [rows, cols]: [i32; 2]) -> [i32; 2] {
        if self == Self::Plain { [rows, cols] } else { [cols, rows] }
    }

    pub fn uplo(self, uplo: Uplo) -> Uplo {
        if self == Self::Plain { uplo } else { uplo.flipped() }
    }
}

/// Applies a [`Trans`] to a matrix of any storage.
macro_rules! apply {
    ($trans:expr, $a:expr) => {
        match ($trans, $a) {
            (Trans::Plain, a) => a,
            (Trans::Transposed, a) => a.t(),
            (Trans::Adjoint, a) => a.adjoint(),
        }
    };
}

/// An argument, which Fortran always passes by reference.
pub trait Argument: Sized {
    type C;

    /// # Safety
    ///
    /// `at` is what a Fortran caller passed for such an argument.
    unsafe fn from_fortran(at: *mut u8) -> Self;

    /// # Safety
    ///
    /// `value` is what a CBLAS caller passed for such an argument.
    unsafe fn from_c(value: Self::C) -> Self;
}

macro_rules! arguments {
    ($([$($generic:ident)?] $ty:ty, $C:ty: |$at:ident| $fortran:expr, |$value:ident| $c:expr;)+) => {$(
        #[allow(unused_unsafe, reason = "only some kinds are behind a pointer")]
        impl<$($generic: Copy)?> Argument for $ty {
            type C = $C;

            unsafe fn from_fortran($at: *mut u8) -> Self {
                // SAFETY: the caller's promise.
                unsafe { $fortran }
            }

            unsafe fn from_c($value: $C) -> Self {
                // SAFETY: the caller's promise.
                unsafe { $c }
            }
        }
    )+};
    ($($ty:ty: $letters:literal from $first:literal $variants:expr;)+) => {
        arguments! {$(
            [] $ty, u32: |at| $variants[$letters.find((*at).to_ascii_uppercase() as char).expect("a valid letter")],
            |code| $variants[(code - $first) as usize];
        )+}
    };
}

arguments! {
    [] i32, i32: |at| *at.cast(), |value| value;
    [] f32, f32: |at| *at.cast(), |value| value;
    [] f64, f64: |at| *at.cast(), |value| value;
    [R] Complex<R>, *const Self: |at| *at.cast(), |at| *at;
    [T] *mut T, *mut T: |at| at.cast(), |at| at;
}

arguments! {
    Trans: "NTC" from 111 [Trans::Plain, Trans::Transposed, Trans::Adjoint];
    Uplo: "UL" from 121 [Uplo::Upper, Uplo::Lower];
    Diag: "NU" from 131 [Diag::NonUnit, Diag::Unit];
    Side: "LR" from 141 [Side::Left, Side::Right];
}

/// Each row is `[name: type, ...] (arguments) -> Result |stage| body`. The body sees `T`, and `R` for its real type.
///
/// The rows of levels 2 and 3 start with `layout`, which CBLAS passes first.
macro_rules! routines {
    ($($($layout:ident)? [$($name:ident: $ty:ty),+] $arguments:tt $(-> $Out:ty)? => |$stage:ident| $body:expr;)+) => {$(
        routines!(@row [$($layout)?] [$($name: $ty),+] $arguments ($($Out)?) $stage $body);
    )+};
    (@row $layout:tt [$($name:ident: $ty:ty),+] $arguments:tt $out:tt $stage:ident $body:expr) => {$(
        routines!(@one $layout $name $ty, $arguments $out $stage $body);
    )+};
    (@one [$($layout:ident)?] $name:ident $ty:ty, ($($($argument:ident)+: $Kind:ty),+) ($($Out:ty)?) $stage:ident $body:expr) => {
        #[allow(dead_code, clippy::too_many_arguments, reason = "not every body needs R; the arguments are BLAS's")]
        const _: () = {
            use $crate::abi::Argument;
            type T = $ty;
            type R = <T as syclone::Scalar>::Real;

            unsafe fn run(row_major: bool, is_c: bool, $($($argument: $Kind),+),+) $(-> $Out)? {
                // SAFETY: the caller passed arrays of the sizes that the routine's contract asks for.
                $crate::stage::Stage::run(stringify!($name), row_major, is_c, |$stage| unsafe { $body })
            }

            #[unsafe(export_name = concat!(stringify!($name), "_"))]
            unsafe extern "C" fn fortran($($($argument: *mut u8),+),+) $(-> $Out)? {
                // SAFETY: the caller keeps the routine's contract.
                unsafe { run(false, false, $($(Argument::from_fortran($argument)),+),+) }
            }

            #[unsafe(export_name = concat!("cblas_", stringify!($name)))]
            unsafe extern "C" fn cblas($($layout: i32,)? $($($argument: <$Kind as Argument>::C),+),+) $(-> $Out)? {
                // SAFETY: the caller keeps the routine's contract.
                unsafe { run(false $(|| $layout == 101)?, true, $($(Argument::from_c($argument)),+),+) }
            }
        };
    };
}

pub(crate) use {apply, routines};
