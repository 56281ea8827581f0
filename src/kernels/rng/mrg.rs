//! L'Ecuyer's combined multiple recursive generator MRG32k3a (1999).

use super::engine::{Engine, powers};

/// A jump over `k` values: `z^k` modulo the recurrence's polynomial, lowest coefficient first. The value `k` places
/// after any other is its product with that value and the two after it.
type Polynomial = [u32; 3];

/// `x[n + 3] = FACTOR x[n + AT] - OLDEST x[n]` modulo `2^32 - GAP`, where a high word counts `GAP` times.
struct Recurrence<const GAP: u32, const OLDEST: u32, const FACTOR: u32, const AT: usize>;

type First = Recurrence<209, 810_728, 1_403_580, 1>;
type Second = Recurrence<22853, 1_370_589, 527_612, 2>;

impl<const GAP: u32, const OLDEST: u32, const FACTOR: u32, const AT: usize> Recurrence<GAP, OLDEST, FACTOR, AT> {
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

    #[inline(always)]
    const fn dot(a: [u32; 3], b: [u32; 3]) -> u32 {
        let first = Self::fold(a[0] as u64 * b[0] as u64);
        let second = Self::fold(a[1] as u64 * b[1] as u64);
        Self::finish(first + second + Self::fold(a[2] as u64 * b[2] as u64))
    }

    /// The coefficients are below 2^21, so the sum has room.
    #[inline(always)]
    const fn stepped(x: [u32; 3]) -> [u32; 3] {
        [x[1], x[2], Self::finish(Self::fold(FACTOR as u64 * x[AT] as u64 + OLDEST as u64 * (Self::M - x[0]) as u64))]
    }

    #[inline(always)]
    const fn jumped(state: [u32; 3], jump: Polynomial) -> [u32; 3] {
        let next = Self::stepped(state);
        [Self::dot(jump, state), Self::dot(jump, next), Self::dot(jump, Self::stepped(next))]
    }

    /// The jump over one more value.
    const fn longer([a, b, top]: Polynomial) -> Polynomial {
        let mut jump = [Self::finish(Self::fold(OLDEST as u64 * (Self::M - top) as u64)), a, b];
        jump[AT] = Self::finish(Self::fold(jump[AT] as u64 + FACTOR as u64 * top as u64));
        jump
    }

    const fn joined(a: Polynomial, b: Polynomial) -> Polynomial {
        let (c, d) = (Self::longer(b), Self::longer(Self::longer(b)));
        [Self::dot(a, [b[0], c[0], d[0]]), Self::dot(a, [b[1], c[1], d[1]]), Self::dot(a, [b[2], c[2], d[2]])]
    }

    fn holds(state: [u32; 3]) -> bool {
        state != [0; 3] && state.iter().all(|&word| word < Self::M)
    }
}

type Jump = [Polynomial; 2];

const fn joined(a: &Jump, b: &Jump) -> Jump {
    [First::joined(a[0], b[0]), Second::joined(a[1], b[1])]
}

const fn doubled(jump: Jump) -> Jump {
    joined(&jump, &jump)
}

static POWERS: [Jump; 64] = powers!([[0, 1, 0]; 2], doubled);

/// [`MULTIPLES`] covers the bits of a skip from here on, six at a time. They tell a launch's threads apart.
const LOWEST_DIGIT: u32 = 4;

/// For each digit, the jumps for its values from 1 to 63. A jump for each bit would take a thread longer than its draws.
static MULTIPLES: [[Jump; 63]; 4] = {
    let (mut table, mut digit) = ([[POWERS[0]; 63]; 4], 0);
    while digit < table.len() {
        let (unit, mut index) = (POWERS[LOWEST_DIGIT as usize + 6 * digit], 0);
        while index < 63 {
            table[digit][index] = if index == 0 { unit } else { joined(&table[digit][index - 1], &unit) };
            index += 1;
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
    type Jump = Jump;

    const MODULUS: u64 = First::M as u64;
    const HAS_DEAR_JUMPS: bool = true;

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
            *self = Self { x: First::stepped(self.x), y: Second::stepped(self.y) };
            let (x, y) = (self.x[2], self.y[2]);
            *word = x.wrapping_sub(y).wrapping_add(if x < y { First::M } else { 0 });
        }
    }

    #[inline(always)]
    fn power(exponent: u32) -> Self::Jump {
        POWERS[exponent as usize % 64]
    }

    #[inline(always)]
    fn for_jumps(mut outputs: u64, mut each: impl FnMut(&Self::Jump)) {
        while outputs != 0 {
            let lowest = outputs.trailing_zeros();
            let digit = lowest.wrapping_sub(LOWEST_DIGIT) / 6;
            let (jump, done) = match MULTIPLES.get(digit as usize) {
                Some(multiples) => {
                    let shift = LOWEST_DIGIT + 6 * digit;
                    (&multiples[((outputs >> shift) as usize % 64).max(1) - 1], 63 << shift)
                }
                None => (&POWERS[lowest as usize % 64], 1 << lowest),
            };
            each(jump);
            outputs &= !done;
        }
    }

    fn joined(first: &Jump, second: &Jump) -> Jump {
        joined(first, second)
    }

    #[inline(always)]
    fn jumped(self, &[x, y]: &Jump) -> Self {
        Self { x: First::jumped(self.x, x), y: Second::jumped(self.y, y) }
    }
}
