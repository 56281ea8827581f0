//! LU and Cholesky of matrices of at most `N` rows and columns, and the solves after them, for one matrix or a batch.
//!
//! A warp copies a few members into shared memory, so that global memory is read once and written once, in whole lines,
//! whatever the layout. Each member then has a team of `N / ROWS` lanes, each of which works on `ROWS` of its rows.

mod cholesky;
mod lu;
mod solve;
mod team;

pub use cholesky::Cholesky;
pub use lu::Lu;
pub use solve::Solve;
pub use team::Members;

use super::float::Float;
use super::number::Number;

/// Divides by multiplying, as LAPACK does.
#[derive(Clone, Copy)]
struct Divisor<T: Number> {
    /// Lifts a subnormal divisor, whose reciprocal would overflow.
    scale: T::Part,
    reciprocal: T,
}

impl<T: Number> Divisor<T> {
    #[inline(always)]
    fn new(divisor: T) -> Self {
        let scale = T::Part::of(if divisor.size() < T::Part::LEAST_NORMAL { (1u64 << 60) as f64 } else { 1.0 });
        Self { scale, reciprocal: T::ONE.over(divisor.scaled(scale)) }
    }

    #[inline(always)]
    fn divide(self, value: T) -> T {
        value.scaled(self.scale) * self.reciprocal
    }
}
