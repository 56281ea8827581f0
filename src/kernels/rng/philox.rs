//! Philox 4x32 with ten rounds (Salmon, Moraes, Dror and Shaw, 2011).

use super::super::float::Float;
use super::engine::Engine;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Philox {
    /// Low half first.
    counter: [u64; 2],
    key: u64,
    /// How many of the counter's four words are spent.
    spent: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Jump {
    /// Low half first.
    blocks: [u64; 2],
    /// Up to three words more.
    words: u64,
}

impl Jump {
    #[inline(always)]
    fn over(outputs: u64) -> Self {
        Self { blocks: [outputs / 4, 0], words: outputs % 4 }
    }
}

/// The four words that `key` gives for `counter`.
#[inline(always)]
pub fn block(key: u64, counter: [u32; 4]) -> [u32; 4] {
    let [mut a, mut b, mut c, mut d] = counter;
    let (mut k0, mut k1) = (key as u32, (key >> 32) as u32);
    for _ in 0..10 {
        let (p, q) = (u64::from(a) * 0xD251_1F53, u64::from(c) * 0xCD9E_8D57);
        [a, b, c, d] = [(q >> 32) as u32 ^ b ^ k0, q as u32, (p >> 32) as u32 ^ d ^ k1, p as u32];
        (k0, k1) = (k0.wrapping_add(0x9E37_79B9), k1.wrapping_add(0xBB67_AE85));
    }
    [a, b, c, d]
}

impl Philox {
    #[inline(always)]
    fn counter_words(&self) -> [u32; 4] {
        let [low, high] = self.counter;
        [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32]
    }
}

impl Engine for Philox {
    type Word = u32;
    type Jump = Jump;

    const MODULUS: u64 = 1 << 32;
    const MAX_BLOCKS: u32 = 1 << 12;

    fn seeded(seed: u64) -> Self {
        Self { counter: [0; 2], key: seed, spent: 0 }
    }

    fn is_valid(&self) -> bool {
        self.spent < 4
    }

    #[inline(always)]
    fn for_runs(mut self, exponent: u32, mut runs: u32, mut each: impl FnMut(&[u32])) {
        let (shift, spent) = (exponent - 2, self.spent as u32);
        while runs > 0 {
            let [mut low, b, c, d] = self.counter_words();
            // Until the low word wraps, the loop has no carries and part of the first rounds is constant.
            let count = (runs - 1).min(!low >> shift) + 1;
            for _ in 0..count {
                let mut words = block(self.key, [low, b, c, d]);
                if spent != 0 {
                    let here = Self { counter: [u64::from(b) << 32 | u64::from(low), self.counter[1]], ..self };
                    let ([_, x, y, z], [e, f, g, _]) = (words, block(self.key, here.skipped(4).counter_words()));
                    words = match spent {
                        1 => [x, y, z, e],
                        2 => [y, z, e, f],
                        _ => [z, e, f, g],
                    };
                }
                each(&words);
                low = low.wrapping_add(1 << shift);
            }
            (self, runs) = (self.skipped(u64::from(count) << exponent), runs - count);
        }
    }

    #[inline(always)]
    fn fill(&mut self, mut words: &mut [u32]) {
        while !words.is_empty() {
            let [low, b, c, d] = self.counter_words();
            // Stopping where the low word wraps keeps carries out of the loop, which then vectorises.
            let blocks = (words.len() as u64 / 4).min((1 << 32) - u64::from(low)) as usize;
            let done = if self.spent == 0 && blocks > 0 {
                for (index, four) in words.as_chunks_mut::<4>().0[..blocks].iter_mut().enumerate() {
                    *four = block(self.key, [low + index as u32, b, c, d]);
                }
                4 * blocks
            } else {
                let len = words.len().min(4 - self.spent as usize);
                words[..len].copy_from_slice(&block(self.key, [low, b, c, d])[self.spent as usize..][..len]);
                len
            };
            (*self, words) = (self.skipped(done as u64), &mut words[done..]);
        }
    }

    #[inline(always)]
    fn power(exponent: u32) -> Jump {
        Jump::over(1 << exponent)
    }

    #[inline(always)]
    fn joined(first: &Jump, second: &Jump) -> Jump {
        let whole = |[low, high]: [u64; 2]| u128::from(high) << 64 | u128::from(low);
        let words = first.words + second.words;
        let blocks = whole(first.blocks).wrapping_add(whole(second.blocks)).wrapping_add((words / 4).into());
        Jump { blocks: [blocks as u64, (blocks >> 64) as u64], words: words % 4 }
    }

    #[inline(always)]
    fn jumped(self, jump: &Jump) -> Self {
        let Jump { blocks, words } = Self::joined(&Jump { blocks: self.counter, words: self.spent % 4 }, jump);
        Self { counter: blocks, spent: words, ..self }
    }

    #[inline(always)]
    fn skipped(self, outputs: u64) -> Self {
        self.jumped(&Jump::over(outputs))
    }

    fn jump_over(outputs: u64) -> Option<Jump> {
        (outputs > 0).then_some(Jump::over(outputs))
    }

    #[inline(always)]
    fn rank(word: u32) -> u32 {
        word ^ (1 << 31)
    }

    #[inline(always)]
    fn spread<T: Float>(word: u32, low: T, high: T) -> T {
        let half = T::of(0.5);
        T::of_i32(word as i32) * T::of(1.0 / Self::MODULUS as f64) * (high - low) + (low * half + high * half)
    }
}
