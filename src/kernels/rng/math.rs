//! The special functions behind the distributions.

use super::super::float::Float;
use super::super::lanes::each_lane;

/// Evaluates a polynomial whose highest coefficient comes first.
#[inline(always)]
fn polynomial<T: Float, const N: usize>(x: T, coefficients: [T; N]) -> T {
    coefficients[1..].iter().fold(coefficients[0], |sum, &coefficient| sum.fma(x, coefficient))
}

// The normal quantile of (1 + x) / 2 is x g(w), where w = -ln(1 - x^2) and g is smooth (the form is from Giles, 2010).
// The tables are Chebyshev fits of g by mpmath's `chebyfit`, good to half a unit in the last place: in w - 3 for the
// body, where w < 6, and in sqrt(w) - 4.5 for the tail, up to sqrt(w) = 6.4. No engine's output reaches further.
const BODY_END: f64 = 6.0;

#[rustfmt::skip]
const BODY_F32: [f32; 10] = [
    -7.751286e-9, -5.8848264e-9, 6.3437864e-7, -2.670691e-6, -1.7974447e-5, 2.764702e-4, -1.1825515e-3, -8.115623e-3,
    3.41717e-1, 2.2960353,
];

#[rustfmt::skip]
const TAIL_F32: [f32; 13] = [
    -1.6229201e-7, -5.6806617e-9, 2.6939795e-6, -3.865269e-6, -3.940358e-6, 2.2689694e-6, 2.522007e-5, -6.740997e-5,
    2.0253676e-4, -6.034699e-4, 4.6477525e-4, 1.4286841, 6.1444097,
];

#[rustfmt::skip]
const BODY_F64: [f64; 24] = [
    6.132752489702978e-21, -1.4437111134670953e-20, -5.538268791289832e-19, 2.88659229663533e-18,
    1.8207157364353655e-17, -2.298766358977981e-16, 3.8757848610227776e-16, 8.964703158085323e-15,
    -7.485392850906112e-14, 8.755087129864631e-15, 3.816913233925058e-12, -2.4506254490801235e-11,
    -4.4442440825155594e-11, 1.5709047809438021e-9, -7.73175866740353e-9, -3.350091795919779e-8,
    6.363754915517761e-7, -2.472048272214037e-6, -1.7983737360546913e-5, 2.758583704803522e-4,
    -1.1825396095143893e-3, -8.114948652277377e-3, 3.4171699465347344e-1, 2.2960351246249897,
];

#[rustfmt::skip]
const TAIL_F64: [f64; 31] = [
    -1.5536035950238403e-16, -9.566779831589838e-17, 4.958378229317681e-15, -1.1929583465447798e-15,
    -5.6186845002712544e-14, 2.9779879732986976e-14, 2.302022399630707e-13, 4.730445390691895e-13,
    -1.6947386153900294e-12, -7.351352445207885e-12, 3.55079700072961e-11, -4.870521288330006e-11,
    -7.637084351626973e-11, 6.731270523524232e-10, -2.2966183973228756e-9, 4.462849550422569e-9,
    -1.4959919511624892e-9, -2.477946379700054e-8, 1.1211924906666023e-7, -3.157324373705155e-7,
    6.902089056099406e-7, -1.2859927002219074e-6, 2.319445099940178e-6, -5.091926421475045e-6,
    1.5690480168189224e-5, -5.801059980001633e-5, 2.0922034523353914e-4, -6.084564028174495e-4,
    4.630735728603507e-4, 1.4286849108942787, 6.144409766405842,
];

/// A fit of `(ln(1 + t) - t) / t^2` from -1/3 to 1/3, made in the same way.
#[rustfmt::skip]
const LN_F32: [f32; 9] = [
    -1.24222e-1, 1.3748309e-1, -1.2288722e-1, 1.4055812e-1, -1.6673316e-1, 2.0007233e-1, -2.4999945e-1, 3.3333272e-1,
    -0.5,
];

/// Functions that are written for each precision. They have no branches, so that the host's loops vectorise.
pub trait Special: Float {
    /// The logarithm of a positive normal number.
    fn logarithm(self) -> Self;

    /// `origin - logarithm` of each, where only the absolute error has to be small.
    #[inline(always)]
    fn logarithms_from<const N: usize>(x: [Self; N], origin: Self) -> [Self; N] {
        each_lane(
            #[inline(always)]
            |lane| origin - x[lane].logarithm(),
        )
    }

    fn exponential(self) -> Self;
    fn quantile_body(self) -> Self;
    fn quantile_tail(self) -> Self;

    /// Flips a bit. Given a choice between two values, the compiler makes two copies of the code before it.
    fn with_sign(self, negated: bool) -> Self;

    /// For each `p` in (0, 1/2], the `z >= 0` beyond which a standard normal variable falls with that probability.
    ///
    /// They keep in step, because a GPU spends two instructions on each `f64` constant, and forgets it at a branch.
    #[inline(always)]
    fn upper_quantiles<const N: usize>(p: [Self; N]) -> [Self; N] {
        // 1 - x^2 is 4 p (1 - p).
        let origin = Self::of(-3.0 - 2.0 * core::f64::consts::LN_2);
        let shifted: [Self; N] = Self::logarithms_from(
            each_lane(
                #[inline(always)]
                |lane| p[lane].fma(-p[lane], p[lane]),
            ),
            origin,
        );
        let slopes: [Self; N] = each_lane(
            #[inline(always)]
            |lane| shifted[lane].quantile_body(),
        );
        each_lane(
            #[inline(always)]
            |lane| {
                let is_tail = shifted[lane] >= Self::of(BODY_END - 3.0);
                let slope = if is_tail { (shifted[lane] + Self::of(3.0)).quantile_tail() } else { slopes[lane] };
                slope * p[lane].fma(Self::of(-2.0), Self::of(1.0))
            },
        )
    }
}

impl Special for f32 {
    #[inline(always)]
    fn logarithm(self) -> f32 {
        let exponent = (self.to_bits() as i32 - (2.0f32 / 3.0).to_bits() as i32) >> 23;
        let t = f32::from_bits((self.to_bits() as i32 - (exponent << 23)) as u32) - 1.0;
        (exponent as f32).fma(core::f32::consts::LN_2, (polynomial(t, LN_F32) * t).fma(t, t))
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn logarithms_from<const N: usize>(x: [f32; N], origin: f32) -> [f32; N] {
        each_lane(|lane| {
            let log2: f32;
            // SAFETY: the instruction touches only its two registers.
            unsafe {
                core::arch::asm!("lg2.approx.ftz.f32 {}, {};", out(reg32) log2, in(reg32) x[lane], options(pure, nomem))
            };
            log2.fma(-core::f32::consts::LN_2, origin)
        })
    }

    #[inline(always)]
    fn exponential(self) -> f32 {
        const TAYLOR: [f32; 8] = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
        // Adding this leaves the nearest integer in the low bits.
        const ROUNDER: f32 = (3 << 22) as f32;
        const LN_2_REST: f32 = (core::f64::consts::LN_2 - core::f32::consts::LN_2 as f64) as f32;
        let x = self.at_least(-110.0).at_most(90.0);
        let shifted = x.fma(core::f32::consts::LOG2_E, ROUNDER);
        let (whole, exponent) = (shifted - ROUNDER, shifted.to_bits() as i32 - ROUNDER.to_bits() as i32);
        let rest = whole.fma(-LN_2_REST, whole.fma(-core::f32::consts::LN_2, x));
        // In two steps, because 2^exponent may itself overflow or underflow.
        let two_to = |exponent: i32| f32::from_bits(((exponent + 127) << 23) as u32);
        polynomial(rest, TAYLOR) * two_to(exponent >> 1) * two_to(exponent - (exponent >> 1))
    }

    #[inline(always)]
    fn quantile_body(self) -> f32 {
        polynomial(self, BODY_F32)
    }

    #[cfg_attr(target_arch = "nvptx64", inline(never))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(always))]
    fn quantile_tail(self) -> f32 {
        polynomial(self.root() - 4.5, TAIL_F32)
    }

    #[inline(always)]
    fn with_sign(self, negated: bool) -> f32 {
        f32::from_bits(self.to_bits() ^ u32::from(negated) << 31)
    }
}

/// The logarithms of positive normal numbers. The divisions come first, since a GPU branches in each.
#[inline(always)]
fn wide_logarithms<const N: usize>(x: [f64; N]) -> [f64; N] {
    // ln m = 2 atanh(s), with s = (m - 1) / (m + 1) and m within a factor sqrt(2) of 1.
    const SERIES: [f64; 10] = {
        let mut terms = [0.0; 10];
        let mut index = 0;
        while index < 10 {
            terms[index] = 2.0 / (21 - 2 * index) as f64;
            index += 1;
        }
        terms
    };
    let reduced: [_; N] = each_lane(
        #[inline(always)]
        |lane| {
            let exponent = (x[lane].to_bits() as i64 - core::f64::consts::FRAC_1_SQRT_2.to_bits() as i64) >> 52;
            let m = f64::from_bits((x[lane].to_bits() as i64 - (exponent << 52)) as u64);
            (exponent as i32, (m - 1.0) / (m + 1.0))
        },
    );
    each_lane(
        #[inline(always)]
        |lane| {
            let (exponent, s) = reduced[lane];
            f64::from(exponent).fma(core::f64::consts::LN_2, (polynomial(s * s, SERIES) * s).fma(s * s, 2.0 * s))
        },
    )
}

impl Special for f64 {
    #[inline(always)]
    fn logarithm(self) -> f64 {
        wide_logarithms([self])[0]
    }

    #[inline(always)]
    fn logarithms_from<const N: usize>(x: [f64; N], origin: f64) -> [f64; N] {
        let logarithms = wide_logarithms(x);
        each_lane(
            #[inline(always)]
            |lane| origin - logarithms[lane],
        )
    }

    #[inline(never)]
    fn exponential(self) -> f64 {
        libm::exp(self)
    }

    #[inline(always)]
    fn quantile_body(self) -> f64 {
        polynomial(self, BODY_F64)
    }

    #[cfg_attr(target_arch = "nvptx64", inline(never))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(always))]
    fn quantile_tail(self) -> f64 {
        polynomial(self.root() - 4.5, TAIL_F64)
    }

    #[inline(always)]
    fn with_sign(self, negated: bool) -> f64 {
        f64::from_bits(self.to_bits() ^ u64::from(negated) << 63)
    }
}

/// `ln(1 + x)`.
#[inline(never)]
pub fn log_1p(x: f64) -> f64 {
    libm::log1p(x)
}

/// `sin(2 pi turns)`, for `turns` from 0 to 1. libm's sine would bring along its reduction of huge arguments.
#[inline(always)]
pub fn sine_of_turns(turns: f64) -> f64 {
    const TAYLOR: [f64; 11] = {
        let mut terms = [1.0; 11];
        let mut order = 1;
        while order < 11 {
            terms[10 - order] = -terms[11 - order] / (2 * order * (2 * order + 1)) as f64;
            order += 1;
        }
        terms
    };
    let nearest = if turns > 0.75 { turns - 1.0 } else { turns.at_most(0.5 - turns) };
    let angle = nearest * core::f64::consts::TAU;
    angle * polynomial(angle * angle, TAYLOR)
}
