//! Element-by-element arithmetic and conversion, over up to three strided dimensions.

mod cast;
mod function;

pub use cast::{Cast, Convert, Format, convert};
pub use function::Function;

use super::number::{Number, coefficient};
use super::thread::{Grid, Kernel, Thread};

/// One dimension, with the strides of the output and the two inputs. Each counts its own operand's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Axis {
    pub len: u64,
    pub strides: [i64; 3],
}

impl Axis {
    pub const UNUSED: Self = Self { len: 1, strides: [0; 3] };
}

/// The place of element `index` on each axis, counting along the first fastest.
#[inline(always)]
pub fn coordinates(axes: &[Axis; 3], mut index: u64) -> [u64; 3] {
    if index < axes[0].len {
        return [index, 0, 0];
    }
    axes.map(
        #[inline(always)]
        |axis| {
            // Division is slow on a GPU, and this skips it for the outermost axis and the unused ones.
            let outer = if index < axis.len { 0 } else { index / axis.len };
            core::mem::replace(&mut index, outer) - outer * axis.len
        },
    )
}

/// The offset of one operand's element at `place`.
#[inline(always)]
pub fn offset(axes: &[Axis; 3], place: [u64; 3], operand: usize) -> isize {
    let along = |axis: usize| place[axis] as i64 * axes[axis].strides[operand];
    (along(0) + along(1) + along(2)) as isize
}

#[inline(always)]
pub fn element_count(axes: &[Axis; 3]) -> u64 {
    axes[0].len * axes[1].len * axes[2].len
}

/// Which elements are written, by their places `i` and `j` on the first two axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Mask {
    All,
    /// `i <= j`
    Upper,
    /// `i >= j`
    Lower,
}

impl Mask {
    #[inline(always)]
    pub fn keeps(self, i: u64, j: u64) -> bool {
        self == Self::All || i == j || (self == Self::Upper) == (i < j)
    }
}

/// `to = function(from[0], from[1])`. `LONG` is [`Function::is_long`].
///
/// An input may be the output itself, element for element, but may not otherwise overlap it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Map<T, const LONG: bool> {
    pub to: *mut T,
    /// Null where the input is one of `values`.
    pub from: [*const T; 2],
    /// Null where the factor is one of `factors`.
    pub factors_at: [*const T; 2],
    pub axes: [Axis; 3],
    pub values: [T; 2],
    pub factors: [T; 2],
    pub function: Function,
    pub mask: Mask,
    /// Which inputs are read conjugated.
    pub conjugate: [bool; 2],
    /// Which of the output and the inputs hold only real parts.
    pub real: [bool; 3],
}

impl<T: Number, const LONG: bool> Map<T, LONG> {
    /// The same map with its factors and its one-element inputs read.
    ///
    /// # Safety
    ///
    /// The pointers are valid.
    #[inline(always)]
    pub unsafe fn resolved(mut self) -> Self {
        for input in 0..2 {
            // SAFETY: the caller's promise.
            self.factors[input] = unsafe { coefficient(self.factors_at[input], self.factors[input]) };
            if self.function == Function::Linear && self.factors[input] == T::ZERO {
                (self.from[input], self.values[input]) = (core::ptr::null(), T::ZERO);
            } else if self.is_uniform(input) && self.from[input] != self.to {
                // SAFETY: the caller's promise.
                (self.values[input], self.from[input]) = (unsafe { self.load(input, 0) }, core::ptr::null());
            }
        }
        self
    }

    #[inline(always)]
    pub fn is_uniform(&self, input: usize) -> bool {
        self.from[input].is_null() || self.axes.iter().all(|axis| axis.strides[input + 1] == 0)
    }

    /// # Safety
    ///
    /// The element exists.
    #[inline(always)]
    pub unsafe fn load(&self, input: usize, offset: isize) -> T {
        let from = self.from[input];
        // SAFETY: the caller's promise.
        unsafe {
            match from.is_null() {
                true => self.values[input],
                false if T::IS_COMPLEX && self.real[input + 1] => T::of_real(*from.cast::<T::Part>().offset(offset)),
                false => (*from.offset(offset)).conjugate_if(self.conjugate[input]),
            }
        }
    }

    /// # Safety
    ///
    /// The element exists, and is this thread's alone.
    #[inline(always)]
    pub unsafe fn store(&self, offset: isize, value: T) {
        // SAFETY: the caller's promise.
        unsafe {
            match T::IS_COMPLEX && self.real[0] {
                true => *self.to.cast::<T::Part>().offset(offset) = value.real(),
                false => *self.to.offset(offset) = value,
            }
        }
    }

    /// Whether every operand is one value, or runs along the first axis without gaps.
    #[inline(always)]
    pub fn has_dense_lines(&self) -> bool {
        let is_dense = |operand: usize| self.axes[0].strides[operand] == 1 && !(T::IS_COMPLEX && self.real[operand]);
        is_dense(0) && (0..2).all(|input| self.is_uniform(input) || is_dense(input + 1))
    }

    /// # Safety
    ///
    /// The map is resolved, and the element exists and is this thread's alone.
    #[inline(always)]
    pub unsafe fn element(&self, place: [u64; 3]) {
        // SAFETY: the caller's promise.
        unsafe {
            let inputs = [[self.load(0, offset(&self.axes, place, 1))], [self.load(1, offset(&self.axes, place, 2))]];
            self.store(offset(&self.axes, place, 0), self.function.apply::<T, 1, LONG>(inputs, self.factors)[0]);
        }
    }
}

impl<T: Number, const LONG: bool> Kernel for Map<T, LONG> {
    #[inline]
    fn grid(&self) -> Grid {
        // Enough to fill any GPU. Past that, looping spreads each thread's cost of starting over more elements.
        Grid { blocks: element_count(&self.axes).div_ceil(256).clamp(1, 4096) as u32, threads: 256, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        // SAFETY: the caller's promise. Each element falls to one thread.
        unsafe {
            let map = self.resolved();
            for index in thread.share_of(element_count(&map.axes)) {
                let place @ [i, j, _] = coordinates(&map.axes, index);
                if map.mask.keeps(i, j) {
                    map.element(place);
                }
            }
        }
    }
}
