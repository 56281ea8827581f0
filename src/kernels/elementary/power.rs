//! Real powers. The exponential magnifies the logarithm's error, so that needs about ten more bits than the result has.

use core::f64::consts::LOG2_E;

use super::super::float::Float;
use super::super::number::Exponent;
use super::real::{LN_2_PARTS, Real, ln_of_split, reduce, reduced_exp, series, split};

/// `times a + b`, and what rounding took from it. The product is exact, and is zero or larger than `b`.
#[inline(always)]
fn exact_sum(times: f64, a: f64, b: f64) -> (f64, f64) {
    let sum = times.fma(a, b);
    (sum, times.fma(a, -sum) + b)
}

/// The product, and what rounding took from it.
#[inline(always)]
fn exact_product(a: f64, b: f64) -> (f64, f64) {
    (a * b, a.fma(b, -(a * b)))
}

/// The logarithm of what was split, as the sum of a large number and a small one, to about 64 bits.
#[inline(always)]
fn long_ln((mantissa, exponent): (f64, i32)) -> (f64, f64) {
    const TWO_THIRDS_REST: f64 = 3.700743415417188e-17;
    // With eleven zeros at its end, its product with any exponent is exact.
    const SHORT_LN_2: f64 = f64::from_bits(LN_2_PARTS[0].to_bits() >> 11 << 11);
    // ln(1 + f) = 2 s + s³ slope, where s = f / (2 + f) and slope = 2/3 + 2 s²/5 + ...
    let (f, inverse, exponent) = (mantissa - 1.0, 1f64.quotient(mantissa + 1.0), f64::from(exponent));
    let s = f * inverse;
    let s_rest = (-s).fma(f, s.fma(-2.0, f)) * inverse;
    let (square, square_rest) = exact_product(s, s);
    let (cube, cube_rest) = exact_product(square, s);
    let rise = square.fma(series(square, 10, |n| 2.0 / (2 * n + 5) as f64), TWO_THIRDS_REST);
    let (slope, slope_rest) = exact_sum(1.0, 2.0 / 3.0, rise);
    let (tail, tail_rest) = exact_product(cube, slope);
    let tail_rest = square_rest.fma(s, cube_rest).fma(slope, cube.fma(slope_rest, tail_rest));
    let (fraction, fraction_rest) = exact_sum(2.0, s, tail);
    // The series grows by 2 / (1 - s²) with s.
    let fraction_rest = s_rest.fma(series(square, 3, |_| 2.0), fraction_rest + tail_rest);
    let (sum, sum_rest) = exact_sum(exponent, SHORT_LN_2, fraction);
    (sum, exponent.fma(LN_2_PARTS[0] - SHORT_LN_2 + LN_2_PARTS[1], fraction_rest) + sum_rest)
}

/// `|base|^exponent`, or NaN where that is far out of range; and whether it is the answer.
///
/// It means nothing for a zero `base`, nor without `ANY` for a subnormal one.
#[inline(always)]
pub fn of_size<F: Real, const ANY: bool>(base: F, exponent: F) -> (F, bool) {
    let size = base.magnitude();
    // The product is NaN unless the base is finite.
    let ((mantissa, scale), exponent) = (if ANY { split(size) } else { size.split() }, size.fma(F::ZERO, exponent));
    let (k, r, fits) = if F::IS_SINGLE {
        let product = ln_of_split((mantissa.wide(), scale), 5) * exponent.wide();
        let (k, r) = reduce::<f64, 1>(product, LOG2_E, LN_2_PARTS);
        (k, r, product.abs() < 170.0)
    } else {
        let (logarithm, logarithm_rest) = long_ln((mantissa.wide(), scale));
        let (product, product_rest) = exact_product(logarithm, exponent.wide());
        let (k, r) = reduce::<f64, 2>(product, LOG2_E, LN_2_PARTS);
        (k, r + logarithm_rest.fma(exponent.wide(), product_rest), product.abs() < 1400.0)
    };
    (reduced_exp(k, F::of(r)) * if fits { F::ONE } else { F::of(f64::NAN) }, fits & (base >= F::LEAST_NORMAL))
}

/// The power, given what [`of_size`] found.
#[inline(always)]
pub fn completed<F: Real>(base: F, exponent: F, found: F) -> F {
    let (size, infinity) = (base.magnitude(), F::of(f64::INFINITY));
    let is_whole = |x: F| x.round_down() == x;
    if exponent == F::ZERO || base == F::ONE {
        return F::ONE;
    }
    if base.has_nan() || exponent.has_nan() || (base < F::ZERO && size < infinity && !is_whole(exponent)) {
        return F::of(f64::NAN);
    }
    let found = if size < F::LEAST_NORMAL { of_size::<F, true>(base, exponent).0 } else { found };
    let value = match found.has_nan() || size == F::ZERO {
        false => found,
        true if size == F::ONE => size,
        true if (size > F::ONE) == (exponent > F::ZERO) => infinity,
        true => F::ZERO,
    };
    if is_whole(exponent) && !is_whole(F::of(0.5) * exponent) { value.with_sign_of(base) } else { value }
}
