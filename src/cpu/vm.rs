//! Element-by-element operations and reductions, from the kernels' own functions.

use std::ops::Range;

use faer::Conj;
use faer::linalg::matmul::dot::inner_prod;

use super::threads::{Shared, in_parts, sum_of_parts};
use super::{Field, HostMemory, vectorized};
use crate::kernels::map::{self, Mask, coordinates, element_count, offset};
use crate::op::vm::{Accumulate, Cast, Map, Op, Reduce, Reduction};
use crate::op::{Outcome, Vector};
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
    // SAFETY: the op's operands lie inside live host memory.
    let map = Shared(unsafe { op.kernel::<T, 1, LONG>(memory.regions()).resolved() });
    let count = element_count(&map.0.axes) as usize;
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
unsafe fn map_line<T: Field, const LONG: bool>(
    map: &map::Map<T, 1, LONG>,
    mut line: Range<u64>,
    [j, member]: [u64; 2],
) {
    let at = |i: u64, operand: usize| offset(&map.axes, [i, j, member], operand);
    // SAFETY: the caller's promise.
    unsafe {
        if !(LONG && T::IS_COMPLEX) && map.has_dense_lines() {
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
            let inputs = [[map.load(0, at(i, 1))], [map.load(1, at(i, 2))]];
            map.store(at(i, 0), map.function.apply::<T, 1, LONG>(inputs, map.factors)[0]);
        }
    }
}

fn cast(op: &Cast, memory: HostMemory<'_>) {
    let cast = Shared(op.kernel(memory.regions()));
    in_parts(element_count(&cast.0.axes) as usize, 8, |range| {
        let cast = cast.get();
        each_line(&cast.axes, range, |[first, j, member], len| {
            for i in first..first + len {
                // SAFETY: the element exists, and no other part has it.
                unsafe { cast.convert([[0, 1].map(|operand| offset(&cast.axes, [i, j, member], operand))]) };
            }
        });
    });
}

/// The first index of the largest or the smallest of contiguous elements, or of their first NaN.
fn extreme_index<T: Field>(x: &[T], largest: bool) -> usize {
    /// Short enough to be searched a second time from cache.
    const CHUNK: usize = 1024;
    // The bits of a size order as the size does, with NaN on top, and integer comparisons vectorise.
    macro_rules! search {
        ($bits:ty, $float:ty) => {{
            let key = |x: &T| {
                let size: $float = bytemuck::cast(x.size());
                let bits = size.to_bits() as $bits & <$bits>::MAX;
                if size.is_nan() {
                    <$bits>::MAX
                } else if largest {
                    bits
                } else {
                    -bits
                }
            };
            let mut best = (<$bits>::MIN, 0);
            for (index, chunk) in x.chunks(CHUNK).enumerate() {
                let top = chunk.iter().fold(<$bits>::MIN, |top, x| top.max(key(x)));
                best = if top > best.0 { (top, index * CHUNK) } else { best };
            }
            // Looking for a block first keeps this pass vectorised too.
            let has_best = |block: &[T]| block.iter().fold(false, |found, x| found | (key(x) == best.0));
            let start = best.1 + x[best.1..].chunks(LANES).position(has_best).unwrap_or(0) * LANES;
            start + x[start..].iter().position(|x| key(x) == best.0).unwrap_or(0)
        }};
    }
    vectorized(
        #[inline(always)]
        || if size_of::<T::Part>() == 4 { search!(i32, f32) } else { search!(i64, f64) },
    )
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
            memory.write(op.result, sum(&|range| T::from_real_impl(&x.get(range).norm_l1())).real())
        }
        (Reduction::Iamax | Reduction::Iamin, _) if matches!(op.x, Vector { inc: 1, .. }) => {
            let index = extreme_index(memory.slice::<T>(op.x.at, op.x.len), reduction == Reduction::Iamax);
            memory.write(op.result, index as u64);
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
            let kernel = op.kernel::<T>(memory.regions());
            // SAFETY: the op's operands lie inside live host memory.
            unsafe {
                let step = |total, index| reduction.step(total, kernel.load(index), index);
                kernel.finish((0..kernel.len).fold(reduction.nothing(), step));
            }
        }
    }
}
