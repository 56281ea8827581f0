//! `f32` and `f64` behind one trait, with the arithmetic that stable `core` lacks.

use core::ops::{Add, Div, Mul, Neg, Sub};

/// Every method is correctly rounded, and products are never fused unasked, so all devices get the same bits.
pub trait Float:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const LEAST_NORMAL: Self;

    fn of(value: f64) -> Self;
    fn of_i32(value: i32) -> Self;
    fn of_u32(value: u32) -> Self;
    fn of_u64(value: u64) -> Self;
    fn wide(self) -> f64;
    /// `self * factor + term`, rounded once.
    fn fma(self, factor: Self, term: Self) -> Self;
    fn root(self) -> Self;
    fn round_down(self) -> Self;
    fn at_least(self, bound: Self) -> Self;
    fn at_most(self, bound: Self) -> Self;
}

macro_rules! floats {
    ($($ty:ident),+) => {$(
        const _: () = {
            #[cfg(target_arch = "nvptx64")]
            use core::$ty::math;
            // Every crate that builds this for the host links `std`, which has these as methods.
            #[cfg(not(target_arch = "nvptx64"))]
            use $ty as math;

            impl Float for $ty {
                const LEAST_NORMAL: Self = Self::MIN_POSITIVE;

                #[inline(always)]
                fn of(value: f64) -> Self {
                    value as Self
                }

                #[inline(always)]
                fn of_i32(value: i32) -> Self {
                    value as Self
                }

                #[inline(always)]
                fn of_u32(value: u32) -> Self {
                    value as Self
                }

                #[inline(always)]
                fn of_u64(value: u64) -> Self {
                    value as Self
                }

                #[inline(always)]
                fn wide(self) -> f64 {
                    self.into()
                }

                #[inline(always)]
                fn fma(self, factor: Self, term: Self) -> Self {
                    math::mul_add(self, factor, term)
                }

                #[inline(always)]
                fn root(self) -> Self {
                    math::sqrt(self)
                }

                #[inline(always)]
                fn round_down(self) -> Self {
                    math::floor(self)
                }

                #[inline(always)]
                fn at_least(self, bound: Self) -> Self {
                    self.max(bound)
                }

                #[inline(always)]
                fn at_most(self, bound: Self) -> Self {
                    self.min(bound)
                }
            }
        };
    )+};
}

floats!(f32, f64);
