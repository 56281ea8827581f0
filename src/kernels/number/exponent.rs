//! Access to a float's sign and exponent.

use super::super::float::Float;

pub trait Exponent: Float {
    const IS_SINGLE: bool;
    /// Adding this rounds to a whole number, and leaves that number in the low bits.
    const ROUNDER: f64;

    fn low_bits(self) -> i32;
    fn two_to(exponent: i32) -> Self;
    /// `(m, e)` with `self = m 2^e` and `m` in [√½, √2), for a positive normal number.
    fn split(self) -> (Self, i32);
    fn with_sign_of(self, other: Self) -> Self;
    /// Division by a number far from both ends of the range, which spares a GPU the branch that `/` has for those.
    fn quotient(self, divisor: Self) -> Self;
}

macro_rules! exponents {
    ($($float:ident: $signed:ident, $register:ident, $refinements:literal;)+) => {$(
        impl Exponent for $float {
            const IS_SINGLE: bool = size_of::<Self>() == 4;
            const ROUNDER: f64 = (3u64 << (Self::MANTISSA_DIGITS - 2)) as f64;

            #[inline(always)]
            fn low_bits(self) -> i32 {
                (self.to_bits() as i32).wrapping_sub((Self::ROUNDER as Self).to_bits() as i32)
            }

            #[inline(always)]
            fn two_to(exponent: i32) -> Self {
                Self::from_bits(($signed::from(exponent.wrapping_add(Self::MAX_EXP - 1)) << (Self::MANTISSA_DIGITS - 1)) as _)
            }

            #[inline(always)]
            fn split(self) -> (Self, i32) {
                let (bits, shift) = (self.to_bits() as $signed, Self::MANTISSA_DIGITS - 1);
                let exponent = bits.wrapping_sub(core::$float::consts::FRAC_1_SQRT_2.to_bits() as $signed) >> shift;
                (Self::from_bits(bits.wrapping_sub(exponent << shift) as _), exponent as i32)
            }

            #[inline(always)]
            fn with_sign_of(self, other: Self) -> Self {
                self.copysign(other)
            }

            #[cfg(not(target_arch = "nvptx64"))]
            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                self / divisor
            }

            #[cfg(target_arch = "nvptx64")]
            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                let mut inverse: Self;
                // SAFETY: the instruction touches only its two registers.
                unsafe {
                    core::arch::asm!(
                        concat!("rcp.approx.ftz.", stringify!($float), " {}, {};"),
                        out($register) inverse, in($register) divisor, options(pure, nomem),
                    )
                };
                // Newton's steps on the inverse, and then one on the quotient.
                for _ in 0..$refinements {
                    inverse = inverse.fma((-divisor).fma(inverse, 1.0), inverse);
                }
                let estimate = self * inverse;
                (-divisor).fma(estimate, self).fma(inverse, estimate)
            }
        }
    )+};
}

exponents! {
    f32: i32, reg32, 1;
    f64: i64, reg64, 2;
}
