//! Matrix products that are too small for a vendor's kernels: single ones, and batches of tiny ones.

use super::map::Mask;
use super::number::{Number, coefficient};
use super::thread::{Grid, Kernel, Thread, WARP};

/// How an input is stored. It is read in lines, which are contiguous.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Input {
    pub ld: u64,
    pub step: u64,
    /// Whether a line runs along the dimension that is summed over.
    pub lines_are_summed: bool,
    pub conjugate: bool,
}

/// `c = alpha a b + beta c` for each of `count` members, with `c` column-major. No extent is zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Product<T> {
    pub c: *mut T,
    pub from: [*const T; 2],
    /// Null where alpha or beta is one of `factors`.
    pub factors_at: [*const T; 2],
    pub factors: [T; 2],
    pub inputs: [Input; 2],
    pub ldc: u64,
    pub step: u64,
    pub count: u64,
    /// The rows and the columns of `c`.
    pub extents: [u32; 2],
    pub depth: u32,
    pub mask: Mask,
}

/// The rows of `a` or the columns of `b` that some threads work on, and a stretch of the sum.
#[derive(Clone, Copy)]
struct Panel<const WIDTH: u32, const DEPTH: u32> {
    input: usize,
    member: u64,
    first: u32,
    first_term: u32,
}

impl<const WIDTH: u32, const DEPTH: u32> Panel<WIDTH, DEPTH> {
    /// The extra element spreads the panel over all the banks of shared memory, whichever way it is written.
    const PITCH: u32 = WIDTH + 1;
    const CELLS: u32 = Self::PITCH * DEPTH;

    /// Reads this thread's `N` elements, with zeros outside the matrix. Neighbouring threads read along a line.
    ///
    /// # Safety
    ///
    /// The product's pointers are valid, and `N` times the number of threads is the panel's size.
    #[inline(always)]
    unsafe fn read<T: Number, const N: usize>(self, product: &Product<T>, thread: u32) -> [(u32, T); N] {
        let Input { ld, step, lines_are_summed, conjugate } = product.inputs[self.input];
        // A thread keeps its place along the lines, and moves on by a whole number of them.
        let threads = WIDTH * DEPTH / N as u32;
        let (along, line, lines_on) = match lines_are_summed {
            true => (thread % DEPTH, thread / DEPTH, threads / DEPTH),
            false => (thread % WIDTH, thread / WIDTH, threads / WIDTH),
        };
        let orient = |across: u32, term: u32| if lines_are_summed { (term, across) } else { (across, term) };
        let (first, ends) = (orient(self.first, self.first_term), orient(product.extents[self.input], product.depth));
        let pitches = orient(1, Self::PITCH);
        let exists = first.0 + along < ends.0 && self.member < product.count;
        let lines = if exists { ends.1.saturating_sub(first.1 + line) } else { 0 };
        let offset = self.member * step + u64::from(first.1 + line) * ld + u64::from(first.0 + along);
        let (mut at, mut elements) = (product.from[self.input].wrapping_add(offset as usize), [(0, T::ZERO); N]);
        for (turn, element) in elements.iter_mut().enumerate() {
            element.0 = along * pitches.0 + (line + turn as u32 * lines_on) * pitches.1;
            if turn as u32 * lines_on < lines {
                // SAFETY: the caller's promise, and the element is inside the matrix.
                element.1 = unsafe { *at }.conjugate_if(conjugate);
            }
            at = at.wrapping_add((u64::from(lines_on) * ld) as usize);
        }
        elements
    }
}

impl<T: Number> Product<T> {
    /// Writes the elements of one member that start at `corner` and lie `spacing` apart, given their sums.
    ///
    /// # Safety
    ///
    /// The pointers are valid, and no other thread has these elements.
    #[inline(always)]
    unsafe fn finish<const ROWS: usize, const COLS: usize>(
        &self,
        member: u64,
        corner: [u32; 2],
        spacing: [u32; 2],
        sums: [[T; ROWS]; COLS],
    ) {
        // SAFETY: the caller's promise.
        let factor = |which: usize| unsafe { coefficient(self.factors_at[which], self.factors[which]) };
        let (alpha, beta, rows) = (factor(0), factor(1), if member < self.count { self.extents[0] } else { 0 });
        let offset = member * self.step + u64::from(corner[1]) * self.ldc + u64::from(corner[0]);
        let mut column = self.c.wrapping_add(offset as usize);
        for (turn, sums) in sums.iter().enumerate() {
            let j = corner[1] + turn as u32 * spacing[1];
            let start = if self.mask == Mask::Lower { j } else { 0 };
            let end = if self.mask == Mask::Upper { rows.min(j + 1) } else { rows };
            let kept = if j < self.extents[1] { end.saturating_sub(start) } else { 0 };
            for (turn, &sum) in sums.iter().enumerate() {
                let down = turn as u32 * spacing[0];
                let (out, is_kept) =
                    (column.wrapping_add(down as usize), (corner[0] + down).wrapping_sub(start) < kept);
                // SAFETY: the caller's promise, and an element that is kept is inside the matrix.
                unsafe {
                    let old = if is_kept & (beta != T::ZERO) { beta * *out } else { T::ZERO };
                    if is_kept {
                        *out = if alpha == T::ZERO { old } else { alpha.times_plus(sum, old) };
                    }
                }
            }
            column = column.wrapping_add((u64::from(spacing[1]) * self.ldc) as usize);
        }
    }
}

/// Some threads that compute one square tile of `c` together. Each has `ROWS` by `COLS` elements of it. If that leaves
/// threads over, they form slices that each take some of the terms.
struct Team<const WIDTH: u32, const DEPTH: u32, const ROWS: usize, const COLS: usize, const READS: usize>;

impl<const WIDTH: u32, const DEPTH: u32, const ROWS: usize, const COLS: usize, const READS: usize>
    Team<WIDTH, DEPTH, ROWS, COLS, READS>
{
    const THREADS: u32 = WIDTH * DEPTH / READS as u32;
    /// Small teams come in small blocks, whose shared memory stays within the default limit.
    const BLOCK: u32 = if Self::THREADS <= WARP { 128 } else { Self::THREADS };
    const TEAMS: u32 = Self::BLOCK / Self::THREADS;
    const SLICE: u32 = WIDTH * WIDTH / (ROWS * COLS) as u32;
    const SLICES: u32 = Self::THREADS / Self::SLICE;
    /// Terms that are added in one turn of the loop.
    const TERMS: u32 = 16 / (ROWS * COLS) as u32;
    const CELLS: u32 = Panel::<WIDTH, DEPTH>::CELLS;

    #[inline(always)]
    fn tiles<T>(product: &Product<T>) -> [u32; 2] {
        // A batch that fits has one tile for each member, which spares the divisions.
        if WIDTH == DEPTH { [1, 1] } else { product.extents.map(|extent| extent.div_ceil(WIDTH)) }
    }

    fn grid<T>(product: &Product<T>) -> Grid {
        const {
            assert!(
                Self::SLICES == 1 || Self::THREADS == WIDTH * WIDTH && Self::SLICES * Self::THREADS <= 2 * Self::CELLS
            )
        };
        let [down, across] = Self::tiles(product).map(u64::from);
        let blocks = (down * across * product.count).div_ceil(Self::TEAMS.into()) as u32;
        Grid { blocks, threads: Self::BLOCK, shared_bytes: Self::TEAMS * 2 * Self::CELLS * size_of::<T>() as u32 }
    }

    /// # Safety
    ///
    /// As for [`Kernel::run`].
    #[inline(always)]
    unsafe fn run<T: Number>(product: &Product<T>, thread: &impl Thread) {
        let (team, rank) = (thread.index() / Self::THREADS, thread.index() % Self::THREADS);
        let (tile, [down, across]) = (thread.block() * Self::TEAMS + team, Self::tiles(product));
        let (corner, member) = ([tile % down * WIDTH, tile / down % across * WIDTH], u64::from(tile / down / across));
        let barrier = || if Self::THREADS <= WARP { thread.warp_barrier() } else { thread.barrier() };
        let cells = thread.shared::<T>().wrapping_add((2 * team * Self::CELLS) as usize);
        let cell = |input: usize, at: u32| cells.wrapping_add(at as usize).wrapping_add(input * Self::CELLS as usize);
        // Neighbouring threads have neighbouring rows, so that they write along a column.
        let (spacing, slice) = ([WIDTH / ROWS as u32, WIDTH / COLS as u32], rank / Self::SLICE);
        let own = [rank % spacing[0], rank % Self::SLICE / spacing[0]];

        let (mut sums, mut first_term) = ([[T::ZERO; ROWS]; COLS], 0);
        // SAFETY: the caller's promise. Each cell is written by one thread, and read between barriers.
        unsafe {
            let read = |first_term| {
                let panel = |input| Panel::<WIDTH, DEPTH> { input, member, first: corner[input], first_term };
                [panel(0).read::<T, READS>(product, rank), panel(1).read(product, rank)]
            };
            let mut elements = read(0);
            loop {
                for (input, elements) in elements.iter().enumerate() {
                    for &(at, value) in elements {
                        *cell(input, at) = value;
                    }
                }
                barrier();
                let terms = if WIDTH == DEPTH { product.depth } else { DEPTH.min(product.depth - first_term) };
                first_term += DEPTH;
                let is_last = WIDTH == DEPTH || first_term >= product.depth;
                if !is_last {
                    // The next panels are on their way while these are multiplied.
                    elements = read(first_term);
                }
                // Unrolling only a few terms keeps the loads of the rest out of the registers.
                let mut done = slice * Self::TERMS;
                while done < terms {
                    let pitch = Panel::<WIDTH, DEPTH>::PITCH;
                    let starts = [cell(0, done * pitch + own[0]), cell(1, done * pitch + own[1])];
                    for term in 0..Self::TERMS {
                        let get = |input: usize, index: usize| {
                            *starts[input].add((term * pitch + index as u32 * spacing[input]) as usize)
                        };
                        for (j, column) in sums.iter_mut().enumerate() {
                            for (i, sum) in column.iter_mut().enumerate() {
                                *sum = get(0, i).times_plus(get(1, j), *sum);
                            }
                        }
                    }
                    done += Self::TERMS * Self::SLICES;
                }
                if is_last {
                    break;
                }
                barrier();
            }
            if Self::SLICES == 1 {
                return product.finish(member, [corner[0] + own[0], corner[1] + own[1]], spacing, sums);
            }

            barrier();
            let partial = cell(0, (slice * WIDTH + own[1]) * WIDTH + own[0]);
            for (j, column) in sums.iter().enumerate() {
                for (i, &sum) in column.iter().enumerate() {
                    *partial.add(j * (spacing[1] * WIDTH) as usize + i * spacing[0] as usize) = sum;
                }
            }
            barrier();
            let of_slice = |slice: u32| *cell(0, rank).add((slice * Self::THREADS) as usize);
            let sum = (1..Self::SLICES).fold(of_slice(0), |sum, slice| sum + of_slice(slice));
            product.finish(member, [corner[0] + rank % WIDTH, corner[1] + rank / WIDTH], spacing, [[sum]]);
        }
    }
}

macro_rules! kernels {
    ($($(#[$doc:meta])+ $name:ident = $team:ty;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<T>(pub Product<T>);

        impl<T: Number> Kernel for $name<T> {
            fn grid(&self) -> Grid {
                <$team>::grid(&self.0)
            }

            #[inline(always)]
            unsafe fn run(&self, thread: &impl Thread) {
                // SAFETY: the caller's promise.
                unsafe { <$team>::run(&self.0, thread) }
            }
        }
    )+};
}

kernels! {
    /// For members with no extent above 4.
    UpTo4 = Team<4, 4, 1, 4, 4>;
    /// For members with no extent above 8.
    UpTo8 = Team<8, 8, 1, 4, 4>;
    /// For members with no extent above 16, of at most 8 bytes an element.
    UpTo16 = Team<16, 16, 2, 4, 8>;
    /// For any extents. It spreads one product widely, so it finishes soon, but reuses little.
    Tiled = Team<16, 64, 2, 4, 4>;
}
