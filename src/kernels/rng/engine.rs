//! What the distributions need of an engine.

use super::super::float::Float;

/// An engine's output: `u32` or `u64`.
pub trait Word: Copy + Default + Ord + Into<u64> {
    fn low_bits_of(value: u64) -> Self;
}

impl Word for u32 {
    #[inline(always)]
    fn low_bits_of(value: u64) -> Self {
        value as u32
    }
}

impl Word for u64 {
    #[inline(always)]
    fn low_bits_of(value: u64) -> Self {
        value
    }
}

/// Consecutive outputs that a GPU thread makes at once.
pub const RUN: usize = 4;

/// A position in a stream of outputs. Implementers are `#[repr(C)]` and made of `u32`s or `u64`s without padding.
pub trait Engine: Copy {
    type Word: Word;
    /// A fixed distance along the stream, in the form that is quickest to apply. It is laid out as in C.
    type Jump: Copy;

    /// [`rank`](Self::rank) is uniform below this.
    const MODULUS: u64;
    /// The most blocks worth launching, if threads take turns. Each thread pays for a skip to its first run.
    const MAX_BLOCKS: u32 = 1 << 11;
    /// Whether a jump takes longer than a run does.
    const HAS_DEAR_JUMPS: bool = false;

    /// The start of oneMKL's stream for `seed`.
    fn seeded(seed: u64) -> Self;

    /// Whether the engine can reach this state. Restored states are checked with it.
    fn is_valid(&self) -> bool;

    /// Writes the next outputs and moves past them.
    fn fill(&mut self, words: &mut [Self::Word]);

    /// Gives `each` the runs that start here and then every `2^exponent` outputs, where `exponent` is from 2 to 33.
    #[inline(always)]
    fn for_runs(mut self, exponent: u32, runs: u32, mut each: impl FnMut(&[Self::Word])) {
        let jump = Self::power(exponent);
        for _ in 0..runs {
            let (mut words, mut ahead) = ([Self::Word::default(); RUN], self);
            ahead.fill(&mut words);
            each(&words);
            self = if exponent == RUN.ilog2() { ahead } else { self.jumped(&jump) };
        }
    }

    /// The jump over `2^exponent` outputs, for an exponent below 64.
    fn power(exponent: u32) -> Self::Jump;

    /// The jump that goes as far as both together.
    fn joined(first: &Self::Jump, second: &Self::Jump) -> Self::Jump;

    fn jumped(self, jump: &Self::Jump) -> Self;

    /// Gives `each` a few jumps that add up to `outputs`.
    #[inline(always)]
    fn for_jumps(mut outputs: u64, mut each: impl FnMut(&Self::Jump)) {
        while outputs != 0 {
            each(&Self::power(outputs.trailing_zeros()));
            outputs &= outputs - 1;
        }
    }

    #[inline(always)]
    fn skipped(mut self, outputs: u64) -> Self {
        Self::for_jumps(outputs, |jump| self = self.jumped(jump));
        self
    }

    /// The jump over `outputs`, unless there are none.
    fn jump_over(outputs: u64) -> Option<Self::Jump> {
        let mut whole = None;
        Self::for_jumps(outputs, |jump| whole = Some(whole.map_or(*jump, |whole| Self::joined(&whole, jump))));
        whole
    }

    /// Skips a 192-bit number of outputs, given low word first.
    #[inline]
    fn skipped_far(mut self, [low, middle, high]: [u64; 3]) -> Self {
        let (mut rest, mut jump) = (u128::from(high) << 64 | u128::from(middle), Self::power(63));
        while rest != 0 {
            jump = Self::joined(&jump, &jump);
            if rest & 1 == 1 {
                self = self.jumped(&jump);
            }
            rest >>= 1;
        }
        self.skipped(low)
    }

    /// The output as a number below the modulus, ordered as its uniform is.
    #[inline(always)]
    fn rank(word: Self::Word) -> Self::Word {
        word
    }

    /// Maps an output from `low` to `high`, rounding as oneMKL does. The result may touch or just pass either end.
    #[inline(always)]
    fn spread<T: Float>(word: Self::Word, low: T, high: T) -> T {
        let rank: u64 = word.into();
        if Self::MODULUS.is_power_of_two() {
            T::of_u64(rank) * T::of(1.0 / Self::MODULUS as f64) * (high - low) + low
        } else {
            T::of(f64::from(rank as u32) * ((high.wide() - low.wide()) * (1.0 / Self::MODULUS as f64)) + low.wide())
        }
    }

    /// The middle of the cell of (0, 1) that `rank` stands for, which is never zero.
    #[inline(always)]
    fn centre<T: Float>(rank: Self::Word) -> T {
        let rank: u64 = rank.into();
        let rank = if Self::MODULUS <= 1 << 32 { T::of_u32(rank as u32) } else { T::of_u64(rank) };
        rank.fma(T::of(1.0 / Self::MODULUS as f64), T::of(0.5 / Self::MODULUS as f64))
    }
}

/// The table of `$first` doubled 0 to 63 times, made at compile time.
macro_rules! powers {
    ($first:expr, $doubled:path) => {{
        let mut table = [$first; 64];
        let mut exponent = 1;
        while exponent < 64 {
            table[exponent] = $doubled(table[exponent - 1]);
            exponent += 1;
        }
        table
    }};
}

pub(super) use powers;
