//! Dense vector and matrix arithmetic, in `f32`, `f64` and both complex types.
//!
//! Sizes, strides, layouts and transposes come from the operands. A function that returns a number waits for it;
//! every other one only enqueues its work.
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

use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::Coef;
use crate::op::blas::Routine;
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::{AsMatrix, AsMatrixMut, AsVector, AsVectorMut};

/// `y += alpha x`
///
/// # Errors
///
/// If the lengths differ.
pub fn axpy<T: Scalar>(queue: &Queue, alpha: T, x: impl AsVector<T>, y: &mut impl AsVectorMut<T>) -> Result<()> {
    Call::run(queue, "axpy", |call| {
        let (x, y) = (x.as_vector().bind(call), y.as_vector_mut().bind(call));
        ensure!(x.len == y.len, "x has {} elements and y has {}, but they must be equal", x.len, y.len);
        Ok(Routine::Axpy { alpha: Coef::Host(alpha.to_c64()), x, y }.of(T::DTYPE))
    })
}

fn inner_product<T: Scalar>(
    queue: &Queue,
    name: &'static str,
    conj: bool,
    x: impl AsVector<T>,
    y: impl AsVector<T>,
) -> Result<T> {
    Call::fetch(queue, name, |call, result| {
        let (x, y) = (x.as_vector().bind(call), y.as_vector().bind(call));
        ensure!(x.len == y.len, "x has {} elements and y has {}, but they must be equal", x.len, y.len);
        Ok(Routine::Dot { conj, x, y, result }.of(T::DTYPE))
    })
}

/// `xᵀ y`, without conjugation. It waits for the result.
///
/// # Errors
///
/// If the lengths differ.
pub fn dot<T: Scalar>(queue: &Queue, x: impl AsVector<T>, y: impl AsVector<T>) -> Result<T> {
    inner_product(queue, "dot", false, x, y)
}

/// `xᴴ y`. It waits for the result.
///
/// # Errors
///
/// If the lengths differ.
pub fn dotc<T: Scalar>(queue: &Queue, x: impl AsVector<T>, y: impl AsVector<T>) -> Result<T> {
    inner_product(queue, "dotc", true, x, y)
}

/// The Euclidean norm of `x`. It waits for the result.
///
/// # Errors
///
/// If the device has failed.
pub fn nrm2<T: Scalar>(queue: &Queue, x: impl AsVector<T>) -> Result<T::Real> {
    Call::fetch(queue, "nrm2", |call, result| Ok(Routine::Nrm2 { x: x.as_vector().bind(call), result }.of(T::DTYPE)))
}

/// `y = alpha a x + beta y`
///
/// # Errors
///
/// If the sizes do not agree.
pub fn gemv<T: Scalar>(
    queue: &Queue,
    alpha: T,
    a: impl AsMatrix<T>,
    x: impl AsVector<T>,
    beta: T,
    y: &mut impl AsVectorMut<T>,
) -> Result<()> {
    Call::run(queue, "gemv", |call| {
        let (a, x, y) = (a.as_matrix_view().bind(call), x.as_vector().bind(call), y.as_vector_mut().bind(call));
        ensure!(a.cols == x.len, "a is {} and x has {} elements, but x needs one for each column", a.size(), x.len);
        ensure!(a.rows == y.len, "a is {} and y has {} elements, but y needs one for each row", a.size(), y.len);
        Ok(Routine::Gemv { alpha: Coef::Host(alpha.to_c64()), a, x, beta: Coef::Host(beta.to_c64()), y }.of(T::DTYPE))
    })
}

/// `c = alpha a b + beta c`
///
/// # Errors
///
/// If the sizes do not agree.
pub fn gemm<T: Scalar>(
    queue: &Queue,
    alpha: T,
    a: impl AsMatrix<T>,
    b: impl AsMatrix<T>,
    beta: T,
    c: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    Call::run(queue, "gemm", |call| {
        let (a, b) = (a.as_matrix_view().bind(call), b.as_matrix_view().bind(call));
        let c = c.as_matrix_view_mut().bind(call);
        ensure!(a.cols == b.rows, "a is {} and b is {}, but a's columns must equal b's rows", a.size(), b.size());
        ensure!(c.shape() == [a.rows, b.cols], "c is {}, but the product is {}x{}", c.size(), a.rows, b.cols);
        Ok(Routine::Gemm { alpha: Coef::Host(alpha.to_c64()), a, b, beta: Coef::Host(beta.to_c64()), c }.of(T::DTYPE))
    })
}
