//! The four types of BLAS behind one trait.

mod exponent;

use core::ops::{Add, Mul, Neg, Sub};

pub use exponent::Exponent;
use num_complex::Complex;

use super::float::Float;

pub type C32 = Complex<f32>;
pub type C64 = Complex<f64>;

pub trait Number:
    Copy + PartialEq + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    type Part: Exponent + Number<Part = Self::Part>;
    const IS_COMPLEX: bool;
    const ZERO: Self;
    const ONE: Self;

    fn real(self) -> Self::Part;
    fn imaginary(self) -> Self::Part;
    /// A real type ignores `imaginary`.
    fn of_parts(real: Self::Part, imaginary: Self::Part) -> Self;
    /// `self * factor + term`, with fused products.
    fn times_plus(self, factor: Self, term: Self) -> Self;
    /// Division that neither overflows nor underflows early.
    fn over(self, divisor: Self) -> Self;
    fn magnitude(self) -> Self::Part;
    fn square_root(self) -> Self;

    #[inline(always)]
    fn of_real(real: Self::Part) -> Self {
        Self::of_parts(real, Self::Part::ZERO)
    }

    #[inline(always)]
    fn conjugate_if(self, conjugate: bool) -> Self {
        if conjugate { Self::of_parts(self.real(), -self.imaginary()) } else { self }
    }

    #[inline(always)]
    fn scaled(self, factor: Self::Part) -> Self {
        Self::of_parts(self.real() * factor, self.imaginary() * factor)
    }

    /// `|re| + |im|`, which is how BLAS measures size.
    #[inline(always)]
    fn size(self) -> Self::Part {
        if Self::IS_COMPLEX { self.real().magnitude() + self.imaginary().magnitude() } else { self.magnitude() }
    }

    #[inline(always)]
    #[allow(clippy::eq_op, reason = "only NaN differs from itself")]
    fn has_nan(self) -> bool {
        self != self
    }
}

macro_rules! numbers {
    ($($real:ident),+) => {$(
        impl Number for $real {
            type Part = Self;
            const IS_COMPLEX: bool = false;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn real(self) -> Self {
                self
            }

            #[inline(always)]
            fn imaginary(self) -> Self {
                0.0
            }

            #[inline(always)]
            fn of_parts(real: Self, _: Self) -> Self {
                real
            }

            #[inline(always)]
            fn times_plus(self, factor: Self, term: Self) -> Self {
                self.fma(factor, term)
            }

            #[inline(always)]
            fn over(self, divisor: Self) -> Self {
                self / divisor
            }

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn square_root(self) -> Self {
                self.root()
            }
        }

        impl Number for Complex<$real> {
            type Part = $real;
            const IS_COMPLEX: bool = true;
            const ZERO: Self = Self::new(0.0, 0.0);
            const ONE: Self = Self::new(1.0, 0.0);

            #[inline(always)]
            fn real(self) -> $real {
                self.re
            }

            #[inline(always)]
            fn imaginary(self) -> $real {
                self.im
            }

            #[inline(always)]
            fn of_parts(real: $real, imaginary: $real) -> Self {
                Self::new(real, imaginary)
            }

            #[inline(always)]
            fn times_plus(self, factor: Self, term: Self) -> Self {
                let re = self.re.fma(factor.re, (-self.im).fma(factor.im, term.re));
                Self::new(re, self.re.fma(factor.im, self.im.fma(factor.re, term.im)))
            }

            #[inline(always)]
            fn over(self, divisor: Self) -> Self {
                // Smith's method: dividing through by the larger part keeps every product in range.
                let turn = |z: Self| Self::new(z.im, -z.re);
                let (a, b) = if divisor.re.abs() >= divisor.im.abs() { (self, divisor) } else { (turn(self), turn(divisor)) };
                let ratio = if b.im == 0.0 { 0.0 } else { b.im / b.re };
                let scale = b.im.fma(ratio, b.re);
                Self::new(a.im.fma(ratio, a.re) / scale, (-a.re).fma(ratio, a.im) / scale)
            }

            #[inline(always)]
            fn magnitude(self) -> $real {
                let (re, im) = (self.re.abs(), self.im.abs());
                let (large, small) = if re >= im { (re, im) } else { (im, re) };
                let ratio = if large == small { 1.0 } else { small / large };
                large * ratio.fma(ratio, 1.0).root()
            }

            #[inline(always)]
            fn square_root(self) -> Self {
                // The larger part of the root has no cancellation, and the other follows from it.
                let large = (0.5 * self.re.abs() + self.scaled(0.5).magnitude()).root();
                let small = if large == 0.0 { 0.0 } else { self.im.abs() / (2.0 * large) };
                let (re, im) = if self.re >= 0.0 { (large, small) } else { (small, large) };
                Self::new(re, im.copysign(self.im))
            }
        }
    )+};
}

numbers!(f32, f64);

/// A coefficient: what `at` points to, or if that is null, `value`.
///
/// # Safety
///
/// `at` is null or valid.
#[inline(always)]
pub unsafe fn coefficient<T: Copy>(at: *const T, value: T) -> T {
    // SAFETY: the caller's promise.
    if at.is_null() { value } else { unsafe { *at } }
}
