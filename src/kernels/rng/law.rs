//! The distributions that turn one output into one sample.

use super::super::float::Float;
use super::engine::{Engine, Word};
use super::math::Special;

/// A distribution with checked parameters.
pub trait Law<E: Engine>: Copy {
    type Sample: Copy;

    /// Engine outputs for each sample: 1 or 2.
    const OUTPUTS: usize = 1;

    fn sample(&self, words: &[E::Word]) -> Self::Sample;
}

/// The outputs themselves.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bits;

impl<E: Engine> Law<E> for Bits {
    type Sample = E::Word;

    #[inline(always)]
    fn sample(&self, words: &[E::Word]) -> E::Word {
        words[0]
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Uniform<T> {
    pub low: T,
    pub high: T,
    /// The greatest sample. It is the last value below `high`, except in cuRAND's own range.
    pub greatest: T,
}

impl<E: Engine, T: Float> Law<E> for Uniform<T> {
    type Sample = T;

    #[inline(always)]
    fn sample(&self, words: &[E::Word]) -> T {
        E::spread(words[0], self.low, self.high).at_least(self.low).at_most(self.greatest)
    }
}

/// Gaussian by the inverse CDF. If `scale` is not zero, lognormal: `displacement + scale * exp(gaussian)`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Normal<T> {
    pub mean: T,
    pub std_dev: T,
    pub displacement: T,
    pub scale: T,
}

impl<T> Normal<T> {
    #[inline(always)]
    pub(super) fn of_standard(&self, standard: T) -> T
    where
        T: Special,
    {
        let gaussian = standard.fma(self.std_dev, self.mean);
        if self.scale == T::of(0.0) { gaussian } else { gaussian.exponential().fma(self.scale, self.displacement) }
    }
}

impl<E: Engine, T: Special> Law<E> for Normal<T> {
    type Sample = T;

    #[inline(always)]
    fn sample(&self, words: &[E::Word]) -> T {
        // Counting from the nearer end, in integers, gives both tails the output's full resolution.
        let rank = E::rank(words[0]);
        let mirrored = E::Word::low_bits_of(E::MODULUS - 1 - rank.into());
        let size = E::centre::<T>(rank.min(mirrored)).upper_quantile();
        self.of_standard(size.with_sign(rank.into() < E::MODULUS / 2))
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Exponential<T> {
    pub displacement: T,
    pub scale: T,
}

impl<E: Engine, T: Special> Law<E> for Exponential<T> {
    type Sample = T;

    #[inline(always)]
    fn sample(&self, words: &[E::Word]) -> T {
        E::centre::<T>(E::rank(words[0])).at_most(T::of(1.0)).logarithm().fma(-self.scale, self.displacement)
    }
}

/// One with probability `p`, and otherwise zero.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bernoulli {
    pub p: f64,
}

impl<E: Engine> Law<E> for Bernoulli {
    type Sample = u32;

    #[inline(always)]
    fn sample(&self, words: &[E::Word]) -> u32 {
        let threshold = (self.p * E::MODULUS as f64 + 0.5) as u64;
        u32::from(E::rank(words[0]).into() < threshold)
    }
}
