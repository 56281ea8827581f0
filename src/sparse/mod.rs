//! Sparse matrices times dense vectors and matrices, and sparse triangular solves.
//!
//! ```
//! use syclone::sparse::{self, SparseMatrix};
//! use syclone::{Buffer, Device, Diag, Queue, Uplo};
//!
//! let queue = Queue::new(&Device::preferred()?)?;
//! // In any order. The two entries at (1, 1) are added.
//! let a = SparseMatrix::from_coo(&queue, [2, 2], &[1, 0, 1, 1], &[1, 0, 0, 1], &[3.0, 2.0, 1.0, 1.0])?;
//! let (x, mut y) = (Buffer::from_slice(&queue, &[2.0, 5.0])?, Buffer::zeros(&queue, 2)?);
//! sparse::spmv(&queue, 1.0, a.symmetric(Uplo::Lower), &x, 0.0, &mut y)?;
//! assert_eq!(y.to_vec(&queue)?, [9.0, 22.0]);
//! sparse::spsv(&queue, 1.0, a.triangular(Uplo::Lower, Diag::NonUnit), &x, &mut y)?;
//! assert_eq!(y.to_vec(&queue)?, [1.0, 1.0]);
//! # Ok::<(), syclone::Error>(())
//! ```
//!
//! The first use of each [view](SparseRef) blocks while it is analysed. No later use blocks, and a graph can record it.
//!
//! # Errors
//!
//! Each function fails, with nothing enqueued, if the sizes do not agree or an operand is on another device.

mod compressed;
mod matrix;

pub use compressed::Index;
pub use matrix::{SparseMatrix, SparseRef};

use crate::error::{Result, ensure, error};
use crate::lower::Call;
use crate::op::Op;
use crate::op::sparse::{self, Routine};
use crate::op::vm::Array;
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::{AsElements, AsElementsMut, AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Coefficient};

/// Binds `x` and `y`, if a matrix of this shape maps one to the other. Also gives their number of columns.
fn bind_dense<'a, T: Scalar>(
    call: &mut Call<'a>,
    [m, n]: [usize; 2],
    x: &'a impl AsElements<T>,
    y: &'a mut impl AsElementsMut<T>,
) -> Result<(Array, Array, usize)> {
    let (x, (y, [rows, columns, _])) = (x.as_elements(), y.as_elements_mut().bind(call));
    ensure!(x.extents[0] == n, "a is {m}x{n} and the input has {}, but needs a row for each column of a", x.size());
    let wanted = x.extents[1];
    ensure!([rows, columns] == [m, wanted], "the output is {rows}x{columns}, but the result is {m}x{wanted}");
    Ok((x.bind_members(call, "the input", x.extents)?, y, columns))
}

fn multiply<T: Scalar, I: Index>(
    (queue, name): (&Queue, &'static str),
    (alpha, beta): (impl Coefficient<T>, impl Coefficient<T>),
    a: SparseRef<'_, T, I>,
    x: impl AsElements<T>,
    y: &mut impl AsElementsMut<T>,
) -> Result<()> {
    Call::run(queue, name, |call| {
        let (x, y, columns) = bind_dense(call, a.shape(), &x, y)?;
        let (factors, a) = ([call.coef("alpha", &alpha)?, call.coef("beta", &beta)?], a.spelled_out(queue)?.bind(call));
        Ok(Op::Sparse(sparse::Op { routine: Routine::Product, factors, a, x, y, columns }))
    })
}

/// `y = alpha a x + beta y`. With `beta = 0`, `y` is not read.
pub fn spmv<'a, T: Scalar, I: Index>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    a: impl Into<SparseRef<'a, T, I>>,
    x: impl AsVector<T>,
    beta: impl Coefficient<T>,
    y: &mut impl AsVectorMut<T>,
) -> Result<()> {
    multiply((queue, "spmv"), (alpha, beta), a.into(), x.as_vector(), &mut y.as_vector_mut())
}

/// `c = alpha a b + beta c`, for dense `b` and `c`. With `beta = 0`, `c` is not read.
pub fn spmm<'a, T: Scalar, I: Index>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    a: impl Into<SparseRef<'a, T, I>>,
    b: impl AsMatrix<T>,
    beta: impl Coefficient<T>,
    c: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    multiply((queue, "spmm"), (alpha, beta), a.into(), b.as_matrix_view(), &mut c.as_matrix_view_mut())
}

/// Solves `a y = alpha x`, where `a` is a [triangular](SparseMatrix::triangular) view.
///
/// # Errors
///
/// If `a` is no such view, or has a zero on its diagonal, which [`Error::pivot`](crate::Error::pivot) then names. On
/// CUDA, also if a graph is being recorded and this is the first solve with the view.
pub fn spsv<'a, T: Scalar, I: Index>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    a: impl Into<SparseRef<'a, T, I>>,
    x: impl AsVector<T>,
    y: &mut impl AsVectorMut<T>,
) -> Result<()> {
    let (a, x, y) = (a.into(), x.as_vector(), &mut y.as_vector_mut());
    Call::run(queue, "spsv", |call| {
        let uplo =
            a.triangle().ok_or_else(|| error!(InvalidArgument, "a must be a triangular view: see `triangular`"))?;
        let ((x, y, columns), alpha) = (bind_dense(call, a.shape(), &x, y)?, call.coef("alpha", &alpha)?);
        let rows = a.spelled_out(queue)?;
        let (routine, factors) = (Routine::Solve(uplo, rows.bind_analysis(call)?), [alpha; 2]);
        Ok(Op::Sparse(sparse::Op { routine, factors, a: rows.bind(call), x, y, columns }))
    })
}
