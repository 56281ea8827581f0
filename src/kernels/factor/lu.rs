//! getrf.
//!
//! Rows stay in their lanes, and each only remembers the position to which the swaps have brought it. A step is one long
//! chain of dependent instructions, so whatever is rare is kept off it: ties, tiny pivots, infinities and NaNs.

use core::hint::select_unpredictable as select;

use super::super::float::Float;
use super::super::lanes::each_lane;
use super::super::number::Number;
use super::super::solver::{Cause, Sink};
use super::super::thread::{Grid, Kernel, Thread, WARP};
use super::Divisor;
use super::team::{Members, Rows, Shape, Team, pick};

/// LU with partial pivoting. The 1-based row swaps of the members follow one another without gaps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lu<T, const N: usize, const ROWS: usize> {
    pub sink: Sink,
    pub pivots: *mut i32,
    pub a: Members<T>,
}

/// The bits of an element's size, from the top down. They order as sizes do.
#[inline(always)]
fn size_bits<T: Number>(value: T) -> u64 {
    let size = value.size();
    // SAFETY: a part is an `f32` or an `f64`, and is read as the integer of its width.
    unsafe {
        match size_of::<T::Part>() {
            4 => u64::from(core::mem::transmute_copy::<_, u32>(&size)) << 33,
            _ => core::mem::transmute_copy::<_, u64>(&size) << 1,
        }
    }
}

/// A row's claim to be the pivot: a set bit, one digit of its element's size, and a tag of its position and its rank.
/// The first of the largest elements has the largest claim, and a row that is done has zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim(u32);

impl Claim {
    const DIGIT: u32 = 21;
    const TAG: u32 = 10;

    #[inline(always)]
    fn new(size: u64, digit: u32, position: u32, rank: u32) -> Self {
        let size = (size << (digit * Self::DIGIT) >> (64 - Self::DIGIT)) as u32;
        Self(size << Self::TAG | ((1 << 31 | 31 << 5 | rank) - (position << 5)))
    }

    #[inline(always)]
    fn position(self) -> u32 {
        !self.0 >> 5 & 31
    }

    #[inline(always)]
    fn rank(self) -> u32 {
        self.0 & 31
    }

    /// Whether only their tags differ, if anything does.
    #[inline(always)]
    fn ties(self, other: Self) -> bool {
        self.0 ^ other.0 < 1 << Self::TAG
    }
}

/// One lane's part of a factorisation.
struct Elimination<'a, 'b, H, T, const N: usize, const ROWS: usize> {
    team: &'a Team<'b, H, T, N, ROWS>,
    rows: Rows<T, N, ROWS>,
    positions: [u32; ROWS],
    first_zero: u32,
    /// The same in the whole warp.
    is_ordinary: bool,
}

/// Whether the elements have finite squares, so that none can overflow however much the elimination makes it grow.
#[inline(always)]
fn is_ordinary<T: Number, const N: usize, const ROWS: usize>(rows: &Rows<T, N, ROWS>) -> bool {
    let add_squares =
        |sums: [T; ROWS], column: &[T; ROWS]| each_lane(|slot| column[slot].times_plus(column[slot], sums[slot]));
    let sums = rows.0.iter().fold([T::ZERO; ROWS], add_squares);
    !sums.into_iter().fold(T::ZERO, |zero, sum| sum.times_plus(T::ZERO, zero)).has_nan()
}

impl<H: Thread, T: Number, const N: usize, const ROWS: usize> Elimination<'_, '_, H, T, N, ROWS> {
    #[inline(always)]
    fn is_left(&self, j: u32) -> [bool; ROWS] {
        each_lane(|slot| (self.positions[slot] >= j) & (self.positions[slot] < self.team.a.rows))
    }

    /// The claims of this lane's rows by one `digit` of `sizes`, the largest of them, and the largest in the team.
    #[inline(always)]
    fn compete(&self, sizes: [u64; ROWS], digit: u32, competes: [bool; ROWS]) -> ([Claim; ROWS], Claim, Claim) {
        let Team { thread, rank, .. } = *self.team;
        let claims = each_lane(|slot| {
            Claim(select(competes[slot], Claim::new(sizes[slot], digit, self.positions[slot], rank).0, 0))
        });
        let own = claims.into_iter().fold(0, |best, claim| claim.0.max(best));
        // Three shuffles at once take little longer than one, and halve the number of rounds.
        let mut best = own;
        for round in 0..(N / ROWS).ilog2().div_ceil(2) {
            let offer = best;
            for distance in (1..4).map(|multiple| multiple << (2 * round)) {
                if distance < (N / ROWS) as u32 {
                    best = best.max(thread.shuffle_word(offer, thread.lane() ^ distance));
                }
            }
        }
        (claims, Claim(own), Claim(best))
    }

    /// The claim of column `j`'s pivot, and this lane's elements divided by it.
    #[inline(always)]
    fn choose(&mut self, j: u32) -> (Claim, [T; ROWS]) {
        let (team, column) = (self.team, self.rows.0[0]);
        let (claims, own, best) = self.compete(each_lane(|slot| size_bits(column[slot])), 0, self.is_left(j));
        let least = Claim::new(size_bits(T::Part::LEAST_NORMAL), 0, 31, 0);
        // Each lane inverts its own candidate while the claims go round. Division is slow for tiny numbers, so a lane
        // without one takes any other number that the compiler does not know.
        let spare = T::of_real(T::Part::of_u32(team.a.cols));
        let reciprocal = T::ONE.over(select(own >= least, pick(column, each_lane(|slot| claims[slot] == own)), spare));
        // SAFETY: a number has no padding.
        let reciprocal = unsafe { team.of_rank(reciprocal, best.rank()) };
        let is_unclear = claims.into_iter().fold(best < least, |any, claim| any | (claim.ties(best) & (claim != best)));
        match team.thread.ballot(is_unclear | !self.is_ordinary) {
            0 => (best, each_lane(|slot| column[slot] * reciprocal)),
            _ => self.choose_carefully(j),
        }
    }

    /// As [`choose`](Self::choose), by every digit. As in LAPACK, a NaN is the pivot only if it is on the diagonal.
    #[inline(always)]
    fn choose_carefully(&mut self, j: u32) -> (Claim, [T; ROWS]) {
        let (team, column) = (self.team, self.rows.0[0]);
        let sizes =
            each_lane(|slot| select(column[slot].has_nan() & (self.positions[slot] != j), 0, size_bits(column[slot])));
        let (mut competes, mut best) = (self.is_left(j), Claim(0));
        for digit in 0..(8 * size_of::<T::Part>() as u32 - 1).div_ceil(Claim::DIGIT) {
            let claims;
            (claims, _, best) = self.compete(sizes, digit, competes);
            competes = each_lane(|slot| competes[slot] & claims[slot].ties(best));
        }
        // The last columns of a wide matrix have no pivot, and swap nothing.
        best = select(j < team.a.rows, best, Claim::new(0, 0, j, 0));
        // SAFETY: a number has no padding.
        let pivot = unsafe {
            team.of_rank(pick(column, each_lane(|slot| self.positions[slot] == best.position())), best.rank())
        };
        self.first_zero = select(pivot == T::ZERO, self.first_zero.min(j), self.first_zero);
        let divisor = Divisor::new(select(pivot == T::ZERO, T::ONE, pivot));
        (best, each_lane(|slot| divisor.divide(column[slot])))
    }

    /// Finishes column `j` in the tile, and eliminates it from the rest.
    ///
    /// # Safety
    ///
    /// The whole warp takes each step in turn, for each column of the matrix.
    #[inline(always)]
    unsafe fn step(&mut self, j: u32) {
        let (team, old, len) = (self.team, self.positions, self.team.a.cols - j);
        let (claim, multipliers) = self.choose(j);
        let is_pivot: [bool; ROWS] = each_lane(|slot| old[slot] == claim.position());
        self.positions =
            each_lane(|slot| select(is_pivot[slot], j, select(old[slot] == j, claim.position(), old[slot])));
        let is_below: [bool; ROWS] = each_lane(|slot| self.positions[slot] > j);
        let steps = team.a.rows.min(team.a.cols);
        // SAFETY: the caller's promise. The word is one of this team's, and the cells are in this lane's own rows.
        unsafe {
            if team.rank == 0 && j < steps {
                *team.words().add((team.index * steps + j) as usize) = claim.position() + 1;
            }
            // Rows that are done go on being updated, by a factor of zero. Only a number that is not finite changes
            // them then, so where there may be one, a row leaves the registers as soon as it is done.
            if !self.is_ordinary {
                let start = team.cell(pick(each_lane(|slot| team.row(slot)), is_pivot), j);
                let len = select(claim.rank() == team.rank && j < steps, len, 0);
                #[expect(clippy::needless_range_loop, reason = "a loop with `skip` is not unrolled")]
                for place in 1..N {
                    if (place as u32) < len {
                        *start.add(place * Shape::<T, N, ROWS>::PITCH as usize) = pick(self.rows.0[place], is_pivot);
                    }
                }
            }
            for slot in 0..ROWS {
                if self.is_ordinary | (old[slot] >= j) {
                    let element = select(is_below[slot], multipliers[slot], self.rows.0[0][slot]);
                    *team.cell(team.rank, j).add(slot * (N / ROWS)) = element;
                }
            }
            let factors: [T; ROWS] = each_lane(|slot| select(is_below[slot], -multipliers[slot], T::ZERO));
            self.rows.advance(len, |_, column| {
                let above = team.of_rank(pick(column, is_pivot), claim.rank());
                each_lane(|slot| above.times_plus(factors[slot], column[slot]))
            });
        }
    }
}

impl<T: Number, const N: usize, const ROWS: usize> Kernel for Lu<T, N, ROWS> {
    fn grid(&self) -> Grid {
        Shape::<T, N, ROWS>::grid(self.a.count, 1)
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let (a, n) = (self.a, N as u32);
        let is_square = N == 1 || (a.rows == n && a.cols == n);
        // Wider elements are bound by memory either way.
        let is_packed = size_of::<T>() == 4 && a.step == n * n && (N == 1 || (a.ld == n && !a.is_row_major));
        let square = Members { rows: n, cols: n, conjugate: false, ..a };
        // Counting costs the smallest members more than their arithmetic, so the compiler is told what it can be.
        // SAFETY: the caller's promise, for the same members each way.
        unsafe {
            if N > 2 || !is_square {
                self.factor(thread);
            } else if is_packed {
                Self { a: Members { ld: n, step: n * n, is_row_major: false, ..square }, ..*self }.factor(thread);
            } else {
                Self { a: square, ..*self }.factor(thread);
            }
        }
    }
}

impl<T: Number, const N: usize, const ROWS: usize> Lu<T, N, ROWS> {
    /// # Safety
    ///
    /// As for [`Kernel::run`].
    #[inline(always)]
    unsafe fn factor(&self, thread: &impl Thread) {
        let Some(team) = &Team::<_, T, N, ROWS>::new(thread, self.a, Shape::<T, N, ROWS>::warp(thread)) else { return };
        // SAFETY: the caller's promise. Between barriers a lane touches only its own rows of the tile. Only rows that
        // exist compete, so the positions stay a permutation and the swaps are in range.
        unsafe {
            team.load(false);
            let (rows, positions) = (team.rows(), each_lane(|slot| team.row(slot)));
            let is_ordinary = thread.ballot(!is_ordinary(&rows)) == 0;
            let mut lane = Elimination { team, rows, positions, first_zero: u32::MAX, is_ordinary };
            for j in 0..self.a.cols {
                lane.step(j);
            }

            // Finding its place afresh, by a number that the compiler cannot see through, frees registers in the loop.
            let group = thread.shuffle_word(Shape::<T, N, ROWS>::warp(thread), 0);
            let Some(team) = Team::<_, T, N, ROWS>::new(thread, self.a, group) else { return };
            let rows = team.rows();
            thread.warp_barrier();
            for (j, column) in rows.0.iter().enumerate() {
                (0..ROWS).for_each(|slot| *team.cell(lane.positions[slot], j as u32) = column[slot]);
            }
            // A matrix of one element is its own factor.
            if N > 1 {
                team.store(false);
            }
            let steps = self.a.rows.min(self.a.cols);
            let pivots = self.pivots.add(team.first_member as usize * steps as usize);
            for index in (0..ROWS as u32).map(|turn| turn * WARP + thread.lane()) {
                if index < team.a.count * steps {
                    *pivots.add(index as usize) = *team.words().add(index as usize) as i32;
                }
            }
            if lane.first_zero < steps && team.rank == 0 && team.writes() {
                self.sink.fail(team.member(), Cause::Singular, lane.first_zero as usize);
            }
        }
    }
}
