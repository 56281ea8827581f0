//! Sparse products and triangular solves.

use super::threads::{Shared, in_parts};
use super::{Field, HostMemory, vectorized};
use crate::kernels::sparse::Position;
use crate::op::sparse::{Op, Routine};
use crate::op::{Outcome, Uplo};
use crate::scalar::{DType, Element};

pub(super) fn run<T: Field>(op: &Op, memory: HostMemory<'_>) -> Outcome {
    match (&op.routine, op.a.index) {
        (Routine::Product, DType::I32) => product::<T, i32>(op, memory),
        (Routine::Product, _) => product::<T, i64>(op, memory),
        (Routine::Solve(uplo, _), DType::I32) => solve::<T, i32>(*uplo, op, memory),
        (Routine::Solve(uplo, _), _) => solve::<T, i64>(*uplo, op, memory),
    }
    Outcome::Done
}

fn product<T: Field, I: Position>(op: &Op, memory: HostMemory<'_>) {
    // SAFETY: a kernel's parameters are numbers and raw pointers.
    let kernel = unsafe { Shared::new(op.kernel::<T, I>(memory.regions())) };
    in_parts(op.a.rows, 8 * (op.a.entries / op.a.rows + 1) * op.columns, |rows| {
        let kernel = *kernel.get();
        vectorized(
            #[inline(always)]
            || {
                for i in rows {
                    for j in 0..kernel.cols {
                        // SAFETY: the op's operands lie inside live host memory, and each row is in one part.
                        unsafe { kernel.element(i, j) };
                    }
                }
            },
        );
    });
}

fn solve<T: Field, I: Position + Element>(uplo: Uplo, op: &Op, memory: HostMemory<'_>) {
    let (a, n, alpha) = (op.a, op.a.rows, memory.coef::<T>(op.factors[0]));
    let (offsets, columns) = (memory.slice::<I>(a.offsets, n + 1), memory.slice::<I>(a.columns, a.entries));
    let values = memory.slice::<T>(a.values, a.entries);
    let (x, mut y) = (memory.vector::<T>(&op.x.to_vector(n)), memory.vector_mut::<T>(&op.y.to_vector(n)));
    for turn in 0..n {
        let i = if uplo == Uplo::Lower { turn } else { n - 1 - turn };
        let (start, end) = (offsets[i].get(), offsets[i + 1].get());
        let (diagonal, others) = if uplo == Uplo::Lower { (end - 1, start..end - 1) } else { (start, start + 1..end) };
        let rest = others.fold(alpha * x[i], |rest, at| rest - values[at] * y[columns[at].get()]);
        y[i] = rest.over(values[diagonal]);
    }
}
