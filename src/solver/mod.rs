//! Dense linear systems, least squares, eigenvalues and singular values.
//!
//! Most programs want a factor object: [`Lu`], [`Cholesky`], [`Ldlt`], [`Qr`], [`Eigh`] or [`Svd`].
//!
//! ```
//! use syclone::{Buffer, Device, Matrix, Queue, solver};
//!
//! let queue = Queue::new(&Device::preferred()?)?;
//! let a = Matrix::from_row_major(&queue, [2, 2], &[0.0, 2.0, 4.0, 1.0])?;
//! let mut x = Buffer::from_slice(&queue, &[4.0, 6.0])?;
//! solver::Lu::factor(&queue, a)?.solve_in_place(&queue, &mut x)?;
//! assert_eq!(x.to_vec(&queue)?, [1.0, 2.0]);
//! # Ok::<(), syclone::Error>(())
//! ```
//!
//! The functions are LAPACK's, with its output formats, in four types and either layout. One function serves a real
//! name and its complex twin. Scratch memory is the queue's own. A routine that can fail on its data returns a
//! [`Status`], and a triangle that is not named is neither read nor changed. Some have a form for a batch:
//!
//! ```
//! use syclone::{Batch, Device, Queue, Uplo, solver};
//!
//! let queue = Queue::new(&Device::preferred()?)?;
//! let mut a = Batch::from_col_major(&queue, 2, [2, 2], &[4.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, -1.0])?;
//! let failures = solver::potrf_batch(&queue, Uplo::Lower, &mut a)?.failures()?;
//! assert_eq!((failures[0].batch_index(), failures[0].pivot()), (Some(1), Some(1)));
//!
//! let mut b = Batch::from_col_major(&queue, 1, [2, 1], &[8.0, 3.0])?;
//! solver::potrs_batch(&queue, Uplo::Lower, a.member(0)?, &mut b)?;
//! assert_eq!(b.to_col_major_vec(&queue)?, [2.0, 3.0]);
//! # Ok::<(), syclone::Error>(())
//! ```
//!
//! # Errors
//!
//! Each function fails, with nothing enqueued, if the sizes do not agree or an operand is on another device. Those that
//! may block also fail while a graph is being recorded. On CUDA, no extent or leading dimension may reach 2³¹.

mod batched;
mod determinant;
mod factors;
mod orthogonal;
mod pivots;
mod spectral;
mod triangular;

pub use batched::*;
pub use determinant::Determinant;
pub use factors::{Cholesky, Eigh, Ldlt, Lu, Qr, Svd};
pub use orthogonal::*;
pub use pivots::Pivots;
pub use spectral::*;
pub use triangular::*;

use crate::error::{Result, ensure};
use crate::op::lapack::Op;
pub use crate::op::lapack::{Form, Pencil};
use crate::op::{self, Matrix, Vector};
pub use crate::runtime::Status;

fn check_square(name: &str, a: &Matrix) -> Result<()> {
    ensure!(a.rows == a.cols, "{name} is {}, but it must be square", a.size());
    Ok(())
}

fn check_rows(a: &Matrix, b: &Matrix) -> Result<()> {
    check_square("a", a)?;
    ensure!(a.rows == b.rows, "the matrix is {}, but the right-hand side has {} rows", a.size(), b.rows);
    Ok(())
}

/// Gives back the vector `name`, if it has the length that `a` calls for.
fn sized(name: &str, x: Vector, len: usize, a: &Matrix) -> Result<Vector> {
    ensure!(x.len == len, "{name} has {} elements, but must have {len} for a {} matrix", x.len, a.size());
    Ok(x)
}

/// For [`Call::run`](crate::lower::Call::run).
fn sure(op: Op) -> op::Op {
    op.into()
}
