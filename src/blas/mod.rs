//! Dense vector and matrix arithmetic: all of BLAS, in `f32`, `f64` and both complex types.
//!
//! Sizes, strides, layouts and transposes come from the operands, in any mixture. Pass `a.t()`, `a.adjoint()` or
//! `a.conj()` in place of a flag; an [`Uplo`](crate::Uplo) then names a triangle of the view as passed. Each
//! [`Coefficient`](crate::Coefficient) is a plain number or a device scalar.
//!
//! ```
//! use syclone::{Device, Matrix, Queue, blas};
//!
//! let queue = Queue::new(&Device::preferred()?)?;
//! let a = Matrix::from_row_major(&queue, [2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let mut c = Matrix::<f64>::zeros(&queue, [2, 2])?;
//! blas::gemm(&queue, 1.0, &a, a.t(), 0.0, &mut c)?;
//! assert_eq!(c.to_row_major_vec(&queue)?, [14.0, 32.0, 32.0, 77.0]);
//! # Ok::<(), syclone::Error>(())
//! ```
//!
//! - A function that returns a number waits for it. Every other one only enqueues, and a graph can record it.
//! - With `beta = 0` the output is not read. With `alpha = 0`, or no terms to sum, it is still scaled by `beta`.
//! - Empty operands succeed.
//! - The Hermitian routines also take real types, for which they are the symmetric ones. They ignore the imaginary
//!   parts of the diagonal, and set them to zero in an output.
//!
//! # Errors
//!
//! Each function fails, with nothing enqueued, if the sizes do not agree or an operand is on another device.

mod batched;
mod extensions;
mod level1;
mod level2;
mod level3;
mod storage;

pub use batched::*;
pub use extensions::*;
pub use level1::*;
pub use level2::*;
pub use level3::*;
pub use storage::{Band, Packed};

use crate::error::{Result, ensure};
use crate::op::{Matrix, Side, Vector};

#[inline]
fn check_equal(x: &Vector, y: &Vector) -> Result<()> {
    ensure!(x.len == y.len, "x has {} elements and y has {}, but they must be equal", x.len, y.len);
    Ok(())
}

#[inline]
fn check_square(name: &str, a: &Matrix) -> Result<()> {
    ensure!(a.rows == a.cols, "{name} is {}, but it must be square", a.size());
    Ok(())
}

/// Checks that the vector `name` has an element for each of `a`'s columns, or else its rows.
#[inline]
fn check_length(a: &Matrix, name: &str, len: usize, per_column: bool) -> Result<()> {
    let (wanted, each) = if per_column { (a.cols, "column") } else { (a.rows, "row") };
    ensure!(len == wanted, "a is {} and {name} has {len} elements, but {name} needs one for each {each}", a.size());
    Ok(())
}

#[inline]
fn check_product(a: &Matrix, b: &Matrix, c: &Matrix) -> Result<()> {
    ensure!(a.cols == b.rows, "a is {} and b is {}, but a's columns must equal b's rows", a.size(), b.size());
    ensure!(c.shape() == [a.rows, b.cols], "c is {}, but the product is {}x{}", c.size(), a.rows, b.cols);
    Ok(())
}

/// Checks that `a` is square, and can multiply `b` from `side`.
#[inline]
fn check_side(side: Side, a: &Matrix, b: &Matrix) -> Result<()> {
    check_square("a", a)?;
    let wanted = if side == Side::Left { b.rows } else { b.cols };
    ensure!(a.rows == wanted, "a is {} and b is {}, but on that side a must be {wanted}x{wanted}", a.size(), b.size());
    Ok(())
}

#[inline]
fn check_same(names: [&str; 2], a: &Matrix, b: &Matrix) -> Result<()> {
    ensure!(
        a.shape() == b.shape(),
        "{} is {} and {} is {}, but they must be equal",
        names[0],
        a.size(),
        names[1],
        b.size()
    );
    Ok(())
}
