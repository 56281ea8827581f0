//! Copies and fills.

use super::{HostMemory, copy_bytes};
use crate::op::{Axis, Copy, Fill, Ptr};

/// The side of the tiles in which a transposing copy walks, so that both sides stay in cache.
const TILE: usize = 32;

/// The address of the logically first unit, after checking that every unit lies inside its region.
fn first_unit<U>(memory: HostMemory<'_>, at: Ptr, axes: &[Axis; 4], stride: impl Fn(&Axis) -> isize) -> *mut U {
    let reach = axes.iter().map(|axis| (axis.len - 1) as isize * stride(axis));
    let (below, above) = reach.fold((0, 0), |(below, above), reach| (below + reach.min(0), above + reach.max(0)));
    let lowest = Ptr { offset: at.offset - below.unsigned_abs() * size_of::<U>(), ..at };
    memory.pointer::<U>(lowest, (above - below) as usize + 1).wrapping_offset(-below)
}

/// Calls `visit` with the source and destination offsets of each point of `axes`.
fn each_offset(axes: &[Axis], base: (isize, isize), visit: &mut impl FnMut(isize, isize)) {
    match axes.split_last() {
        None => visit(base.0, base.1),
        Some((outer, inner)) => (0..outer.len as isize)
            .for_each(|i| each_offset(inner, (base.0 + i * outer.from, base.1 + i * outer.to), visit)),
    }
}

macro_rules! with_unit {
    ($unit:expr, $function:ident($($argument:expr),*)) => {
        match $unit {
            1 => $function::<1>($($argument),*),
            2 => $function::<2>($($argument),*),
            4 => $function::<4>($($argument),*),
            8 => $function::<8>($($argument),*),
            _ => $function::<16>($($argument),*),
        }
    };
}

pub(super) fn copy(op: &Copy, memory: HostMemory<'_>) {
    match op.contiguous_bytes() {
        _ if op.is_empty() => {}
        Some(bytes) => copy_bytes(memory.slice(op.from, bytes), memory.slice_mut(op.to, bytes)),
        None => with_unit!(op.unit, copy_units(op, memory)),
    }
}

fn copy_units<const N: usize>(op: &Copy, memory: HostMemory<'_>) {
    let from = first_unit::<[u8; N]>(memory, op.from, &op.axes, |axis| axis.from);
    let to = first_unit::<[u8; N]>(memory, op.to, &op.axes, |axis| axis.to);
    let [inner, outer, ..] = op.axes;
    if inner.from == 1 && inner.to == 1 {
        // SAFETY: `first_unit` checked the bounds, and an op's output does not overlap its input.
        let mut copy_run = |i, j| unsafe { to.offset(j).copy_from_nonoverlapping(from.offset(i), inner.len) };
        return each_offset(&op.axes[1..], (0, 0), &mut copy_run);
    }
    each_offset(&op.axes[2..], (0, 0), &mut |i, j| {
        for (b0, a0) in (0..outer.len).step_by(TILE).flat_map(|b| (0..inner.len).step_by(TILE).map(move |a| (b, a))) {
            for b in b0 as isize..outer.len.min(b0 + TILE) as isize {
                for a in a0 as isize..inner.len.min(a0 + TILE) as isize {
                    // SAFETY: `first_unit` checked the bounds.
                    unsafe {
                        *to.offset(j + a * inner.to + b * outer.to) = *from.offset(i + a * inner.from + b * outer.from)
                    };
                }
            }
        }
    });
}

pub(super) fn fill(op: &Fill, memory: HostMemory<'_>) {
    match op.as_memset() {
        _ if op.is_empty() => {}
        Some((byte, count)) => memory.slice_mut::<u8>(op.to, count).fill(byte),
        None => with_unit!(op.unit, fill_units(op, memory)),
    }
}

fn fill_units<const N: usize>(op: &Fill, memory: HostMemory<'_>) {
    let to = first_unit::<[u8; N]>(memory, op.to, &op.axes, |axis| axis.to);
    let (value, inner) = (std::array::from_fn(|i| op.value[i]), op.axes[0]);
    each_offset(&op.axes[1..], (0, 0), &mut |_, j| {
        // SAFETY: `first_unit` checked the bounds.
        (0..inner.len as isize).for_each(|a| unsafe { *to.offset(j + a * inner.to) = value });
    });
}
