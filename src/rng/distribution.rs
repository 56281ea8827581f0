//! The distributions, whose constructors check their parameters.

use std::marker::PhantomData;

use num_traits::{Bounded, ToPrimitive};

use super::Engine;
use crate::error::{Result, ensure};
use crate::kernels::rng::{self as kernel, Method, Paired};
use crate::op::rng::Law;
use crate::scalar::{DType, Numeric, Real};

/// A distribution that [`generate`](super::generate) can draw from the engine `E`.
pub trait Distribution<E: Engine>: sealed::HasLaw + Copy {
    /// The type of a sample.
    type Sample: Numeric;
}

pub(super) mod sealed {
    pub trait HasLaw {
        fn law(&self) -> crate::op::rng::Law;
    }
}

/// `i32`, `u32`, `i64` or `u64`.
pub trait Integer: UniformSample + Bounded {}

/// `f32`, `f64` or an [`Integer`].
pub trait UniformSample: Numeric + PartialOrd + ToPrimitive {}

macro_rules! implement {
    ($trait:ident for $($ty:ty),+) => {$(impl $trait for $ty {})+};
}

implement!(Integer for i32, u32, i64, u64);
implement!(UniformSample for i32, u32, i64, u64, f32, f64);

macro_rules! distributions {
    ($($(#[$doc:meta])+ $name:ident)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug)]
        pub struct $name<T>(Law, PhantomData<T>);

        impl<T> $name<T> {
            /// The engine outputs that one sample takes, which is what [`skip_ahead`](super::Portable::skip_ahead) counts.
            pub fn outputs_per_sample(&self) -> usize {
                if matches!(self.0, Law::Paired4(_) | Law::Paired8(_)) { 2 } else { 1 }
            }
        }

        impl<T> sealed::HasLaw for $name<T> {
            fn law(&self) -> Law {
                self.0
            }
        }

        impl<E: Engine, T: Numeric> Distribution<E> for $name<T> {
            type Sample = T;
        }
    )+};
}

distributions! {
    /// Reals or integers, evenly spread over a range that excludes its upper end.
    Uniform
    /// The normal distribution.
    #[doc(alias = "Normal")]
    Gaussian
    /// The exponential of a [`Gaussian`].
    Lognormal
    /// The exponential distribution.
    Exponential
    /// The gamma distribution, by Marsaglia and Tsang's method.
    Gamma
    /// The beta distribution.
    Beta
    /// One with a given probability, and otherwise zero.
    Bernoulli
    /// The Poisson distribution.
    Poisson
    /// The number of failures before the first success.
    Geometric
}

/// The engine's own outputs, which are below its modulus: see [`Engine::Word`].
#[derive(Clone, Copy, Debug)]
pub struct Bits;

impl sealed::HasLaw for Bits {
    fn law(&self) -> Law {
        Law::Bits(kernel::Bits)
    }
}

impl<E: Engine> Distribution<E> for Bits {
    type Sample = E::Word;
}

/// How a normal variable is made from uniform ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NormalMethod {
    /// The inverse of the distribution function, at one output a sample. This is the faster.
    #[default]
    InverseCdf,
    /// `sqrt(-2 ln u) sin(2 pi v)`, at two outputs a sample.
    BoxMuller,
}

/// The law `$ty { .. }` in `T`'s precision, from fields that are `f64`s.
macro_rules! in_precision {
    ($T:ty, $single:ident | $double:ident, $ty:ident { $($field:ident),+ }) => {
        match <$T>::DTYPE {
            DType::F32 => Law::$single(kernel::$ty { $($field: $field as f32),+ }),
            _ => Law::$double(kernel::$ty { $($field),+ }),
        }
    };
}

fn paired<T>(method: Method) -> Law {
    if size_of::<T>() == 4 { Law::Paired4(Paired::new(method)) } else { Law::Paired8(Paired::new(method)) }
}

fn finite<T: Real>(distribution: &str, name: &str, value: T) -> Result<f64> {
    ensure!(value.is_finite(), "{distribution}: {name} is {value:?}, but must be finite");
    Ok(value.to_c64().re)
}

fn positive<T: Real>(distribution: &str, name: &str, value: T) -> Result<f64> {
    ensure!(value > T::zero(), "{distribution}: {name} is {value:?}, but must be positive");
    finite(distribution, name, value)
}

impl<T: UniformSample> Uniform<T> {
    /// From `low` up to but not including `high`. Integers are drawn without bias.
    ///
    /// # Errors
    ///
    /// Unless `low < high`, and for reals `high - low` is finite.
    pub fn new(low: T, high: T) -> Result<Self> {
        ensure!(low < high, "uniform: the range is {low:?}..{high:?}, but low must be less than high");
        let (law, is_finite) = match (T::DTYPE, low.to_i128().zip(high.to_i128())) {
            (DType::F32, _) => {
                let [low, high]: [f32; 2] = bytemuck::cast([low, high]);
                (Law::UniformF32(kernel::Uniform { low, high, greatest: high.next_down() }), (high - low).is_finite())
            }
            (DType::F64, _) | (_, None) => {
                let [low, high]: [f64; 2] = bytemuck::cast([low, high]);
                (Law::UniformF64(kernel::Uniform { low, high, greatest: high.next_down() }), (high - low).is_finite())
            }
            (_, Some((low, high))) => {
                (paired::<T>(Method::Integer { low: low as u64, span: (high - low) as u64 }), true)
            }
        };
        ensure!(is_finite, "uniform: the range is {low:?}..{high:?}, but its width must be finite");
        Ok(Self(law, PhantomData))
    }
}

fn normal<T: Real>(
    name: &str,
    mean: T,
    std_dev: T,
    [displacement, scale]: [f64; 2],
    method: NormalMethod,
) -> Result<Law> {
    let (mean, std_dev) = (finite(name, "mean", mean)?, positive(name, "std_dev", std_dev)?);
    Ok(match method {
        NormalMethod::InverseCdf => {
            in_precision!(T, NormalF32 | NormalF64, Normal { mean, std_dev, displacement, scale })
        }
        NormalMethod::BoxMuller => {
            paired::<T>(Method::BoxMuller(kernel::Normal { mean, std_dev, displacement, scale }))
        }
    })
}

impl<T: Real> Gaussian<T> {
    /// By the inverse CDF.
    ///
    /// # Errors
    ///
    /// Unless both are finite and `std_dev` is positive.
    pub fn new(mean: T, std_dev: T) -> Result<Self> {
        Self::with_method(mean, std_dev, NormalMethod::default())
    }

    /// As [`new`](Self::new), by a chosen method.
    pub fn with_method(mean: T, std_dev: T, method: NormalMethod) -> Result<Self> {
        Ok(Self(normal("gaussian", mean, std_dev, [0.0; 2], method)?, PhantomData))
    }
}

impl<T: Real> Lognormal<T> {
    /// `exp(x)`, where `x` is gaussian with this mean and standard deviation.
    ///
    /// # Errors
    ///
    /// Unless both are finite and `std_dev` is positive.
    pub fn new(mean: T, std_dev: T) -> Result<Self> {
        Self::with_method(mean, std_dev, NormalMethod::default())
    }

    /// As [`new`](Self::new), by a chosen method.
    pub fn with_method(mean: T, std_dev: T, method: NormalMethod) -> Result<Self> {
        Self::displaced(mean, std_dev, T::zero(), T::one(), method)
    }

    /// `displacement + scale * exp(x)`, for a positive `scale`.
    pub fn displaced(mean: T, std_dev: T, displacement: T, scale: T, method: NormalMethod) -> Result<Self> {
        Ok(Self(normal("lognormal", mean, std_dev, placement("lognormal", displacement, scale)?, method)?, PhantomData))
    }
}

fn placement<T: Real>(name: &str, displacement: T, scale: T) -> Result<[f64; 2]> {
    Ok([finite(name, "displacement", displacement)?, positive(name, "scale", scale)?])
}

impl<T: Real> Exponential<T> {
    /// With mean `scale`, which is one over the rate.
    ///
    /// # Errors
    ///
    /// Unless `scale` is positive and finite.
    pub fn new(scale: T) -> Result<Self> {
        Self::displaced(T::zero(), scale)
    }

    /// As [`new`](Self::new), plus `displacement`.
    pub fn displaced(displacement: T, scale: T) -> Result<Self> {
        let [displacement, scale] = placement("exponential", displacement, scale)?;
        let law = in_precision!(T, ExponentialF32 | ExponentialF64, Exponential { displacement, scale });
        Ok(Self(law, PhantomData))
    }
}

impl<T: Real> Gamma<T> {
    /// With mean `shape * scale`.
    ///
    /// # Errors
    ///
    /// Unless both are positive and finite.
    pub fn new(shape: T, scale: T) -> Result<Self> {
        Self::displaced(shape, T::zero(), scale)
    }

    /// As [`new`](Self::new), plus `displacement`.
    pub fn displaced(shape: T, displacement: T, scale: T) -> Result<Self> {
        let (shape, [displacement, scale]) =
            (positive("gamma", "shape", shape)?, placement("gamma", displacement, scale)?);
        Ok(Self(paired::<T>(Method::Gamma { shape, displacement, scale }), PhantomData))
    }
}

impl<T: Real> Beta<T> {
    /// From 0 to 1, with mean `p / (p + q)`.
    ///
    /// # Errors
    ///
    /// Unless both are positive and finite.
    pub fn new(p: T, q: T) -> Result<Self> {
        Self::displaced(p, q, T::zero(), T::one())
    }

    /// As [`new`](Self::new), but from `displacement` to `displacement + scale`.
    pub fn displaced(p: T, q: T, displacement: T, scale: T) -> Result<Self> {
        let (p, q) = (positive("beta", "p", p)?, positive("beta", "q", q)?);
        let [displacement, scale] = placement("beta", displacement, scale)?;
        Ok(Self(paired::<T>(Method::Beta { p, q, displacement, scale }), PhantomData))
    }
}

impl<T: Integer> Bernoulli<T> {
    /// One with probability `p`, which is rounded to a multiple of one over the engine's modulus. `T` has 32 bits.
    ///
    /// # Errors
    ///
    /// Unless `p` is from 0 to 1.
    pub fn new(p: f64) -> Result<Self> {
        const { assert!(size_of::<T>() == 4, "Bernoulli samples are i32 or u32") };
        ensure!((0.0..=1.0).contains(&p), "bernoulli: p is {p}, but must be from 0 to 1");
        Ok(Self(Law::Bernoulli(kernel::Bernoulli { p }), PhantomData))
    }
}

/// The greatest count that both `T` and an `f64` with bits to spare can hold.
fn greatest_count<T: Integer>() -> f64 {
    T::max_value().to_f64().unwrap_or_default().min((1u64 << 48) as f64)
}

impl<T: Integer> Poisson<T> {
    /// With mean `lambda`.
    ///
    /// # Errors
    ///
    /// Unless `lambda` is from 0 to half of `T::MAX`, and at most 2^47.
    pub fn new(lambda: f64) -> Result<Self> {
        let (limit, name) = (greatest_count::<T>() / 2.0, T::DTYPE.name());
        ensure!(
            (0.0..=limit).contains(&lambda),
            "poisson: lambda is {lambda}, but for {name} must be from 0 to {limit}"
        );
        Ok(Self(paired::<T>(Method::Poisson { lambda }), PhantomData))
    }
}

impl<T: Integer> Geometric<T> {
    /// Each trial succeeds with probability `p`.
    ///
    /// # Errors
    ///
    /// Unless `p` is at most 1, and large enough for every sample to fit: 1.8e-8 will do for `i32`, and 1.4e-13 for
    /// 64 bits.
    pub fn new(p: f64) -> Result<Self> {
        // No uniform is below 2^-53, whose logarithm is above -37.
        let (limit, name) = (37.0 / greatest_count::<T>(), T::DTYPE.name());
        ensure!((limit..=1.0).contains(&p), "geometric: p is {p}, but for {name} must be from {limit:.2e} to 1");
        Ok(Self(paired::<T>(Method::Geometric { rate: -libm::log1p(-p) }), PhantomData))
    }
}
