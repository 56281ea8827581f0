//! Sines and cosines of real numbers of any size.

use core::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::super::float::Float;
use super::super::number::Exponent;
use super::real::{INVERSE_FACTORIALS, Real, by_width, reduce, series, within};

const HALF_PI_PARTS: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];

/// The bits of 2/π, with the point after the first word.
#[rustfmt::skip]
static TWO_OVER_PI: [u64; 20] = [
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// The quarter turns in a large `x`, up to whole turns, and the angle that is left. The method is Payne and Hanek's.
#[inline(always)]
fn reduce_large(x: f64) -> (i32, f64) {
    if !x.is_finite() {
        return (0, f64::NAN);
    }
    // x = ±mantissa 2^exponent. Bits of 2/π before the 192 taken here make whole turns, and later ones are too small.
    let (mantissa, exponent) = (x.to_bits() & ((1 << 52) - 1) | 1 << 52, (x.abs().to_bits() >> 52) as i32 - 1075);
    let first_bit = (exponent + 62).clamp(0, 1033) as usize;
    let product = |word: usize| {
        let (at, shift) = (first_bit / 64 + word, first_bit % 64);
        u128::from(mantissa) * u128::from(TWO_OVER_PI[at] << shift | TWO_OVER_PI[at + 1] >> 1 >> (63 - shift))
    };
    // In fixed point, with two bits before the point.
    let quarters = (product(0) << 64).wrapping_add(product(1)).wrapping_add(product(2) >> 64);
    let (nearest, rest) = ((quarters.wrapping_add(1 << 125) >> 126) as i32, quarters << 2);
    let low = rest as u64 as f64 * (FRAC_PI_2 * f64::two_to(-128));
    let angle = ((rest >> 64) as i64 as f64).fma(FRAC_PI_2 * f64::two_to(-64), low);
    if x < 0.0 { (-nearest, -angle) } else { (nearest, angle) }
}

/// Whole quarter turns, and the sine and cosine of what is left.
#[derive(Clone, Copy)]
pub struct Angle<F> {
    quarters: i32,
    sine: F,
    cosine: F,
    pub is_valid: bool,
}

impl<F: Real> Angle<F> {
    /// Valid for a moderate `x`, or with `ANY`, always.
    #[inline(always)]
    pub fn of<const ANY: bool>(x: F) -> Self {
        let is_near = within(x, 1e4, 1e8);
        let (quarters, r) = if ANY && !is_near {
            let (quarters, r) = reduce_large(x.wide());
            (quarters, F::of(r))
        } else {
            reduce::<F, 3>(x, FRAC_2_PI, HALF_PI_PARTS)
        };
        let square = -(r * r);
        let sine = (r * square).fma(series(square, by_width::<F, _>(4, 8), |n| INVERSE_FACTORIALS[2 * n + 3]), r);
        let cosine = series(square, by_width::<F, _>(6, 9), |n| INVERSE_FACTORIALS[2 * n]);
        // The sign of a zero would be lost.
        Self { quarters, sine: if x == F::ZERO { x } else { sine }, cosine, is_valid: ANY | is_near }
    }

    /// The sine after `quarters` more quarter turns: one gives the cosine.
    #[inline(always)]
    pub fn sin(self, quarters: i32) -> F {
        let quadrant = self.quarters.wrapping_add(quarters);
        let size = if quadrant & 1 == 0 { self.sine } else { self.cosine };
        if quadrant & 2 == 0 { size } else { -size }
    }
}
