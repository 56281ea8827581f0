//! Elementary functions of real and complex numbers, without branches for the arguments that nearly all data has.
//!
//! Each gives its value and whether that is valid. The caller sends other arguments to the same function with `ANY`
//! set, which branches.

mod angle;
mod power;
mod real;

pub use angle::Angle;
pub use real::Real;
use real::{ONE_SIDED, by_width, limited, sinh_cosh};

use super::float::Float;
use super::number::{Exponent, Number};

#[inline(always)]
pub fn exp<T: Number, const ANY: bool>(z: T) -> (T, bool) {
    let (size, y) = (real::exp(z.real()), z.imaginary());
    if !T::IS_COMPLEX {
        return (T::of_real(size), true);
    }
    let angle = Angle::of::<ANY>(y);
    if ANY && angle.sin(0).has_nan() && z.real().magnitude() == T::Part::of(f64::INFINITY) {
        return (T::of_parts(size, if size == T::Part::ZERO { size } else { angle.sin(0) }), true);
    }
    // A real argument gives a real value, even an infinite one.
    (T::of_parts(size * angle.sin(1), if y == T::Part::ZERO { y } else { size * angle.sin(0) }), angle.is_valid)
}

#[inline(always)]
pub fn ln<T: Number, const ANY: bool>(z: T) -> (T, bool) {
    let (mut x, mut y, of) = (z.real(), z.imaginary(), T::Part::of);
    if !T::IS_COMPLEX {
        return (T::of_real(real::ln(x)), true);
    }
    let large = x.magnitude().at_least(y.magnitude());
    if ANY {
        let scaled = |part: T::Part| if part.magnitude() == large { of(1.0).with_sign_of(part) } else { part / large };
        (x, y) = (scaled(x), if large == of(0.0) { y } else { scaled(y) });
    }
    let (square, bound) = (x.fma(x, y * y), by_width::<T::Part, _>(1e30, 1e290));
    let size = of(0.5) * real::ln_of_split(square.split(), real::ln_terms::<T::Part>());
    let size = match ANY {
        false => size,
        true if square.has_nan() && large != of(f64::INFINITY) => square,
        true => size + real::ln(large),
    };
    (T::of_parts(size, real::atan2(y, x)), ANY | ((square < of(bound)) & (square > of(1.0 / bound))))
}

/// The sine of `z` plus `quarters` quarter turns.
#[inline(always)]
pub fn sin<T: Number, const ANY: bool>(z: T, quarters: i32) -> (T, bool) {
    let angle = Angle::of::<ANY>(z.real());
    if !T::IS_COMPLEX {
        return (T::of_real(angle.sin(quarters)), angle.is_valid);
    }
    let (sinh, cosh, is_valid) = sinh_cosh::<_, ANY>(z.imaginary());
    (T::of_parts(angle.sin(quarters) * cosh, angle.sin(quarters + 1) * sinh), is_valid & angle.is_valid)
}

#[inline(always)]
pub fn tanh<T: Number, const ANY: bool>(z: T) -> (T, bool) {
    let (x, of) = (z.real(), T::Part::of);
    if !T::IS_COMPLEX {
        return (T::of_real(real::tanh(x)), true);
    }
    let ((sinh, cosh, _), angle) = (sinh_cosh::<_, false>(limited(x, ONE_SIDED)), Angle::of::<ANY>(z.imaginary()));
    // A sum of squares has no cancellation near the poles.
    let (sin, cos) = (angle.sin(0), angle.sin(1));
    let value = T::of_parts(sinh * cosh, sin * cos).scaled(of(1.0).quotient(sinh.fma(sinh, cos * cos)));
    (if x.magnitude() > of(ONE_SIDED) { T::of_real(of(1.0).with_sign_of(x)) } else { value }, angle.is_valid)
}

#[inline(always)]
pub fn pow<T: Number>(base: T, exponent: T) -> (T, bool) {
    if !T::IS_COMPLEX {
        let (value, is_valid) = power::of_size::<_, false>(base.real(), exponent.real());
        return (T::of_real(value), is_valid);
    }
    let (logarithm, has_logarithm) = ln::<T, false>(base);
    let (value, is_valid) = exp::<T, false>(exponent.times_plus(logarithm, T::ZERO));
    (value, has_logarithm & is_valid)
}

/// The power of any arguments, given what [`pow`] found.
#[inline(always)]
pub fn any_pow<T: Number>(base: T, exponent: T, found: T) -> T {
    match (base == T::ZERO, exponent == T::ZERO) {
        _ if !T::IS_COMPLEX => T::of_real(power::completed(base.real(), exponent.real(), found.real())),
        (_, true) => T::ONE,
        (true, _) if exponent.real() > T::Part::ZERO => T::ZERO,
        _ => exp::<T, true>(exponent.times_plus(ln::<T, true>(base).0, T::ZERO)).0,
    }
}
