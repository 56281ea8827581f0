//! The distributions that take two outputs for each sample, and work in `f64`.
//!
//! Those that reject candidates would need a varying number of outputs. Instead the pair keys a Philox stream that is
//! private to the sample. All the arithmetic is exactly rounded, so every device rejects the same candidates.

use core::marker::PhantomData;

use super::super::float::Float;
use super::engine::{Engine, Word};
use super::law::{Law, Normal};
use super::math::{Special, log_1p, sine_of_turns};
use super::philox;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub enum Method {
    /// `low + x`, wrapping, with `x` uniform below `span`.
    Integer {
        low: u64,
        span: u64,
    },
    BoxMuller(Normal<f64>),
    Gamma {
        shape: f64,
        displacement: f64,
        scale: f64,
    },
    Beta {
        p: f64,
        q: f64,
        displacement: f64,
        scale: f64,
    },
    Poisson {
        lambda: f64,
    },
    /// Failures before a success, each with probability `exp(-rate)`.
    Geometric {
        rate: f64,
    },
}

/// Gives the bits of a float or an integer as wide as `W`. One kernel serves every method, to keep the PTX small.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Paired<W>(pub Method, pub PhantomData<W>);

impl<W> Paired<W> {
    pub fn new(method: Method) -> Self {
        Self(method, PhantomData)
    }
}

impl<E: Engine, W: Word> Law<E> for Paired<W> {
    type Sample = W;

    const OUTPUTS: usize = 2;

    #[inline(always)]
    fn sample(&self, words: &[E::Word]) -> W {
        let (first, second) = (E::rank(words[0]), E::rank(words[1]));
        let real = |value: f64| if size_of::<W>() == 4 { (value as f32).to_bits().into() } else { value.to_bits() };
        // An MCG's second output follows from its first, so that the first alone is as good a key as there is.
        let key = if E::MODULUS <= 1 << 32 { first.into() << 32 | second.into() } else { first.into() };
        W::low_bits_of(match self.0 {
            Method::Integer { low, span } => low.wrapping_add(below(span, key, E::MODULUS == 1 << 32)),
            Method::BoxMuller(normal) => real(normal.of_standard(box_muller(E::centre(first), E::centre(second)))),
            Method::Gamma { shape, displacement, scale } => real(gamma(shape, key).fma(scale, displacement)),
            Method::Beta { p, q, displacement, scale } => real(beta(p, q, key).fma(scale, displacement)),
            Method::Poisson { lambda } => poisson(lambda, key),
            Method::Geometric { rate } => geometric(rate, key),
        })
    }
}

/// The stream of one sample.
struct Private {
    key: u64,
    blocks: u32,
}

#[inline(never)]
fn private_block(key: u64, index: u32) -> (u64, u64) {
    // The top words keep these blocks far from those of an engine whose seed happens to equal the key.
    let [a, b, c, d] = philox::block(key, [index, 0, u32::MAX, u32::MAX]).map(u64::from);
    (a << 32 | b, c << 32 | d)
}

impl Private {
    fn new(key: u64) -> Self {
        Self { key, blocks: 0 }
    }

    #[inline(always)]
    fn bits(&mut self) -> (u64, u64) {
        self.blocks += 1;
        private_block(self.key, self.blocks)
    }

    /// Two uniforms strictly between 0 and 1.
    #[inline(always)]
    fn uniforms(&mut self) -> (f64, f64) {
        let open = |bits: u64| (bits >> 11 | 1) as f64 * (f64::EPSILON / 2.0);
        let (first, second) = self.bits();
        (open(first), open(second))
    }
}

#[inline(never)]
fn log(x: f64) -> f64 {
    x.logarithm()
}

/// Lemire's multiply-and-reject (2019). A key that is itself 64 uniform bits is the first candidate.
#[inline(never)]
fn below(span: u64, key: u64, key_is_uniform: bool) -> u64 {
    let mut stream = Private::new(key);
    let mut candidate = if key_is_uniform { key } else { stream.bits().0 };
    loop {
        let product = u128::from(candidate) * u128::from(span);
        if product as u64 >= span || product as u64 >= span.wrapping_neg() % span.max(1) {
            return (product >> 64) as u64;
        }
        candidate = stream.bits().0;
    }
}

#[inline(never)]
fn box_muller(radial: f64, angular: f64) -> f64 {
    (-2.0 * radial.at_most(1.0).logarithm()).root() * sine_of_turns(angular)
}

#[inline(never)]
fn geometric(rate: f64, key: u64) -> u64 {
    (-log(Private::new(key).uniforms().0) / rate) as u64
}

/// Marsaglia and Tsang's method (2000). A shape below 1 is raised by 1.
///
/// The sample is the first result times `exp(second / shape)`, a factor that may underflow.
#[inline(never)]
fn gamma_parts(shape: f64, stream: &mut Private) -> (f64, f64) {
    let d = if shape < 1.0 { shape + 2.0 / 3.0 } else { shape - 1.0 / 3.0 };
    let c = 1.0 / (3.0 * d.root());
    loop {
        let (u, test) = stream.uniforms();
        let x = f64::upper_quantiles([u.at_most(1.0 - u)])[0].with_sign(u < 0.5);
        let t = c * x;
        // (1 + t)^3 - 1, kept apart from the 1 because a large shape multiplies its rounding error.
        let growth = t * (3.0 + t * (3.0 + t));
        let squeezed = test < 1.0 - 0.0331 * (x * x) * (x * x);
        if t > -1.0 && (squeezed || log(test) < 0.5 * x * x + d * (3.0 * log_1p(t) - growth)) {
            let boost = if shape < 1.0 { log(stream.uniforms().0) } else { 0.0 };
            return (d * ((1.0 + t) * (1.0 + t) * (1.0 + t)), boost);
        }
    }
}

#[inline(never)]
fn gamma(shape: f64, key: u64) -> f64 {
    let (value, boost) = gamma_parts(shape, &mut Private::new(key));
    if shape < 1.0 { value * (boost / shape).exponential() } else { value }
}

/// `x / (x + y)` for gamma variables, either or both of which may be too small for an `f64`.
#[inline(never)]
fn beta(p: f64, q: f64, key: u64) -> f64 {
    let mut stream = Private::new(key);
    let ((x, x_boost), (y, y_boost)) = (gamma_parts(p, &mut stream), gamma_parts(q, &mut stream));
    let least = p.at_most(q);
    let lead = (x_boost * (least / p) - y_boost * (least / q)) / least;
    let shrink = (-lead.abs()).exponential();
    let (x, y) = if lead < 0.0 { (x * shrink, y) } else { (x, y * shrink) };
    0.5 * x / (0.5 * x + 0.5 * y)
}

/// Inversion for small means, and otherwise Hoermann's transformed rejection, PTRS (1993).
#[inline(never)]
fn poisson(lambda: f64, key: u64) -> u64 {
    let mut stream = Private::new(key);
    if lambda < 10.0 {
        let (mut rest, mut mass, mut count) = (stream.uniforms().0, (-lambda).exponential(), 0);
        // Rounding can leave a remainder that the masses never use up.
        while rest > mass && mass > f64::EPSILON / 4.0 {
            count += 1;
            (rest, mass) = (rest - mass, mass * lambda / count as f64);
        }
        return count;
    }
    let b = 0.931 + 2.53 * lambda.root();
    let a = -0.059 + 0.02483 * b;
    let (envelope, squeeze) = (1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2.0));
    loop {
        let (u, v) = stream.uniforms();
        let margin = 0.5 - (u - 0.5).abs();
        let count = ((2.0 * a / margin + b) * (u - 0.5) + lambda + 0.43).round_down();
        if (margin >= 0.07 && v <= squeeze)
            || (count >= 0.0
                && (margin >= 0.013 || v <= margin)
                && log(v * envelope / (a / (margin * margin) + b)) <= log_poisson_mass(count, lambda))
        {
            return count as u64;
        }
    }
}

fn log_poisson_mass(count: f64, lambda: f64) -> f64 {
    const FACTORIALS: [f64; 10] = [1.0, 1.0, 2.0, 6.0, 24.0, 120.0, 720.0, 5040.0, 40320.0, 362880.0];
    if let Some(&factorial) = FACTORIALS.get(count as usize) {
        return count * log(lambda) - lambda - log(factorial);
    }
    // Stirling's series, arranged so that the terms as large as `lambda` cancel before they are rounded.
    let (excess, inverse) = (lambda - count, 1.0 / count);
    let correction = inverse * (1.0 / 12.0 - inverse * inverse * (1.0 / 360.0 - inverse * inverse / 1260.0));
    (count * log_1p(excess / count) - excess) - 0.5 * log(core::f64::consts::TAU * count) - correction
}
