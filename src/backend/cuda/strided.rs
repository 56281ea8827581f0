//! The copies and fills that the driver has no fast call for.

use super::Executor;
use super::kernel::{Entry, launch, pointer};
use crate::error::Result;
use crate::kernels::copy::{self, Strided, Transpose, Wide};
use crate::op::Axis;

/// A tile is worth its barriers once both of its sides are this long.
const LEAST_TILE: u64 = 8;

#[derive(Clone, Copy)]
pub(super) enum Source {
    Address(usize),
    /// The first `unit` bytes are written everywhere.
    Value([u8; 16]),
}

/// Runs a transfer whose `unit` and `axes` are as in [`crate::op::Copy`].
///
/// # Safety
///
/// Both sides are valid for the axes and apart, until the stream has passed this point.
pub(super) unsafe fn transfer(
    executor: &Executor,
    from: Source,
    to: usize,
    mut unit: usize,
    mut axes: [Axis; 4],
) -> Result<()> {
    if axes.iter().any(|axis| axis.len == 0) {
        return Ok(());
    }
    let (from, value) = match from {
        Source::Address(address) => (address, [0; 16]),
        Source::Value(value) => (0, std::array::from_fn(|byte| value[byte % unit])),
    };
    // Wider units mean fewer instructions and fewer divisions for each byte.
    while let [Axis { len, from: 1, to: 1 }, outer @ ..] = &mut axes
        && unit < 16
        && len.is_multiple_of(2)
        && (from | to).is_multiple_of(2 * unit)
        && outer.iter().all(|axis| axis.len == 1 || (axis.from | axis.to) % 2 == 0)
    {
        (unit, *len) = (2 * unit, *len / 2);
        outer.iter_mut().for_each(|axis| (axis.from, axis.to) = (axis.from / 2, axis.to / 2));
    }
    let axes = axes.map(|axis| copy::Axis { len: axis.len as u64, from: axis.from as i64, to: axis.to as i64 });
    // SAFETY: the caller's promise.
    unsafe {
        match unit {
            1 => in_units(executor, from, to, axes, value[0]),
            2 => in_units::<u16>(executor, from, to, axes, bytemuck::pod_read_unaligned(&value[..2])),
            4 => in_units::<u32>(executor, from, to, axes, bytemuck::pod_read_unaligned(&value[..4])),
            8 => in_units::<u64>(executor, from, to, axes, bytemuck::pod_read_unaligned(&value[..8])),
            _ => in_units(executor, from, to, axes, Wide(bytemuck::cast(value))),
        }
    }
}

unsafe fn in_units<T>(executor: &Executor, from: usize, to: usize, mut axes: [copy::Axis; 4], value: T) -> Result<()>
where
    Strided<T>: Entry,
    Transpose<T>: Entry,
{
    let (from, to) = (pointer::<T>(from).cast_const(), pointer(to));
    let is_dense = |axis: &copy::Axis| axis.len >= LEAST_TILE && axis.from != 0;
    let read = (0..4).filter(|&axis| is_dense(&axes[axis])).min_by_key(|&axis| axes[axis].from.abs());
    // SAFETY: the promise of `transfer`'s caller.
    unsafe {
        match read {
            Some(read @ 1..) if !from.is_null() && is_dense(&axes[0]) => {
                axes.swap(1, read);
                let [write, read, outer @ ..] = axes;
                launch(executor, Transpose { from, to, read, write, outer })
            }
            _ => launch(executor, Strided { from, to, axes, value }),
        }
    }
}
