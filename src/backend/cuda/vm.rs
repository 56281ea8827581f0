//! Element-by-element operations and reductions, on our own kernels.

use num_complex::Complex;

use super::kernel::{Entry, launch, pointer};
use super::{Executor, blas};
use crate::error::Result;
use crate::kernels::map;
use crate::kernels::number::Number;
use crate::kernels::pointers::Pointers;
use crate::kernels::reduce::{self, Partial, parts_for};
use crate::op::vm::{Map, Op, Reduce};
use crate::op::{Outcome, Region};
use crate::scalar::{DType, Scalar, with_scalar};

pub(super) fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<Outcome> {
    match op {
        Op::Map(op) => match op.dtype {
            DType::F32 => map::<f32, 4>(executor, op, regions),
            DType::F64 => map::<f64, 2>(executor, op, regions),
            DType::C32 => map::<Complex<f32>, 2>(executor, op, regions),
            DType::C64 => map::<Complex<f64>, 1>(executor, op, regions),
            _ => return Ok(Outcome::Declined),
        },
        // SAFETY: the op's operands lie inside live regions.
        Op::Cast(op) => unsafe { launch(executor, op.kernel(regions)) },
        Op::Reduce(op) if !executor.takes_vector(op.x.len) && blas::reduce(executor, op, regions)? == Outcome::Done => {
            Ok(())
        }
        Op::Reduce(op) => {
            with_scalar!(op.dtype, T => reduce::<T>(executor, op, regions), _ => return Ok(Outcome::Declined))
        }
    }?;
    Ok(Outcome::Done)
}

fn map<T: Scalar + Number, const N: usize>(executor: &Executor, op: &Map, regions: &[Region]) -> Result<()>
where
    map::Map<T, N, false>: Entry,
    map::Map<T, N, true>: Entry,
{
    // SAFETY: the op's operands lie inside live regions, and an input overlaps the output only as a whole.
    unsafe {
        match op.function.is_long() {
            true => launch(executor, op.kernel::<T, N, true>(regions)),
            false => launch(executor, op.kernel::<T, N, false>(regions)),
        }
    }
}

fn reduce<T: Scalar>(executor: &mut Executor, op: &Reduce, regions: &[Region]) -> Result<()>
where
    reduce::Reduce<T>: Entry,
{
    let mut kernel = op.kernel::<T>(regions);
    kernel.parts = parts_for(kernel.len);
    // SAFETY: the op's operands lie inside live regions, and the workspace has a partial for each part.
    unsafe {
        if kernel.parts > 1 {
            kernel.partials = pointer(executor.workspace(kernel.parts as usize * size_of::<Partial>())?);
            launch(executor, kernel)?;
            (kernel.x, kernel.y) = (std::ptr::null(), std::ptr::null());
        }
        launch(executor, kernel)
    }
}

/// Arrays of pointers to the members of two batches, each given as its address and its step in bytes.
///
/// They last until the op ends.
pub(super) fn pointer_arrays(
    executor: &mut Executor,
    count: usize,
    batches: [(usize, usize); 2],
) -> Result<[usize; 2]> {
    let bytes = count * size_of::<u64>();
    let start = executor.workspace(2 * bytes)?;
    let (starts, steps) = (batches.map(|batch| batch.0 as u64), batches.map(|batch| batch.1 as u64));
    // SAFETY: the workspace has room for both arrays.
    unsafe { launch(executor, Pointers { to: pointer(start), count: count as u64, starts, steps }) }?;
    Ok([start, start + bytes])
}
