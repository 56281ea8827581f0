//! Element-by-element operations and reductions, on our own kernels.

use num_complex::Complex;

use super::kernel::{Entry, launch, pointer};
use super::{Executor, blas};
use crate::error::Result;
use crate::kernels::dense::{self, Dense, DenseCast};
use crate::kernels::number::Number;
use crate::kernels::pointers::Pointers;
use crate::kernels::reduce::{self, Partial};
use crate::op::vm::{Function, Op, Reduce};
use crate::op::{Outcome, Region};
use crate::scalar::{DType, Scalar};

/// Evaluates `$body` with `$T` as the type, and `$N` as how many of it make a packet. Other types are declined.
macro_rules! with_packet {
    ($dtype:expr, $T:ident, $N:ident => $body:expr) => {
        with_packet!($dtype, $T, $N => $body; F32: f32, F64: f64, C32: Complex<f32>, C64: Complex<f64>)
    };
    ($dtype:expr, $T:ident, $N:ident => $body:expr; $($variant:ident: $ty:ty),+) => {
        match $dtype {
            $(DType::$variant => {
                type $T = $ty;
                const $N: usize = dense::packet::BYTES / size_of::<$ty>();
                $body
            })+
            _ => return Ok(Outcome::Declined),
        }
    };
}

pub(super) fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<Outcome> {
    match op {
        // SAFETY: the op's operands lie inside live regions, an input overlaps the output only as a whole, and only
        // a dense map goes to `Dense`.
        Op::Map(op) if op.function.is_long() => with_packet!(op.dtype, T, N => unsafe {
            let map = op.kernel::<T, true>(regions);
            match op.function {
                _ if !map.is_dense() => launch(executor, map),
                Function::Exp => launch(executor, Dense::<T, N, true, { dense::EXP }>(map)),
                Function::Ln => launch(executor, Dense::<T, N, true, { dense::LN }>(map)),
                Function::Tanh => launch(executor, Dense::<T, N, true, { dense::TANH }>(map)),
                Function::Pow => launch(executor, Dense::<T, N, true, { dense::POW }>(map)),
                _ => launch(executor, Dense::<T, N, true, { dense::SIN }>(map)),
            }
        }),
        // SAFETY: as above.
        Op::Map(op) => with_packet!(op.dtype, T, N => unsafe {
            let map = op.kernel::<T, false>(regions);
            match op.function {
                _ if !map.is_dense() => launch(executor, map),
                Function::Sqrt | Function::Abs => launch(executor, Dense::<T, N, false, { dense::SQRT }>(map)),
                _ => launch(executor, Dense::<T, N, false, { dense::SHORT }>(map)),
            }
        }),
        // SAFETY: the op's operands lie inside live regions.
        Op::Cast(op) => unsafe {
            let cast = op.kernel(regions);
            DenseCast::new(cast).map_or_else(|| launch(executor, cast), |dense| launch(executor, dense))
        },
        Op::Reduce(op) if !executor.takes_vector(op.x.len) && blas::reduce(executor, op, regions)? == Outcome::Done => {
            Ok(())
        }
        Op::Reduce(op) if op.reduction.is_dot() => {
            with_packet!(op.dtype, T, N => reduce::<T, N, true>(executor, op, regions))
        }
        Op::Reduce(op) => with_packet!(op.dtype, T, N => reduce::<T, N, false>(executor, op, regions)),
    }?;
    Ok(Outcome::Done)
}

fn reduce<T: Scalar + Number, const N: usize, const DOT: bool>(
    executor: &mut Executor,
    op: &Reduce,
    regions: &[Region],
) -> Result<()>
where
    reduce::Reduce<T, N, DOT>: Entry,
{
    let mut kernel = op.kernel::<T, N, DOT>(regions);
    kernel.parts = kernel.best_parts();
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
