//! Functions of a real number.
//!
//! The polynomials are Taylor series on a reduced range, cut where the next term is below half a unit in the last place.

use core::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use super::super::float::Float;
use super::super::number::{Exponent, Number};

pub trait Real: Exponent + Number<Part = Self> {}

impl<F: Exponent + Number<Part = F>> Real for F {}

/// Picks the first of two numbers for `f32`, and the second for `f64`.
#[inline(always)]
pub fn by_width<F: Real, V>(single: V, double: V) -> V {
    if F::IS_SINGLE { single } else { double }
}

#[inline(always)]
pub fn within<F: Real>(x: F, single: f64, double: f64) -> bool {
    x.magnitude() < F::of(by_width::<F, _>(single, double))
}

/// `x`, but no larger in size than `bound`. NaN stays.
#[inline(always)]
pub fn limited<F: Real>(x: F, bound: f64) -> F {
    if x.magnitude() > F::of(bound) { F::of(bound).with_sign_of(x) } else { x }
}

/// The sum of `coefficient(n) x^n` for `n` below `terms`.
#[inline(always)]
pub fn series<F: Float>(x: F, terms: usize, coefficient: impl Fn(usize) -> f64) -> F {
    let mut sum = F::of(coefficient(terms - 1));
    for n in (0..terms - 1).rev() {
        sum = sum.fma(x, F::of(coefficient(n)));
    }
    sum
}

pub const INVERSE_FACTORIALS: [f64; 18] = {
    let (mut table, mut n, mut factorial) = ([1.0; 18], 1, 1.0);
    while n < table.len() {
        factorial *= n as f64;
        (table[n], n) = (1.0 / factorial, n + 1);
    }
    table
};

/// A constant, given as three `f64`s that add up to it, as three of `F`.
#[inline(always)]
fn parts<F: Real>([high, middle, low]: [f64; 3]) -> [F; 3] {
    let first = F::of(high);
    let second = F::of(high - first.wide() + middle);
    [first, second, F::of(high - first.wide() - second.wide() + middle + low)]
}

pub const LN_2_PARTS: [f64; 3] = [LN_2, 2.3190468138462996e-17, 0.0];

/// `(k, r)` with `x = k period + r` and `r` as small as can be, using the first `TERMS` parts of the period.
#[inline(always)]
pub fn reduce<F: Real, const TERMS: usize>(x: F, inverse: f64, period: [f64; 3]) -> (i32, F) {
    let rounded = x.fma(F::of(inverse), F::of(F::ROUNDER));
    let (whole, period, mut rest) = (rounded - F::of(F::ROUNDER), parts::<F>(period), x);
    for part in period.into_iter().take(TERMS) {
        rest = whole.fma(-part, rest);
    }
    (rounded.low_bits(), rest)
}

/// `exp(r) - 1`, for `r` within half of ln 2.
#[inline(always)]
fn reduced_growth<F: Real>(r: F) -> F {
    (r * r).fma(series(r, by_width::<F, _>(6, 12), |n| INVERSE_FACTORIALS[n + 2]), r)
}

/// `2^k exp(r)`. It scales in two steps, because `2^k` may itself overflow or underflow.
#[inline(always)]
pub fn reduced_exp<F: Real>(k: i32, r: F) -> F {
    let scale = F::two_to(k >> 1);
    scale.fma(reduced_growth(r), scale) * F::two_to(k - (k >> 1))
}

#[inline(always)]
pub fn exp<F: Real>(x: F) -> F {
    let (k, r) = reduce::<F, 2>(limited(x, by_width::<F, _>(110.0, 760.0)), LOG2_E, LN_2_PARTS);
    reduced_exp(k, r)
}

/// `exp(x) - 1`, where that does not overflow.
#[inline(always)]
fn growth<F: Real>(x: F) -> F {
    let (k, r) = reduce::<F, 2>(x, LOG2_E, LN_2_PARTS);
    F::two_to(k).fma(reduced_growth(r), F::two_to(k) - F::ONE)
}

/// Past this `exp(-x)` is lost beside `exp(x)`.
pub const ONE_SIDED: f64 = 20.0;

#[inline(always)]
pub fn tanh<F: Real>(x: F) -> F {
    let growth = growth(F::of(2.0) * limited(x.magnitude(), ONE_SIDED));
    growth.quotient(growth + F::of(2.0)).with_sign_of(x)
}

/// The hyperbolic sine and cosine, and whether they are valid. With `ANY` they always are.
#[inline(always)]
pub fn sinh_cosh<F: Real, const ANY: bool>(x: F) -> (F, F, bool) {
    let (half, is_near) = (F::of(0.5), within(x, 80.0, 700.0));
    if ANY && !is_near {
        let root = exp(half * x.magnitude());
        return ((half * root * root).with_sign_of(x), half * root * root, true);
    }
    let growth = growth(x.magnitude());
    let inverse = F::ONE.quotient(growth + F::ONE);
    ((half * growth.fma(inverse, growth)).with_sign_of(x), half * (growth + F::ONE + inverse), is_near)
}

/// As [`Exponent::split`], also for a subnormal number.
#[inline(always)]
pub fn split<F: Real>(x: F) -> (F, i32) {
    let is_tiny = x < F::LEAST_NORMAL;
    let (mantissa, exponent) = if is_tiny { x * F::two_to(64) } else { x }.split();
    (mantissa, if is_tiny { exponent - 64 } else { exponent })
}

/// The logarithm of what was split, from `terms` of its series after the first.
#[inline(always)]
pub fn ln_of_split<F: Real>((mantissa, exponent): (F, i32), terms: usize) -> F {
    // ln(1 + f) = 2 atanh(s), and 2 s = f - s f.
    let (f, exponent, [high, low, _]) = (mantissa - F::ONE, F::of_i32(exponent), parts::<F>(LN_2_PARTS));
    let s = f.quotient(f + F::of(2.0));
    let tail = s * s * series(s * s, terms, |n| 2.0 / (2 * n + 3) as f64);
    exponent.fma(high, exponent.fma(low, s.fma(tail - f, f)))
}

#[inline(always)]
pub fn ln_terms<F: Real>() -> usize {
    by_width::<F, _>(4, 10)
}

#[inline(always)]
pub fn ln<F: Real>(x: F) -> F {
    let (value, infinity) = (ln_of_split(split(x), ln_terms::<F>()), F::of(f64::INFINITY));
    let at_edge = if x == F::ZERO { -infinity } else { x * infinity + infinity };
    if (x > F::ZERO) & (x < infinity) { value } else { at_edge }
}

/// The angle of the point `(x, y)`, whose distance from the origin is far from both ends of the range.
#[inline(always)]
pub fn atan2<F: Real>(y: F, x: F) -> F {
    let is_steep = y.magnitude() > x.magnitude();
    let (large, small) = if is_steep { (y.magnitude(), x.magnitude()) } else { (x.magnitude(), y.magnitude()) };
    // Measured from the nearest axis or diagonal, the tangent is at most √2 - 1.
    let from_diagonal = small > large * F::of(SQRT_2 - 1.0);
    let (rise, run) = if from_diagonal { (small - large, small + large) } else { (small, large) };
    let tangent = rise.quotient(run);
    let square = -(tangent * tangent);
    let angle = (tangent * square).fma(series(square, by_width::<F, _>(8, 19), |n| 1.0 / (2 * n + 3) as f64), tangent);
    let angle = if from_diagonal { angle + F::of(FRAC_PI_4) } else { angle };
    let angle = if is_steep { F::of(FRAC_PI_2) - angle } else { angle };
    if x < F::ZERO { F::of(PI) - angle } else { angle }.with_sign_of(y)
}
