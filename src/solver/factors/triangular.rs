//! Factor objects for square systems.

use super::{Stored, as_call, inverts, refactors};
use crate::error::Result;
use crate::lower::Call;
use crate::op::Uplo;
use crate::op::lapack::{Derived, Routine, Step};
use crate::runtime::{Buffer, Queue};
use crate::scalar::Scalar;
use crate::solver::{self, Determinant, Form, Pivots, check_rows, sure};
use crate::view::{AsColumnsMut, AsMatrix, Matrix, MatrixRef};

refactors!(Lu, Cholesky, Ldlt);
inverts!(Lu, Cholesky, Ldlt);

/// `A = P L U`, with partial pivoting, for a square matrix.
#[derive(Debug)]
pub struct Lu<T: Scalar> {
    factors: Stored<T>,
    pivots: Pivots,
}

impl<T: Scalar> Lu<T> {
    /// Factors `a`, and waits.
    ///
    /// # Errors
    ///
    /// If `a` is not square, or is singular. [`Error::pivot`](crate::Error::pivot) then gives the first zero pivot.
    pub fn factor(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        as_call("Lu::factor", || {
            let factors = Stored::take_square(queue, a)?;
            Self { pivots: Pivots::for_overwrite(queue, 1, factors.matrix.shape())?, factors }.computed(queue)
        })
    }

    fn compute(&mut self, queue: &Queue) -> Result<()> {
        solver::getrf(queue, &mut self.factors.matrix, &mut self.pivots)?.check()
    }

    /// Replaces each column `b` of `rhs` with the solution of `A x = b`. It does not block, and a graph can record it.
    ///
    /// # Errors
    ///
    /// If `rhs` has the wrong number of rows.
    pub fn solve_in_place(&self, queue: &Queue, rhs: &mut impl AsColumnsMut<T>) -> Result<()> {
        as_call("Lu::solve_in_place", || solver::getrs(queue, Form::Plain, self.factors.get()?, &self.pivots, rhs))
    }

    /// Waits, and gives the determinant.
    ///
    /// # Errors
    ///
    /// If the device has failed, or a graph is being recorded.
    pub fn determinant(&self, queue: &Queue) -> Result<Determinant<T>> {
        as_call("Lu::determinant", || {
            let steps = self.factors.get()?.diagonal()?.to_vec(queue)?.into_iter().zip(self.pivots.to_vec(queue)?);
            Ok(Determinant::of(steps.zip(1..).map(|((u, swap), row)| if swap == row { u } else { -u }.to_c64())))
        })
    }

    /// `L` and `U`, as [`getrf`](solver::getrf) leaves them.
    pub fn factors(&self) -> MatrixRef<'_, T> {
        self.factors.matrix.view()
    }

    /// `P`.
    pub fn pivots(&self) -> &Pivots {
        &self.pivots
    }
}

/// `A = L Lᴴ`, for a Hermitian positive definite matrix.
#[derive(Debug)]
pub struct Cholesky<T: Scalar> {
    factors: Stored<T>,
}

impl<T: Scalar> Cholesky<T> {
    /// Factors `a`, reading only its lower triangle, and waits.
    ///
    /// # Errors
    ///
    /// If `a` is not square, or is not positive definite. [`Error::pivot`](crate::Error::pivot) then gives the first
    /// pivot that is not positive.
    pub fn factor(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        as_call("Cholesky::factor", || Self { factors: Stored::take_square(queue, a)? }.computed(queue))
    }

    fn compute(&mut self, queue: &Queue) -> Result<()> {
        solver::potrf(queue, Uplo::Lower, &mut self.factors.matrix)?.check()
    }

    /// Replaces each column `b` of `rhs` with the solution of `A x = b`. It does not block, and a graph can record it.
    ///
    /// # Errors
    ///
    /// If `rhs` has the wrong number of rows.
    pub fn solve_in_place(&self, queue: &Queue, rhs: &mut impl AsColumnsMut<T>) -> Result<()> {
        as_call("Cholesky::solve_in_place", || solver::potrs(queue, Uplo::Lower, self.factors.get()?, rhs))
    }

    /// Waits, and gives the determinant.
    ///
    /// # Errors
    ///
    /// If the device has failed, or a graph is being recorded.
    pub fn determinant(&self, queue: &Queue) -> Result<Determinant<T>> {
        as_call("Cholesky::determinant", || {
            let diagonal = self.factors.get()?.diagonal()?.to_vec(queue)?;
            Ok(Determinant::of(diagonal.into_iter().flat_map(|l| [l.to_c64().re.into(); 2])))
        })
    }

    /// `L`, in the lower triangle. The rest is as it was in the matrix that was factored.
    pub fn factors(&self) -> MatrixRef<'_, T> {
        self.factors.matrix.view()
    }
}

/// `A = P L D Lᴴ Pᵀ`, for a Hermitian matrix that need not be definite. `D` has blocks of one and two rows.
///
/// ```
/// use syclone::{Device, Matrix, Queue, solver::Ldlt};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let saddle = Ldlt::factor(&queue, Matrix::from_row_major(&queue, [2, 2], &[0.0, 2.0, 2.0, 0.0])?)?;
/// assert_eq!(saddle.determinant(&queue)?.value(), -4.0);
/// assert_eq!(saddle.inverse(&queue)?.to_row_major_vec(&queue)?, [0.0, 0.5, 0.5, 0.0]);
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Debug)]
pub struct Ldlt<T: Scalar> {
    factors: Stored<T>,
    /// hetrf's pivots, and then the same as plain row swaps.
    pivots: [Buffer<i32>; 2],
    subdiagonal: Buffer<T>,
}

impl<T: Scalar> Ldlt<T> {
    /// Factors `a`, reading only its lower triangle, by [`hetrf`](solver::hetrf), and waits.
    ///
    /// # Errors
    ///
    /// If `a` is not square, not finite, or singular. [`Error::pivot`](crate::Error::pivot) then gives the first zero
    /// pivot.
    pub fn factor(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        as_call("Ldlt::factor", || {
            let (n, factors) = (a.rows(), Stored::take_square(queue, a)?);
            let pivots = [Buffer::for_overwrite(queue, n)?, Buffer::for_overwrite(queue, n)?];
            Self { factors, pivots, subdiagonal: Buffer::for_overwrite(queue, n)? }.computed(queue)
        })
    }

    fn compute(&mut self, queue: &Queue) -> Result<()> {
        let Self { factors: Stored { matrix, .. }, pivots: [pivots, swaps], subdiagonal } = self;
        solver::hetrf(queue, Uplo::Lower, matrix, pivots)?.check()?;
        Call::run(queue, "hetrf", |call| {
            let (a, pivots) = (matrix.view_mut().bind(call), pivots.view().bind(call).at);
            let (swaps, subdiagonal) = (swaps.view_mut().bind(call).at, subdiagonal.view_mut().bind(call).at);
            Ok(sure(Routine::Step(Step::Unblock { a, pivots, swaps, subdiagonal }).of(T::DTYPE)))
        })
    }

    /// Replaces each column `b` of `rhs` with the solution of `A x = b`. It does not block, and a graph can record it.
    ///
    /// # Errors
    ///
    /// If `rhs` has the wrong number of rows.
    pub fn solve_in_place(&self, queue: &Queue, rhs: &mut impl AsColumnsMut<T>) -> Result<()> {
        Call::run(queue, "Ldlt::solve_in_place", |call| {
            let (factor, b) = (self.factors.get()?.bind(call), rhs.as_columns_mut()?.bind(call));
            check_rows(&factor, &b)?;
            let (swaps, subdiagonal) = (self.pivots[1].view().bind(call), self.subdiagonal.view().bind(call).at);
            Ok(sure(Derived::Hetrs { factor, swaps, subdiagonal, b }.of(T::DTYPE)))
        })
    }

    /// Waits, and gives the determinant.
    ///
    /// # Errors
    ///
    /// If the device has failed, or a graph is being recorded.
    pub fn determinant(&self, queue: &Queue) -> Result<Determinant<T>> {
        as_call("Ldlt::determinant", || {
            let (diagonal, below) = (self.factors.get()?.diagonal()?.to_vec(queue)?, self.subdiagonal.to_vec(queue)?);
            let (d, size) = (|i: usize| diagonal[i].to_c64().re, |i: usize| below[i].to_c64().norm());
            // A block's determinant is shared between its two rows, so that no square can overflow.
            let share = |i: usize| match i.checked_sub(1).map_or(0.0, size) {
                0.0 if size(i) == 0.0 => d(i),
                0.0 => size(i),
                above => d(i - 1) / above * d(i) - above,
            };
            Ok(Determinant::of((0..diagonal.len()).map(|i| share(i).into())))
        })
    }
}
