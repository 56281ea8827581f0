//! Conjugate gradients with a diagonal preconditioner, as a graph that never comes back to the host.

use syclone::sparse::{self, SparseMatrix};
use syclone::vm::{self, InPlace};
use syclone::{Buffer, Graph, Queue, Result, blas};

/// The iterations in one launch.
pub const STEPS: usize = 10;

/// The rows, the columns and the values of the five-point Laplacian on a square grid.
pub fn poisson(side: i32) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
    let stencil = [(-1, 0, -1.0), (0, -1, -1.0), (0, 0, 4.0), (0, 1, -1.0), (1, 0, -1.0)];
    let neighbours = |at: i32| stencil.map(|(down, across, value)| (at, at / side + down, at % side + across, value));
    let inside =
        (0..side * side).flat_map(neighbours).filter(|&(_, i, j, _)| (0..side).contains(&i) && (0..side).contains(&j));
    inside.map(|(at, i, j, value)| (at, i * side + j, value)).collect()
}

pub struct Solver {
    pub x: Buffer<f64>,
    /// `A x - b`. With this sign no step needs a negated device scalar.
    pub gradient: Buffer<f64>,
    /// [`STEPS`] iterations. Launching it after they have converged leaves `x` as it is.
    pub graph: Graph,
}

impl Solver {
    /// Starts from `x = 0`. `weights` are the reciprocals of the diagonal of `a`.
    pub fn new(queue: &Queue, a: &SparseMatrix<f64>, weights: &Buffer<f64>, b: &Buffer<f64>) -> Result<Self> {
        let (vector, scalar) = (|| Buffer::<f64>::zeros(queue, b.len()), || Buffer::<f64>::zeros(queue, 1));
        let (mut x, mut gradient, mut direction, mut work) = (vector()?, vector()?, vector()?, vector()?);
        let (mut old, mut new, mut ratio) = (scalar()?, scalar()?, scalar()?);
        vm::neg(queue, b, &mut gradient)?;
        vm::mul(queue, weights, b, &mut direction)?;
        blas::dot_into(queue, b, &direction, &mut old)?;
        // An exact solution makes both sides of each ratio zero. A floor under the divisor turns that into no step.
        let floor = f64::MIN_POSITIVE;
        let graph = Graph::record(queue, |q| {
            for _ in 0..STEPS {
                sparse::spmv(q, 1.0, a, &direction, 0.0, &mut work)?;
                blas::dot_into(q, &direction, &work, &mut ratio)?;
                vm::max(q, InPlace, floor, &mut ratio)?;
                vm::div(q, &old, InPlace, &mut ratio)?;
                blas::axpby(q, &ratio, &direction, 1.0, &mut x)?;
                blas::axpby(q, &ratio, &work, 1.0, &mut gradient)?;
                vm::mul(q, weights, &gradient, &mut work)?;
                blas::dot_into(q, &gradient, &work, &mut new)?;
                vm::max(q, &old, floor, &mut ratio)?;
                vm::div(q, &new, InPlace, &mut ratio)?;
                blas::axpby(q, -1.0, &work, &ratio, &mut direction)?;
                // The swap happens while recording, and an even number of them leaves each launch as it began.
                std::mem::swap(&mut old, &mut new);
            }
            Ok(())
        })?;
        Ok(Self { x, gradient, graph })
    }
}
