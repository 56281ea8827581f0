//! Element-by-element operations and reductions, from the kernels' own functions.

use std::ops::Range;

use faer::Conj;
use faer::linalg::matmul::dot::inner_prod;
use num_traits::Float;
use parking_lot::Mutex;

use super::simd::sum_of_sizes;
use super::team::{in_shares, sum_of_parts};
use super::threads::{Shared, in_parts};
use super::{Field, HostMemory, vectorized};
use crate::kernels::map::{self, Mask, coordinates, element_count, offset};
use crate::kernels::reduce::Partial;
use crate::op::Outcome;
use crate::op::vm::{Accumulate, Cast, Map, Op, Reduce, Reduction};
use crate::scalar::with_scalar;

/// Elements that a function is applied to at once, which lets the compiler use vector instructions.
const LANES: usize = 32;
/// About how many simple operations a long function is worth.
const LONG_WORK: usize = 32;

pub(super) fn run(op: &Op, memory: HostMemory<'_>) -> Outcome {
    match op {
        Op::Map(op) if op.function.is_long() => {
            with_scalar!(op.dtype, T => map::<T, true>(op, memory), _ => return Outcome::Declined)
        }
        Op::Map(op) => with_scalar!(op.dtype, T => map::<T, false>(op, memory), _ => return Outcome::Declined),
        Op::Cast(op) => cast(op, memory),
        Op::Reduce(op) => with_scalar!(op.dtype, T => reduce::<T>(op, memory), _ => return Outcome::Declined),
    }
    Outcome::Done
}

/// Calls `visit` with each part of `range` that lies on one line of the first axis: its place, and its length.
#[inline(always)]
fn each_line(axes: &[map::Axis; 3], range: Range<usize>, mut visit: impl FnMut([u64; 3], u64)) {
    let mut index = range.start as u64;
    while index < range.end as u64 {
        let place = coordinates(axes, index);
        let len = (axes[0].len - place[0]).min(range.end as u64 - index);
        visit(place, len);
        index += len;
    }
}

fn map<T: Field, const LONG: bool>(op: &Map, memory: HostMemory<'_>) {
    // SAFETY: the op's operands lie inside live host memory, and a kernel's parameters are numbers and raw pointers.
    let map = unsafe { Shared::new(op.kernel::<T, LONG>(memory.regions()).resolved()) };
    let count = element_count(&map.get().axes) as usize;
    in_parts(count, if LONG { LONG_WORK } else { 4 }, |range| {
        let map = *map.get();
        vectorized(
            #[inline(always)]
            || {
                each_line(
                    &map.axes,
                    range,
                    #[inline(always)]
                    |[i, j, member], len| {
                        let written = match map.mask {
                            Mask::All => i..i + len,
                            Mask::Upper => i..(i + len).min(j + 1),
                            Mask::Lower => i.max(j)..i + len,
                        };
                        // SAFETY: the elements exist, and no other part has them.
                        unsafe { map_line(&map, written, [j, member]) }
                    },
                );
            },
        );
    });
}

/// # Safety
///
/// The map is resolved, and these elements of its first axis exist and are this thread's alone.
#[inline(always)]
unsafe fn map_line<T: Field, const LONG: bool>(map: &map::Map<T, LONG>, mut line: Range<u64>, [j, member]: [u64; 2]) {
    let at = |i: u64, operand: usize| offset(&map.axes, [i, j, member], operand);
    // SAFETY: the caller's promise.
    unsafe {
        if map.has_dense_lines() {
            while line.start + LANES as u64 <= line.end {
                let mut inputs = map.values.map(|value| [value; LANES]);
                for (input, lanes) in inputs.iter_mut().enumerate().filter(|(input, _)| !map.from[*input].is_null()) {
                    *lanes = *map.from[input].offset(at(line.start, input + 1)).cast();
                    if map.conjugate[input] {
                        lanes.iter_mut().for_each(|lane| *lane = lane.conjugate_if(true));
                    }
                }
                *map.to.offset(at(line.start, 0)).cast() = map.function.apply::<T, LANES, LONG>(inputs, map.factors);
                line.start += LANES as u64;
            }
        }
        for i in line {
            map.element([i, j, member]);
        }
    }
}

fn cast(op: &Cast, memory: HostMemory<'_>) {
    // SAFETY: a kernel's parameters are numbers and raw pointers.
    let cast = unsafe { Shared::new(op.kernel(memory.regions())) };
    in_parts(element_count(&cast.get().axes) as usize, 8, |range| {
        let cast = cast.get();
        each_line(&cast.axes, range, |[first, j, member], len| {
            for i in first..first + len {
                // SAFETY: the element exists, and no other part has it.
                unsafe { cast.convert([[0, 1].map(|operand| offset(&cast.axes, [i, j, member], operand))]) };
            }
        });
    });
}

/// Elements that are few enough to be read a second time from cache.
const CHUNK: usize = 2048;

/// The index of the first NaN among the keys of `x`, which has an element, or else of the first that is largest.
#[inline(always)]
fn first_best<T: Field>(x: &[T], key: impl Fn(T) -> T::Part + Copy) -> usize {
    let (mut best, mut start) = (key(x[0]), 0);
    for (index, chunk) in x.chunks(CHUNK).enumerate() {
        // `max` skips NaNs, so they get a pass of their own.
        if chunk.iter().fold(false, |found, &x| found | key(x).is_nan()) {
            return index * CHUNK + chunk.iter().position(|&x| key(x).is_nan()).unwrap_or(0);
        }
        let top = chunk.iter().fold(best, |top, &x| top.max(key(x)));
        if top > best {
            (best, start) = (top, index * CHUNK);
        }
    }
    // Looking for a block first keeps this pass vectorised too.
    let is_best = |x: &T| key(*x) == best;
    for block in x[start..].as_chunks::<LANES>().0 {
        if block.iter().fold(false, |found, x| found | is_best(x)) {
            break;
        }
        start += LANES;
    }
    start + x[start..].iter().position(is_best).unwrap_or(0)
}

/// A pick among contiguous elements.
fn pick<T: Field>(reduction: Reduction, x: &[T]) -> Partial {
    let total = Mutex::new(reduction.nothing());
    in_shares::<T>(x.len(), |range| {
        let part @ [_, ..] = &x[range.clone()] else { return };
        let index = vectorized(
            #[inline(always)]
            || match reduction {
                Reduction::Iamax => first_best(part, |x| Reduction::Iamax.key(x)),
                Reduction::Iamin => first_best(part, |x| Reduction::Iamin.key(x)),
                Reduction::Max => first_best(part, |x| Reduction::Max.key(x)),
                _ => first_best(part, |x| Reduction::Min.key(x)),
            },
        );
        let mut total = total.lock();
        *total = reduction.step(*total, [part[index]; 2], (range.start + index) as u64);
    });
    total.into_inner()
}

fn reduce<T: Field>(op: &Reduce, memory: HostMemory<'_>) {
    let (x, reduction) = (memory.vector::<T>(&op.x), op.reduction);
    let sum = |part: &(dyn Fn(Range<usize>) -> T + Sync)| sum_of_parts(op.x.len, part);
    match (reduction, op.y.filter(|_| op.accumulate == Accumulate::Plain)) {
        (Reduction::Dot | Reduction::DotConj, Some(y)) => {
            let (y, conj) = (memory.vector::<T>(&y), if reduction == Reduction::Dot { Conj::No } else { Conj::Yes });
            let part = |range: Range<usize>| inner_prod(x.get(range.clone()).transpose(), conj, y.get(range), Conj::No);
            memory.write(op.result, sum(&part));
        }
        (Reduction::Sum, _) => memory.write(op.result, sum(&|range| x.get(range).sum())),
        (Reduction::Asum, _) => {
            let part = |range: Range<usize>| match x.get(range.clone()).try_as_col_major() {
                Some(x) => T::of_real(sum_of_sizes(x.as_slice())),
                None => T::of_real(x.get(range).norm_l1()),
            };
            memory.write(op.result, sum(&part).real())
        }
        _ if reduction.picks() && op.x.inc == 1 => {
            let total = pick(reduction, memory.slice::<T>(op.x.at, op.x.len));
            // SAFETY: the op's result lies inside live host memory.
            unsafe { op.kernel::<T, 1, false>(memory.regions()).finish(total) }
        }
        _ => {
            if reduction == Reduction::Nrm2 {
                // Nearly always the squares can be summed as they are.
                let squares = sum(&|range| T::from_real_impl(&x.get(range).squared_norm_l2())).to_c64().re;
                let negligible = if size_of::<T::Part>() == 4 { 1e-30 } else { 1e-290 };
                if squares.is_finite() && squares > negligible * op.x.len as f64 {
                    return memory.write(op.result, T::from_c64(squares.sqrt().into()).real());
                }
            }
            let kernel = op.kernel::<T, 1, false>(memory.regions());
            // SAFETY: the op's operands lie inside live host memory.
            unsafe {
                let step = |total, index| reduction.step(total, kernel.load(index), index);
                kernel.finish((0..kernel.len).fold(reduction.nothing(), step));
            }
        }
    }
}
