//! L'Ecuyer's combined multiple recursive generator MRG32k3a (1999).

use super::super::lanes::each_lane;
use super::engine::{Engine, for_powers, powers};

type Matrix = [[u32; 3]; 3];

/// Arithmetic modulo `2^32 - GAP`, where the high word of a number counts `GAP` times.
struct Modulus<const GAP: u32>;

type First = Modulus<209>;
type Second = Modulus<22853>;

impl<const GAP: u32> Modulus<GAP> {
    const M: u32 = GAP.wrapping_neg();

    /// A congruent number below 2^47.
    #[inline(always)]
    const fn fold(value: u64) -> u64 {
        (value >> 32) * GAP as u64 + (value as u32 as u64)
    }

    /// The residue of a sum of up to three folded numbers.
    #[inline(always)]
    const fn finish(value: u64) -> u32 {
        let (sum, carried) = (value as u32).overflowing_add((value >> 32) as u32 * GAP);
        if carried || sum >= Self::M { sum.wrapping_add(GAP) } else { sum }
    }

    /// `a x - b y`, for coefficients below 2^21.
    #[inline(always)]
    const fn difference(a: u64, x: u32, b: u64, y: u32) -> u32 {
        Self::finish(Self::fold(a * x as u64 + b * (Self::M - y) as u64))
    }

    #[inline(always)]
    const fn dot(a: [u32; 3], b: [u32; 3]) -> u32 {
        let first = Self::fold(a[0] as u64 * b[0] as u64);
        let second = Self::fold(a[1] as u64 * b[1] as u64);
        Self::finish(first + second + Self::fold(a[2] as u64 * b[2] as u64))
    }

    #[inline(always)]
    const fn apply(matrix: &Matrix, state: [u32; 3]) -> [u32; 3] {
        [Self::dot(matrix[0], state), Self::dot(matrix[1], state), Self::dot(matrix[2], state)]
    }

    const fn product(a: &Matrix, b: &Matrix) -> Matrix {
        let columns = [[b[0][0], b[1][0], b[2][0]], [b[0][1], b[1][1], b[2][1]], [b[0][2], b[1][2], b[2][2]]];
        [Self::apply(&columns, a[0]), Self::apply(&columns, a[1]), Self::apply(&columns, a[2])]
    }

    fn holds(state: [u32; 3]) -> bool {
        state != [0; 3] && state.iter().all(|&word| word < Self::M)
    }
}

const X_MIDDLE: u32 = 1_403_580;
const X_OLDEST: u32 = 810_728;
const Y_NEWEST: u32 = 527_612;
const Y_OLDEST: u32 = 1_370_589;

const STEP: [Matrix; 2] = [
    [[0, 1, 0], [0, 0, 1], [First::M - X_OLDEST, X_MIDDLE, 0]],
    [[0, 1, 0], [0, 0, 1], [Second::M - Y_OLDEST, 0, Y_NEWEST]],
];

static POWERS: [[Matrix; 2]; 64] = powers!(STEP, square_both);

const fn product(a: &[Matrix; 2], b: &[Matrix; 2]) -> [Matrix; 2] {
    [First::product(&a[0], &b[0]), Second::product(&a[1], &b[1])]
}

const fn square_both(jump: [Matrix; 2]) -> [Matrix; 2] {
    product(&jump, &jump)
}

/// The bits of a skip that [`MULTIPLES`] covers, six at a time. They tell a launch's threads apart.
const DIGITS: [usize; 3] = [3, 9, 15];

/// For each digit, the jumps for its values from 1 to 63. A jump for each bit would take a thread longer than its draws.
///
/// The value is the last index, so that the lanes of a warp read side by side.
static MULTIPLES: [[[u32; 63]; 18]; 3] = {
    let (mut table, mut digit) = ([[[0; 63]; 18]; 3], 0);
    while digit < DIGITS.len() {
        let (mut jump, mut index) = (POWERS[DIGITS[digit]], 0);
        while index < 63 {
            let mut word = 0;
            while word < 18 {
                table[digit][word][index] = jump[word / 9][word / 3 % 3][word % 3];
                word += 1;
            }
            (jump, index) = (product(&jump, &POWERS[DIGITS[digit]]), index + 1);
        }
        digit += 1;
    }
    table
};

/// The last three values of each recurrence, oldest first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mrg32k3a {
    x: [u32; 3],
    y: [u32; 3],
}

impl Engine for Mrg32k3a {
    type Word = u32;
    type Jump = [Matrix; 2];

    const MODULUS: u64 = First::M as u64;
    const RUN: usize = 8;
    const MAX_BLOCKS: u32 = 1 << 9;

    /// oneMKL's seeds have 32 bits. Any more are added to the second word.
    fn seeded(seed: u64) -> Self {
        Self { x: [seed as u32 % First::M, (((seed >> 32) + 1) % Self::MODULUS) as u32, 1], y: [1; 3] }
    }

    fn is_valid(&self) -> bool {
        First::holds(self.x) && Second::holds(self.y)
    }

    #[inline(always)]
    fn fill(&mut self, words: &mut [u32]) {
        for word in words {
            let Self { x, y } = *self;
            let new_x = First::difference(X_MIDDLE.into(), x[1], X_OLDEST.into(), x[0]);
            let new_y = Second::difference(Y_NEWEST.into(), y[2], Y_OLDEST.into(), y[0]);
            *self = Self { x: [x[1], x[2], new_x], y: [y[1], y[2], new_y] };
            *word = new_x.wrapping_sub(new_y).wrapping_add(if new_x < new_y { First::M } else { 0 });
        }
    }

    #[inline(always)]
    fn power(exponent: u32) -> Self::Jump {
        POWERS[exponent as usize % 64]
    }

    #[inline(always)]
    fn for_jumps(mut outputs: u64, mut each: impl FnMut(&Self::Jump)) {
        for (multiples, shift) in MULTIPLES.iter().zip(DIGITS) {
            if let Some(index) = ((outputs >> shift) as usize % 64).checked_sub(1) {
                each(&each_lane(|half| each_lane(|i| each_lane(|j| multiples[9 * half + 3 * i + j][index]))));
            }
            outputs &= !(63 << shift);
        }
        for_powers::<Self>(outputs, each);
    }

    fn joined(first: &Self::Jump, second: &Self::Jump) -> Self::Jump {
        product(first, second)
    }

    #[inline(always)]
    fn jumped(self, jump: &Self::Jump) -> Self {
        Self { x: First::apply(&jump[0], self.x), y: Second::apply(&jump[1], self.y) }
    }
}
