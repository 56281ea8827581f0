//! A whole transform of one dimension in one block's shared memory, by Stockham's method.
//!
//! A real transform runs as a complex one of its full length. The work is so short that only its launch counts.

use core::f64::consts::FRAC_PI_2;

use num_complex::Complex;

use super::super::elementary::{Angle, Real};
use super::super::lanes::each_lane;
use super::super::number::Number;
use super::super::thread::{Grid, Kernel, Thread, WARP};

/// The members of a batch on one side of a transform. Distances count reals.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Line {
    pub stride: usize,
    pub distance: usize,
    /// If the input is real, the output is half a spectrum, and the other way round.
    pub is_real: bool,
}

/// `batch` scaled transforms of a length that [`fits`](Self::fits). A member's output may overlap its own input.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Short<F> {
    pub to: *mut F,
    pub from: *const F,
    pub input: Line,
    pub output: Line,
    pub scale: F,
    pub len: u32,
    pub batch: u32,
    pub is_backward: bool,
}

/// A complex number that moves in one instruction, or for `f64` in two.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Cell<F>(Complex<F>);

/// The roots of unity, and two copies of the values.
const ARRAYS: usize = 3;
const MOST_SHARED_BYTES: usize = 48 << 10;
/// Prime factors above 7 are done together by a direct sum, which has their product in terms for each element.
const MOST_DIRECT_TERMS: usize = 1 << 14;

impl<F> Short<F> {
    pub fn fits(len: usize) -> bool {
        let rest = |len| {
            [2, 3, 5, 7].into_iter().fold(len, |mut rest: usize, radix| {
                while rest.is_multiple_of(radix) {
                    rest /= radix;
                }
                rest
            })
        };
        (1..=MOST_SHARED_BYTES / (ARRAYS * size_of::<Cell<F>>())).contains(&len) && rest(len) * len <= MOST_DIRECT_TERMS
    }
}

/// The indices below `count` that fall to this thread of its block.
#[inline(always)]
fn for_each_own(thread: &impl Thread, count: u32, mut visit: impl FnMut(u32)) {
    let mut index = thread.index();
    while index < count {
        visit(index);
        index += thread.block_size();
    }
}

/// The passes of one transform. `from` holds transforms of length `done`, of interleaved parts of the input.
struct Passes<F> {
    roots: *mut Cell<F>,
    from: *mut Cell<F>,
    to: *mut Cell<F>,
    done: u32,
    /// The whole length over `done`.
    left: u32,
}

impl<F: Real> Passes<F>
where
    Complex<F>: Number<Part = F>,
{
    /// Joins the transforms `R` at a time, for as long as their number allows.
    ///
    /// # Safety
    ///
    /// The whole block calls this, once `roots` and `from` are filled and visible.
    #[inline(always)]
    unsafe fn join<const R: usize>(&mut self, thread: &impl Thread) {
        let radix = R as u32;
        while self.left.is_multiple_of(radix) {
            let Self { roots, from, to, done, left } = *self;
            let (left, joins) = (left / radix, left / radix * done);
            // SAFETY: every index is below the length. Each join writes places of its own, which nobody is reading.
            unsafe {
                let root = |index: u32| (*roots.add(index as usize)).0;
                let turns: [_; R] = each_lane(|q| root(q as u32 * joins));
                for_each_own(
                    thread,
                    joins,
                    #[inline(always)]
                    |join| {
                        let k = join % done;
                        let parts: [_; R] = each_lane(
                            #[inline(always)]
                            |q| {
                                let value = (*from.add((join + q as u32 * joins) as usize)).0;
                                if q == 0 {
                                    value
                                } else {
                                    value.times_plus(root(q as u32 * k * left), -<Complex<F> as Number>::ZERO)
                                }
                            },
                        );
                        for p in 0..R {
                            let add = |sum, q: usize| match p * q % R {
                                0 => sum + parts[q],
                                turn if 2 * turn == R => sum - parts[q],
                                turn => parts[q].times_plus(turns[turn], sum),
                            };
                            let place = (join - k) * radix + k + p as u32 * done;
                            *to.add(place as usize) = Cell((1..R).fold(parts[0], add));
                        }
                    },
                );
            }
            thread.barrier();
            *self = Self { roots, from: to, to: from, done: done * radix, left };
        }
    }

    /// An element of the whole transform, by a direct sum over the transforms that are left.
    ///
    /// # Safety
    ///
    /// `index` is below the length, and the block has finished its joins.
    #[inline(always)]
    unsafe fn element(&self, index: u32) -> Complex<F> {
        let Self { roots, from, done, left, .. } = *self;
        // SAFETY: the caller's promise, and every index is below the length.
        unsafe {
            let (parts, len) = (from.add((if left == 1 { index } else { index % done }) as usize), done * left);
            let (mut sum, mut turn) = ((*parts).0, 0);
            for part in 1..left {
                turn = if turn + index < len { turn + index } else { turn + index - len };
                sum = (*parts.add((part * done) as usize)).0.times_plus((*roots.add(turn as usize)).0, sum);
            }
            sum
        }
    }
}

impl<F: Real> Kernel for Short<F>
where
    Complex<F>: Number<Part = F>,
{
    fn grid(&self) -> Grid {
        let shared_bytes = self.len * (ARRAYS * size_of::<Cell<F>>()) as u32;
        Grid { blocks: self.batch, threads: self.len.div_ceil(2).next_multiple_of(WARP).min(512), shared_bytes }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let Self { input, output, len, .. } = *self;
        let roots = thread.shared::<Cell<F>>();
        let [from, to] = [roots.wrapping_add(len as usize), roots.wrapping_add(2 * len as usize)];
        let offset = |line: Line, index: u32| thread.block() as usize * line.distance + index as usize * line.stride;
        // These elements of a real signal's spectrum are their own conjugates.
        let is_own_image = |index: u32| index == 0 || 2 * index == len;
        let unit = F::of(FRAC_PI_2) / F::of_u32(len);
        // SAFETY: the caller's promise. A member is read before the first barrier and written after it, by one block.
        unsafe {
            for_each_own(
                thread,
                len,
                #[inline(always)]
                |index| {
                    let is_image = output.is_real && 2 * index > len;
                    let at = self.from.add(offset(input, if is_image { len - index } else { index }));
                    let is_real = input.is_real || (output.is_real && is_own_image(index));
                    let value = Complex::new(*at, if is_real { F::ZERO } else { *at.add(1) });
                    // Whole quarter turns are taken off in integers, which leaves the angle all its precision.
                    let quarters = (1..=4).map(|quarter| i32::from(8 * index >= (2 * quarter - 1) * len)).sum::<i32>();
                    let angle = Angle::of::<false>(F::of_i32(4 * index as i32 - quarters * len as i32) * unit);
                    let root = Complex::new(angle.sin(quarters + 1), angle.sin(quarters));
                    *roots.add(index as usize) = Cell(root.conjugate_if(!self.is_backward));
                    *from.add(index as usize) = Cell(value.conjugate_if(is_image));
                },
            );
            thread.barrier();
            let mut passes = Passes { roots, from, to, done: 1, left: len };
            passes.join::<7>(thread);
            passes.join::<5>(thread);
            passes.join::<3>(thread);
            passes.join::<4>(thread);
            passes.join::<2>(thread);
            for_each_own(
                thread,
                if input.is_real { len / 2 + 1 } else { len },
                #[inline(always)]
                |index| {
                    let value = passes.element(index).scaled(self.scale);
                    let at = self.to.add(offset(output, index));
                    *at = value.re;
                    if !output.is_real {
                        *at.add(1) = if input.is_real && is_own_image(index) { F::ZERO } else { value.im };
                    }
                },
            );
        }
    }
}
