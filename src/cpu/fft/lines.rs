//! Walks a strided array as lines along one axis, a tile of neighbouring lines at a time.

use rayon::prelude::*;

use crate::cpu::HostMemory;
use crate::op::Ptr;
use crate::op::fft::{Array, Strides};

/// The most lines in a tile.
pub const TILE: usize = 16;

/// Elements between the lines of a gathered tile. The padding keeps long lines from contending for cache sets.
pub fn pitch(len: usize) -> usize {
    if len < 64 { len } else { len + 8 }
}

/// An array in host memory, of a type that its user knows.
#[derive(Clone, Copy)]
pub struct Strided {
    first: *mut u8,
    lens: [usize; 4],
    strides: Strides,
}

// SAFETY: this is only a description. Whoever reaches through it answers for races.
unsafe impl Send for Strided {}
// SAFETY: as above.
unsafe impl Sync for Strided {}

impl Strided {
    pub fn locate(memory: HostMemory, array: &Array, lens: [usize; 4], size: usize) -> Self {
        let reaches =
            || lens.iter().zip(array.strides).map(|(&len, stride)| (len as isize - 1) * stride * size as isize);
        let below = reaches().map(|reach| reach.min(0).unsigned_abs()).sum::<usize>();
        let bytes = reaches().map(isize::unsigned_abs).sum::<usize>() + size;
        let lowest = memory.pointer::<u8>(Ptr { offset: array.at.offset - below, ..array.at }, bytes);
        Self { first: lowest.wrapping_add(below), lens, strides: array.strides }
    }

    /// `count` lines along `axis`, side by side along `others[0]`, from `index` on the other axes.
    fn lines<T>(&self, axis: usize, others: [usize; 3], index: [usize; 3], count: usize) -> Lines<T> {
        let offset = others.iter().zip(index).map(|(&other, index)| self.strides[other] * index as isize).sum();
        let first = self.first.cast::<T>().wrapping_offset(offset);
        Lines { first, len: self.lens[axis], step: self.strides[axis], count, apart: self.strides[others[0]] }
    }
}

pub struct Lines<T> {
    pub first: *mut T,
    pub len: usize,
    step: isize,
    pub count: usize,
    apart: isize,
}

/// Every unsafe method needs the lines to be valid for what it does with them, and `line` to be below `count`.
impl<T: Copy> Lines<T> {
    pub fn is_contiguous(&self) -> bool {
        self.step == 1 || self.len == 1
    }

    fn at(&self, line: usize, index: usize) -> *mut T {
        self.first.wrapping_offset(line as isize * self.apart + index as isize * self.step)
    }

    pub unsafe fn slice<'a>(&self, line: usize) -> &'a [T] {
        // SAFETY: the caller's promise, for a contiguous line.
        unsafe { std::slice::from_raw_parts(self.at(line, 0), self.len) }
    }

    pub unsafe fn slice_mut<'a>(&self, line: usize) -> &'a mut [T] {
        // SAFETY: the caller's promise, for a contiguous line.
        unsafe { std::slice::from_raw_parts_mut(self.at(line, 0), self.len) }
    }

    /// Visits each element, with its place in a tile, in the order of the array's memory.
    #[inline(always)]
    fn visit(&self, pitch: usize, mut each: impl FnMut(*mut T, usize)) {
        if self.count == 1 || self.step.abs() < self.apart.abs() {
            for line in 0..self.count {
                (0..self.len).for_each(|index| each(self.at(line, index), line * pitch + index));
            }
        } else {
            for index in 0..self.len {
                (0..self.count).for_each(|line| each(self.at(line, index), line * pitch + index));
            }
        }
    }

    pub unsafe fn gather(&self, tile: &mut [T], pitch: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.count == 1 && self.is_contiguous() {
                return tile[..self.len].copy_from_slice(self.slice(0));
            }
            self.visit(pitch, |element, place| tile[place] = *element);
        }
    }

    pub unsafe fn scatter(&self, tile: &[T], pitch: usize) {
        // SAFETY: the caller's promise.
        self.visit(pitch, |element, place| unsafe { *element = tile[place] });
    }
}

/// Gives `job` every line along `axis` of both arrays once, up to `tile` at a time, with `share` elements of scratch.
///
/// One thread of the current pool works for each share in `scratch`.
pub fn for_each<A, B, S: Send>(
    [from, to]: [Strided; 2],
    (axis, tile): (usize, usize),
    (scratch, share): (&mut [S], usize),
    job: impl Fn(Lines<A>, Lines<B>, &mut [S]) + Sync,
) {
    let mut others = std::array::from_fn(|other| other + usize::from(other >= axis));
    let lines: usize = others.iter().map(|&other| to.lens[other]).product();
    if lines == 1 {
        return job(from.lines(axis, others, [0; 3], 1), to.lines(axis, others, [0; 3], 1), scratch);
    }
    // Neighbours in a tile should be neighbours in whichever array the lines stride through.
    let strided = if to.strides[axis] == 1 { from } else { to };
    others.sort_unstable_by_key(|&other| (to.lens[other] == 1, strided.strides[other].abs()));
    let [inner, middle, _] = others.map(|other| to.lens[other]);
    let threads = scratch.len() / share;
    let part = |(thread, scratch): (usize, &mut [S])| {
        let each = lines.div_ceil(threads);
        let (mut line, end) = (each * thread, lines.min(each * (thread + 1)));
        while line < end {
            let index = [line % inner, line / inner % middle, line / inner / middle];
            let count = tile.min(inner - index[0]).min(end - line);
            job(from.lines(axis, others, index, count), to.lines(axis, others, index, count), scratch);
            line += count;
        }
    };
    if threads == 1 { part((0, scratch)) } else { scratch.par_chunks_mut(share).enumerate().for_each(part) }
}
