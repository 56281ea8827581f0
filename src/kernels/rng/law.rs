//! The distributions that turn one output into one sample.

use super::super::float::Float;
use super::super::lanes::each_lane;
use super::engine::{Engine, RUN, Word};
use super::math::Special;

/// A distribution with checked parameters.
pub trait Law<E: Engine>: Copy {
    type Sample: Copy;

    /// Engine outputs for each sample: 1 or 2.
    const OUTPUTS: usize = 1;

    fn sample(&self, words: &[E::Word]) -> Self::Sample;

    /// The samples of a run, followed by copies of the first if they take two outputs each.
    #[inline(always)]
    fn samples(&self, words: &[E::Word]) -> [Self::Sample; RUN] {
        let mut samples = [self.sample(words); RUN];
        for index in 1..RUN / Self::OUTPUTS {
            samples[index] = self.sample(&words[index * Self::OUTPUTS..]);
        }
        samples
    }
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

impl<T: Special> Normal<T> {
    #[inline(always)]
    pub(super) fn of_standard(&self, standard: T) -> T {
        let gaussian = standard.fma(self.std_dev, self.mean);
        if self.scale == T::of(0.0) { gaussian } else { gaussian.exponential().fma(self.scale, self.displacement) }
    }

    #[inline(always)]
    fn of_words<E: Engine, const N: usize>(&self, words: &[E::Word]) -> [T; N] {
        let ranks: [_; N] = each_lane(
            #[inline(always)]
            |lane| E::rank(words[lane]),
        );
        // Counting from the nearer end, in integers, gives both tails the output's full resolution.
        let sizes: [T; N] = T::upper_quantiles(each_lane(
            #[inline(always)]
            |lane| E::centre(ranks[lane].min(E::Word::low_bits_of(E::MODULUS - 1 - ranks[lane].into()))),
        ));
        each_lane(
            #[inline(always)]
            |lane| self.of_standard(sizes[lane].with_sign(ranks[lane].into() < E::MODULUS / 2)),
        )
    }
}

impl<E: Engine, T: Special> Law<E> for Normal<T> {
    type Sample = T;

    #[inline(always)]
    fn sample(&self, words: &[E::Word]) -> T {
        self.of_words::<E, 1>(words)[0]
    }

    #[inline(always)]
    fn samples(&self, words: &[E::Word]) -> [T; RUN] {
        self.of_words::<E, RUN>(words)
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
