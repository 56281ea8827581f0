//! Where a warp's members lie in global memory, in shared memory and in registers.

use core::hint::select_unpredictable as select;

use super::super::lanes::each_lane;
use super::super::number::Number;
use super::super::thread::{Grid, Thread, WARP};

/// Equally shaped matrices. No extent is zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Members<T> {
    pub first: *mut T,
    pub count: u32,
    pub rows: u32,
    pub cols: u32,
    pub ld: u32,
    pub step: u32,
    pub is_row_major: bool,
    /// Only for matrices that are not written.
    pub conjugate: bool,
}

impl Members<()> {
    /// With `count`, `ld` and `step` below this, a warp can find its elements in 32 bits.
    pub const LIMIT: usize = 1 << 26;
}

/// One lane of the team that works on a member.
pub(super) struct Team<'a, H, T, const N: usize, const ROWS: usize> {
    pub thread: &'a H,
    /// The members of this warp alone.
    pub a: Members<T>,
    /// The warp's first member, counted from the start of the batch.
    pub first_member: u32,
    /// This team's index in its warp. Teams past the end of the batch repeat its last member, and write nothing.
    pub index: u32,
    /// This lane's index in its team.
    pub rank: u32,
    tiles: *mut T,
}

/// The sizes that follow from a team's shape.
pub(super) struct Shape<T, const N: usize, const ROWS: usize>(T);

impl<T, const N: usize, const ROWS: usize> Shape<T, N, ROWS> {
    pub const LANES: u32 = (N / ROWS) as u32;
    const TEAMS: u32 = WARP / Self::LANES;
    /// In a block. A warp of the smallest members ends sooner than the card can start another block.
    const WARPS: u32 = if N <= 2 { 8 } else { 2 };
    /// From one column of a tile to the next, and from one tile to the next. The padding spreads them over the banks.
    pub const PITCH: u32 = N as u32 + (N >= 16) as u32;
    const TILE: u32 = (N as u32 * Self::PITCH) | Self::LANES;
    /// A warp's tiles, and then a word for each of their rows.
    const BYTES: u32 = (Self::TEAMS * (Self::TILE * size_of::<T>() as u32 + N as u32 * 4)).next_multiple_of(16);

    /// A grid that gives each of `count` members to `copies` teams.
    pub fn grid(count: u32, copies: u32) -> Grid {
        let blocks = (count.div_ceil(Self::TEAMS) * copies).div_ceil(Self::WARPS);
        Grid { blocks, threads: Self::WARPS * WARP, shared_bytes: Self::WARPS * Self::BYTES }
    }

    /// This thread's warp, counted through the grid.
    #[inline(always)]
    pub fn warp(thread: &impl Thread) -> u32 {
        thread.block() * Self::WARPS + thread.index() / WARP
    }
}

impl<'a, H: Thread, T: Number, const N: usize, const ROWS: usize> Team<'a, H, T, N, ROWS> {
    const LANES: u32 = Shape::<T, N, ROWS>::LANES;
    const TEAMS: u32 = Shape::<T, N, ROWS>::TEAMS;
    const PITCH: u32 = Shape::<T, N, ROWS>::PITCH;
    const TILE: u32 = Shape::<T, N, ROWS>::TILE;
    /// The lanes that copy. If a turn covers several members it covers whole ones, which saves dividing in each turn.
    const COPIERS: u32 = if N * N < WARP as usize { WARP - WARP % (N * N) as u32 } else { WARP };
    /// At most twice `N * ROWS`.
    const TURNS: u32 = (Self::TEAMS * (N * N) as u32).div_ceil(Self::COPIERS);

    /// This lane, in a warp that takes the `group`th few of `all`. `None` if there are no more.
    #[inline(always)]
    pub fn new(thread: &'a H, all: Members<T>, group: u32) -> Option<Self> {
        let first_member = group * Self::TEAMS;
        let count = all.count.checked_sub(first_member + 1)?.min(Self::TEAMS - 1) + 1;
        let first = all.first.wrapping_add(first_member as usize * all.step as usize);
        let tiles =
            thread.shared::<T>().wrapping_byte_add((thread.index() / WARP * Shape::<T, N, ROWS>::BYTES) as usize);
        let (index, rank) = (thread.lane() / Self::LANES, thread.lane() % Self::LANES);
        Some(Self { thread, a: Members { first, count, ..all }, first_member, index, rank, tiles })
    }

    /// The member that this team reads.
    #[inline(always)]
    pub fn member(&self) -> usize {
        (self.first_member + self.index.min(self.a.count - 1)) as usize
    }

    #[inline(always)]
    pub fn writes(&self) -> bool {
        self.index < self.a.count
    }

    /// Which row this lane has in `slot`.
    #[inline(always)]
    pub fn row(&self, slot: usize) -> u32 {
        self.rank + slot as u32 * Self::LANES
    }

    /// An element of this team's tile, which is column-major.
    #[inline(always)]
    pub fn cell(&self, i: u32, j: u32) -> *mut T {
        self.tiles
            .wrapping_add((self.index * Self::TILE) as usize)
            .wrapping_add(j as usize * Self::PITCH as usize + i as usize)
    }

    /// `N` words of shared memory for each of the warp's teams.
    #[inline(always)]
    pub fn words(&self) -> *mut u32 {
        self.tiles.wrapping_add((Self::TEAMS * Self::TILE) as usize).cast()
    }

    /// The `value` that this team's lane `rank` passed.
    ///
    /// # Safety
    ///
    /// `V` has no padding.
    #[inline(always)]
    pub unsafe fn of_rank<V: Copy>(&self, value: V, rank: u32) -> V {
        // SAFETY: the caller's promise.
        if Self::LANES == 1 { value } else { unsafe { self.thread.shuffle(value, self.index * Self::LANES + rank) } }
    }

    /// Calls `visit` with each element that `lane` copies: its turn, its member, whether it exists, its offset in
    /// that member, and its cell. Neighbouring lanes go along a line of memory.
    #[inline(always)]
    fn walk(&self, lane: u32, only_lower: bool, mut visit: impl FnMut(usize, u32, bool, u32, *mut T)) {
        let (Members { rows, cols, ld, is_row_major, .. }, n) = (self.a, N as u32);
        let ([len, lines], pitches) =
            if is_row_major { ([cols, rows], [Self::PITCH, 1]) } else { ([rows, cols], [1, Self::PITCH]) };
        // After this many turns a lane is at the same place along a line again, so it has few sums to do.
        let period = if Self::COPIERS < WARP { 1 } else { n >> n.trailing_zeros() };
        // The lines that pass in that time must not straddle two members.
        const {
            assert!(
                N * N < WARP as usize || N.is_power_of_two() || N.is_multiple_of(WARP as usize >> N.trailing_zeros())
            )
        };
        for turn in 0..Self::TURNS {
            let (own, passed) = (turn % period * Self::COPIERS + lane, turn / period * period * Self::COPIERS);
            let (along, line, member) = (own % n, passed / n % n + own / n % n, passed / (n * n));
            let start = select(only_lower & is_row_major, along, 0);
            let span = select(along < len, select(only_lower & !is_row_major, along + 1, lines).wrapping_sub(start), 0);
            let corner = self.tiles.wrapping_add((own / (n * n) * Self::TILE + along * pitches[0]) as usize);
            let cell = corner.wrapping_add((line * pitches[1]) as usize).wrapping_add((member * Self::TILE) as usize);
            if Self::COPIERS == WARP || lane < Self::COPIERS.min(Self::TEAMS * n * n - passed) {
                visit(turn as usize, member + own / (n * n), line.wrapping_sub(start) < span, line * ld + along, cell);
            }
        }
    }

    /// Fills the warp's tiles, with zeros around each matrix.
    ///
    /// # Safety
    ///
    /// The matrices are valid, and the whole warp calls this.
    #[inline(always)]
    pub unsafe fn load(&self, only_lower: bool) {
        let (a, mut values) = (self.a, [[[T::ZERO; N]; ROWS]; 2]);
        let values = values.as_flattened_mut().as_flattened_mut();
        // All the reads come before the writes, so that they overlap.
        self.walk(self.thread.lane(), only_lower, |turn, member, exists, offset, _| {
            let at = a.first.wrapping_add((member.min(a.count - 1) * a.step + offset) as usize);
            // SAFETY: the caller's promise, and the element exists.
            values[turn] = if exists { unsafe { *at } } else { T::ZERO };
        });
        // SAFETY: the cell is in this warp's tiles, and no other lane has it.
        self.walk(self.thread.lane(), only_lower, |turn, _, _, _, cell| unsafe {
            *cell = values[turn].conjugate_if(a.conjugate);
        });
        self.thread.warp_barrier();
    }

    /// Writes the warp's tiles back.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and no other warp has these matrices.
    #[inline(always)]
    pub unsafe fn store(&self, only_lower: bool) {
        self.thread.warp_barrier();
        // A lane number that the compiler cannot see through stops it keeping the addresses of `load` in registers.
        let (a, lane) = (self.a, self.thread.shuffle_word(self.thread.lane(), self.thread.lane()) % WARP);
        let mut values = [[[T::ZERO; N]; ROWS]; 2];
        let values = values.as_flattened_mut().as_flattened_mut();
        // SAFETY: the cell is in this warp's tiles.
        self.walk(lane, only_lower, |turn, _, _, _, cell| values[turn] = unsafe { *cell });
        self.walk(lane, only_lower, |turn, member, exists, offset, _| {
            if exists & (member < a.count) {
                // SAFETY: the caller's promise. The element exists, and no other lane has it.
                unsafe { *a.first.add((member * a.step + offset) as usize) = values[turn] };
            }
        });
    }

    /// This lane's rows of the tile.
    ///
    /// # Safety
    ///
    /// The tile has been loaded, and no other lane is writing these rows.
    #[inline(always)]
    pub unsafe fn rows(&self) -> Rows<T, N, ROWS> {
        // SAFETY: the caller's promise.
        let at = |j: usize, slot: usize| unsafe { *self.cell(self.rank, j as u32).add(slot * Self::LANES as usize) };
        Rows(each_lane(|j| each_lane(|slot| at(j, slot))))
    }
}

/// What is left of a lane's rows, a column at a time. Each step moves them one place to the left, so that every step
/// runs the same instructions on the same registers.
pub(super) struct Rows<T, const N: usize, const ROWS: usize>(pub [[T; ROWS]; N]);

impl<T: Number, const N: usize, const ROWS: usize> Rows<T, N, ROWS> {
    /// Drops the first of `len` columns, and replaces each of the others by `update` of its place and itself. That may
    /// also be called for a few columns past the last.
    #[inline(always)]
    pub fn advance(&mut self, len: u32, update: impl Fn(usize, [T; ROWS]) -> [T; ROWS]) {
        for place in 1..N {
            // Asking only now and then lets the work on neighbouring columns overlap.
            if place % 4 == 1 && place as u32 >= len {
                break;
            }
            self.0[place - 1] = update(place, self.0[place]);
        }
    }
}

/// The element of `column` whose slot is `chosen`, or else the first.
#[inline(always)]
pub(super) fn pick<T: Copy, const ROWS: usize>(column: [T; ROWS], chosen: [bool; ROWS]) -> T {
    (1..ROWS).fold(column[0], |value, slot| select(chosen[slot], column[slot], value))
}
