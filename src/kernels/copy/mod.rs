//! Strided copies and fills of up to four dimensions.

use core::mem::MaybeUninit;

use super::thread::{Grid, Kernel, Thread, WARP};

/// Sixteen bytes that move in one instruction.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Wide(pub u128);

/// One dimension. `len` is at least 1, and strides count elements.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Axis {
    pub len: u64,
    pub from: i64,
    pub to: i64,
}

/// The source and destination offsets of element `index`, counting along the first axis fastest.
#[inline(always)]
fn offsets<const RANK: usize>(axes: &[Axis; RANK], mut index: u64) -> (isize, isize) {
    let (mut from, mut to) = (0, 0);
    for axis in axes {
        // Division is slow on a GPU, and this skips it for the outermost axis and the unused ones.
        let outer = if index < axis.len { 0 } else { index / axis.len };
        let along = (index - outer * axis.len) as i64;
        (from, to, index) = (from + along * axis.from, to + along * axis.to, outer);
    }
    (from as isize, to as isize)
}

/// Copies element by element, or writes `value` everywhere if `from` is null.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Strided<T> {
    pub from: *const T,
    pub to: *mut T,
    pub axes: [Axis; 4],
    pub value: T,
}

impl<T> Strided<T> {
    #[inline(always)]
    fn len(&self) -> u64 {
        self.axes.iter().map(|axis| axis.len).product()
    }
}

impl<T: Copy> Kernel for Strided<T> {
    fn grid(&self) -> Grid {
        Grid::covering(self.len())
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        for index in thread.share_of(self.len()) {
            let (from, to) = offsets(&self.axes, index);
            // SAFETY: the axes describe both offsets, and no other thread has this index.
            unsafe { *self.to.offset(to) = if self.from.is_null() { self.value } else { *self.from.offset(from) } };
        }
    }
}

/// Copies through tiles of shared memory, so that reads run along one axis and writes along another.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Transpose<T> {
    pub from: *const T,
    pub to: *mut T,
    /// The axis on which the source is densest.
    pub read: Axis,
    /// The axis on which the destination is densest.
    pub write: Axis,
    pub outer: [Axis; 2],
}

const TILE: u64 = WARP as u64;
const TILE_WARPS: u64 = 4;
/// The extra element spreads a column over all the banks.
const TILE_PITCH: u64 = TILE + 1;

impl<T> Transpose<T> {
    #[inline(always)]
    fn tiles(&self) -> u64 {
        self.read.len.div_ceil(TILE) * self.write.len.div_ceil(TILE) * self.outer[0].len * self.outer[1].len
    }
}

impl<T: Copy> Kernel for Transpose<T> {
    fn grid(&self) -> Grid {
        Grid {
            blocks: self.tiles().min(1 << 20) as u32,
            threads: WARP * TILE_WARPS as u32,
            shared_bytes: (TILE * TILE_PITCH) as u32 * size_of::<T>() as u32,
        }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let Self { read, write, .. } = *self;
        let (lane, warp) = (u64::from(thread.lane()), u64::from(thread.index() / WARP));
        let (read_tiles, write_tiles) = (read.len.div_ceil(TILE), write.len.div_ceil(TILE));
        let cell = |r: u64, w: u64| thread.shared::<T>().wrapping_add((w * TILE_PITCH + r) as usize);
        let mut tile = u64::from(thread.block());
        while tile < self.tiles() {
            let (r0, rest) = (tile % read_tiles * TILE, tile / read_tiles);
            let (w0, (from, to)) = (rest % write_tiles * TILE, offsets(&self.outer, rest / write_tiles));
            let inside = |r, w| r0 + r < read.len && w0 + w < write.len;
            let offset =
                |r, w, along_r: i64, along_w: i64| ((r0 + r) as i64 * along_r + (w0 + w) as i64 * along_w) as isize;
            // Every read comes before the writes, so that they overlap.
            let mut values = [MaybeUninit::uninit(); (TILE / TILE_WARPS) as usize];
            for (turn, value) in values.iter_mut().enumerate() {
                let (r, w) = (lane, warp + turn as u64 * TILE_WARPS);
                if inside(r, w) {
                    // SAFETY: the element is inside the source.
                    value.write(unsafe { *self.from.offset(from + offset(r, w, read.from, write.from)) });
                }
            }
            for (turn, &value) in values.iter().enumerate() {
                // SAFETY: the cell is inside the tile, and ours alone. If it gets no element, it is never read.
                unsafe { *cell(lane, warp + turn as u64 * TILE_WARPS).cast() = value };
            }
            thread.barrier();
            for turn in 0..TILE / TILE_WARPS {
                let (r, w) = (warp + turn * TILE_WARPS, lane);
                if inside(r, w) {
                    // SAFETY: the cell was written before the barrier, and the element is inside the destination.
                    unsafe { *self.to.offset(to + offset(r, w, read.to, write.to)) = *cell(r, w) };
                }
            }
            thread.barrier();
            tile += u64::from(thread.blocks());
        }
    }
}
