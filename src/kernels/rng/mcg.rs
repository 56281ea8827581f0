//! Multiplicative congruential engines.

use core::marker::PhantomData;

use super::engine::{Engine, Word, powers};

pub type Mcg31 = Mcg<u32, { (1 << 31) - 1 }, 1_132_489_760>;
pub type Mcg59 = Mcg<u64, { 1 << 59 }, { 13u64.pow(13) }>;

/// Multiplies by `A` modulo `M`, which is a power of two or the prime 2^31 - 1. The state is the next output.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mcg<W, const M: u64, const A: u64>(u64, PhantomData<W>);

impl<W, const M: u64, const A: u64> Mcg<W, M, A> {
    const POWERS: &[u64; 64] = &powers!(A, Self::square);

    #[inline(always)]
    const fn product(a: u64, b: u64) -> u64 {
        if M.is_power_of_two() {
            return a.wrapping_mul(b) % M;
        }
        let wide = a as u32 as u64 * (b as u32 as u64);
        let folded = (wide & M) as u32 + (wide >> 31) as u32;
        (if folded >= M as u32 { folded - M as u32 } else { folded }) as u64
    }

    #[inline(always)]
    const fn square(a: u64) -> u64 {
        Self::product(a, a)
    }
}

impl<W: Word, const M: u64, const A: u64> Engine for Mcg<W, M, A> {
    type Word = W;
    type Jump = u64;

    const MODULUS: u64 = M;

    fn seeded(seed: u64) -> Self {
        Self((seed % M).max(1), PhantomData)
    }

    fn is_valid(&self) -> bool {
        (1..M).contains(&self.0)
    }

    #[inline(always)]
    fn fill(&mut self, words: &mut [W]) {
        for word in words {
            *word = W::low_bits_of(self.0);
            *self = self.jumped(&A);
        }
    }

    #[inline(always)]
    fn power(exponent: u32) -> u64 {
        Self::POWERS[exponent as usize % 64]
    }

    #[inline(always)]
    fn joined(first: &u64, second: &u64) -> u64 {
        Self::product(*first, *second)
    }

    #[inline(always)]
    fn jumped(self, jump: &u64) -> Self {
        Self(Self::product(self.0, *jump), PhantomData)
    }
}
