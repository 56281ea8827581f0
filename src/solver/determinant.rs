//! Long products that neither overflow nor underflow.

use std::f64::consts::LN_2;
use std::marker::PhantomData;

use num_complex::Complex;

use crate::scalar::Scalar;

/// A determinant. Those of large matrices are seldom in `T`'s range, so its sign and logarithm are also on offer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Determinant<T> {
    /// The value is `fraction * 2^exponent`.
    fraction: Complex<f64>,
    exponent: i64,
    element: PhantomData<T>,
}

fn times_power_of_two(z: Complex<f64>, exponent: i32) -> Complex<f64> {
    Complex::new(libm::ldexp(z.re, exponent), libm::ldexp(z.im, exponent))
}

impl<T: Scalar> Determinant<T> {
    pub(super) fn of(factors: impl IntoIterator<Item = Complex<f64>>) -> Self {
        let mut exponent = 0;
        let mut reduce = |z: Complex<f64>| {
            let own = libm::frexp(z.re.abs().max(z.im.abs())).1;
            exponent += i64::from(own);
            times_power_of_two(z, -own)
        };
        let fraction = factors.into_iter().fold(Complex::from(1.0), |product, factor| {
            let factor = reduce(factor);
            reduce(product * factor)
        });
        Self { fraction, exponent, element: PhantomData }
    }

    /// The determinant, which is zero or infinite if it is out of range.
    pub fn value(&self) -> T {
        T::from_c64(times_power_of_two(self.fraction, self.exponent.clamp(-4096, 4096) as i32))
    }

    /// The determinant over its magnitude, or zero if it is zero.
    pub fn sign(&self) -> T {
        if self.fraction == 0.0.into() { T::zero() } else { T::from_c64(self.fraction / self.fraction.norm()) }
    }

    /// The natural logarithm of its magnitude.
    pub fn ln_abs(&self) -> f64 {
        self.fraction.norm().ln() + self.exponent as f64 * LN_2
    }
}
