//! Dense linear systems.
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

use crate::error::{Result, ensure, error};
use crate::lower::Call;
use crate::op::lapack::Routine;
use crate::op::{self, Layout, Uplo};
use crate::runtime::{Buffer, Queue};
use crate::scalar::Scalar;
use crate::view::{AsColumnsMut, Matrix};

/// Takes a square matrix over for a factorisation, in the column-major form that every later solve wants.
fn take_over<T: Scalar>(queue: &Queue, name: &'static str, a: Matrix<T>) -> Result<Matrix<T>> {
    let take = || {
        ensure!(a.rows() == a.cols(), "the matrix is {}x{}, but it must be square", a.rows(), a.cols());
        queue.refuse_if_recording(name)?;
        a.buffer().storage.allocation.check_session(queue.session())?;
        a.buffer().storage.allocation.retire_graphs()?;
        if a.layout() == Layout::ColMajor { Ok(a) } else { Matrix::copy_of(queue, &a, Layout::ColMajor) }
    };
    take().map_err(|error| error.during(name))
}

fn check_rows(a: &op::Matrix, b: &op::Matrix) -> Result<()> {
    ensure!(a.rows == b.rows, "the matrix is {}, but the right-hand side has {} rows", a.size(), b.rows);
    Ok(())
}

/// The 0-based pivot that LAPACK's `info` blames.
fn failed_pivot(info: i32) -> Option<usize> {
    usize::try_from(info).ok()?.checked_sub(1)
}

/// `A = P L U`, with partial pivoting, for a square matrix.
#[derive(Debug)]
pub struct Lu<T: Scalar> {
    factors: Matrix<T>,
    pivots: Buffer<i32>,
}

impl<T: Scalar> Lu<T> {
    /// Factors `a`, and waits.
    ///
    /// # Errors
    ///
    /// If `a` is not square, or is singular. [`Error::pivot`](crate::Error::pivot) then gives the first zero pivot.
    pub fn factor(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        const NAME: &str = "Lu::factor";
        let mut factors = take_over(queue, NAME, a)?;
        let mut pivots = Buffer::for_overwrite(queue, factors.rows())?;
        let info = Call::fetch(queue, NAME, |call, info| {
            Ok(Routine::Getrf { a: factors.view_mut().bind(call), pivots: pivots.view_mut().bind(call).at, info }
                .of(T::DTYPE))
        })?;
        match failed_pivot(info) {
            None => Ok(Self { factors, pivots }),
            Some(pivot) => Err(error!(Singular, "the matrix is singular: pivot {pivot} (counting from 0) is zero")
                .at_pivot(Some(pivot), None)
                .during(NAME)),
        }
    }

    /// Replaces each column `b` of `rhs` with the solution of `A x = b`.
    ///
    /// # Errors
    ///
    /// If `rhs` has the wrong number of rows.
    pub fn solve_in_place(&self, queue: &Queue, rhs: &mut impl AsColumnsMut<T>) -> Result<()> {
        Call::run(queue, "Lu::solve_in_place", |call| {
            let (lu, b) = (self.factors.view().bind(call), rhs.as_columns_mut()?.bind(call));
            check_rows(&lu, &b)?;
            Ok(Routine::Getrs { lu, pivots: self.pivots.view().bind(call).at, b }.of(T::DTYPE))
        })
    }
}

/// `A = L Lᴴ`, for a Hermitian positive definite matrix.
#[derive(Debug)]
pub struct Cholesky<T: Scalar> {
    factor: Matrix<T>,
}

impl<T: Scalar> Cholesky<T> {
    /// Factors `a`, reading only its lower triangle, and waits.
    ///
    /// # Errors
    ///
    /// If `a` is not square, or is not positive definite. [`Error::pivot`](crate::Error::pivot) then gives the first
    /// pivot that is not positive.
    pub fn factor(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        const NAME: &str = "Cholesky::factor";
        let mut factor = take_over(queue, NAME, a)?;
        let info = Call::fetch(queue, NAME, |call, info| {
            Ok(Routine::Potrf { uplo: Uplo::Lower, a: factor.view_mut().bind(call), info }.of(T::DTYPE))
        })?;
        match failed_pivot(info) {
            None => Ok(Self { factor }),
            Some(pivot) => Err(error!(
                NotPositiveDefinite,
                "the matrix is not positive definite: pivot {pivot} (counting from 0) is not positive"
            )
            .at_pivot(Some(pivot), None)
            .during(NAME)),
        }
    }

    /// Replaces each column `b` of `rhs` with the solution of `A x = b`.
    ///
    /// # Errors
    ///
    /// If `rhs` has the wrong number of rows.
    pub fn solve_in_place(&self, queue: &Queue, rhs: &mut impl AsColumnsMut<T>) -> Result<()> {
        Call::run(queue, "Cholesky::solve_in_place", |call| {
            let (factor, b) = (self.factor.view().bind(call), rhs.as_columns_mut()?.bind(call));
            check_rows(&factor, &b)?;
            Ok(Routine::Potrs { uplo: Uplo::Lower, factor, b }.of(T::DTYPE))
        })
    }
}
