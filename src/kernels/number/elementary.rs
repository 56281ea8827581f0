//! Elementary functions without branches, for the arguments that nearly all data has.
//!
//! Each gives its value and whether that is valid; the caller sends other arguments to the general function. The
//! polynomials are Taylor series on a reduced range, cut where the next term is below half a unit in the last place.

use core::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

use super::super::float::Float;

/// Access to a float's exponent.
pub trait Exponent: Float {
    const IS_SINGLE: bool;
    /// Adding this rounds to a whole number, and leaves that number in the low bits.
    const ROUNDER: f64;

    fn low_bits(self) -> i32;
    fn two_to(exponent: i32) -> Self;
    /// `(m, e)` with `self = m 2^e` and `m` in [√½, √2), for a positive normal number.
    fn split(self) -> (Self, i32);
}

macro_rules! exponents {
    ($($float:ident: $signed:ident),+) => {$(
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
        }
    )+};
}

exponents!(f32: i32, f64: i64);

/// Picks the first of two numbers for `f32`, and the second for `f64`.
#[inline(always)]
fn by_width<F: Exponent, V>(single: V, double: V) -> V {
    if F::IS_SINGLE { single } else { double }
}

#[inline(always)]
fn within<F: Exponent>(x: F, single: f64, double: f64) -> bool {
    let bound = F::of(by_width::<F, _>(single, double));
    (x < bound) & (x > -bound)
}

/// The sum of `coefficient(n) x^n` for `n` below `terms`.
#[inline(always)]
fn series<F: Float>(x: F, terms: usize, coefficient: impl Fn(usize) -> f64) -> F {
    let mut sum = F::of(coefficient(terms - 1));
    for n in (0..terms - 1).rev() {
        sum = sum.fma(x, F::of(coefficient(n)));
    }
    sum
}

const INVERSE_FACTORIALS: [f64; 18] = {
    let (mut table, mut n, mut factorial) = ([1.0; 18], 1, 1.0);
    while n < table.len() {
        factorial *= n as f64;
        (table[n], n) = (1.0 / factorial, n + 1);
    }
    table
};

/// A constant, given as three `f64`s that add up to it, as three of `F`.
#[inline(always)]
fn parts<F: Exponent>([high, middle, low]: [f64; 3]) -> [F; 3] {
    let first = F::of(high);
    let second = F::of(high - first.wide() + middle);
    [first, second, F::of(high - first.wide() - second.wide() + middle + low)]
}

const LN_2_PARTS: [f64; 3] = [LN_2, 2.3190468138462996e-17, 0.0];
const HALF_PI_PARTS: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];

/// `(k, r)` with `x = k period + r` and `r` as small as can be, using the first `TERMS` parts of the period.
#[inline(always)]
fn reduce<F: Exponent, const TERMS: usize>(x: F, inverse: f64, period: [f64; 3]) -> (i32, F) {
    let rounded = x.fma(F::of(inverse), F::of(F::ROUNDER));
    let (whole, period, mut rest) = (rounded - F::of(F::ROUNDER), parts::<F>(period), x);
    for part in period.into_iter().take(TERMS) {
        rest = whole.fma(-part, rest);
    }
    (rounded.low_bits(), rest)
}

/// `(s, p)` with `exp(x) = s (1 + p)`.
#[inline(always)]
fn exp_parts<F: Exponent>(x: F) -> (F, F) {
    let (k, r) = reduce::<F, 2>(x, LOG2_E, LN_2_PARTS);
    (F::two_to(k), (r * r).fma(series(r, by_width::<F, _>(6, 12), |n| INVERSE_FACTORIALS[n + 2]), r))
}

#[inline(always)]
pub fn exp<F: Exponent>(x: F) -> (F, bool) {
    let (scale, p) = exp_parts(x);
    (scale.fma(p, scale), within(x, 87.0, 708.0))
}

#[inline(always)]
pub fn tanh<F: Exponent>(x: F) -> (F, bool) {
    let (zero, one, two) = (F::of(0.0), F::of(1.0), F::of(2.0));
    // Past 20 the answer rounds to one.
    let (scale, p) = exp_parts(two * x.at_least(-x).at_most(F::of(20.0)));
    let growth = scale.fma(p, scale - one);
    let size = growth / (growth + two);
    (if x < zero { -size } else { size }, (x < zero) | (x > zero))
}

#[inline(always)]
pub fn ln<F: Exponent>(x: F) -> (F, bool) {
    let ((mantissa, exponent), [high, low, _]) = (x.split(), parts::<F>(LN_2_PARTS));
    // ln(1 + f) = 2 atanh(s), and 2 s = f - s f.
    let (f, exponent) = (mantissa - F::of(1.0), F::of_i32(exponent));
    let s = f / (f + F::of(2.0));
    let tail = s * s * series(s * s, by_width::<F, _>(4, 10), |n| 2.0 / (2 * n + 3) as f64);
    let value = exponent.fma(high, exponent.fma(low, s.fma(tail - f, f)));
    (value, (x > F::of(by_width::<F, _>(1e-37, 1e-307))) & within(x, 1e38, 1e308))
}

/// The sine of `x` plus `quarters` quarter turns.
#[inline(always)]
pub fn sin<F: Exponent>(x: F, quarters: i32) -> (F, bool) {
    let (k, r) = reduce::<F, 3>(x, FRAC_2_PI, HALF_PI_PARTS);
    let (quadrant, square) = (k.wrapping_add(quarters), -(r * r));
    let sine = (r * square).fma(series(square, by_width::<F, _>(4, 8), |n| INVERSE_FACTORIALS[2 * n + 3]), r);
    let cosine = series(square, by_width::<F, _>(6, 9), |n| INVERSE_FACTORIALS[2 * n]);
    let size = if quadrant & 1 == 0 { sine } else { cosine };
    // The sign of a zero argument would be lost.
    (if quadrant & 2 == 0 { size } else { -size }, within(x, 1e4, 1e8) & ((quarters != 0) | (x != F::of(0.0))))
}

/// Only for `f32`, since `f64` has the digits to spare for it.
#[inline(always)]
pub fn pow<F: Exponent>(base: F, exponent: F) -> (F, bool) {
    if !F::IS_SINGLE {
        return (base, false);
    }
    let (logarithm, is_positive) = ln(base.wide());
    let (value, fits) = exp(logarithm * exponent.wide());
    (F::of(value), is_positive & fits)
}
