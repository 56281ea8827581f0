//! Factor objects with unitary factors.

use num_complex::Complex;
use num_traits::{Float, Zero};

use super::{Stored, as_call, identity, inverts, refactors};
use crate::error::{Result, ensure, error};
use crate::op::{Diag, Layout, Side, Uplo};
use crate::runtime::{Buffer, Queue};
use crate::scalar::Scalar;
use crate::solver::{self, Determinant, Form, Job};
use crate::view::{AsColumnsMut, AsMatrix, Matrix, MatrixRef, VectorRef};
use crate::{blas, vm};

refactors!(Qr, Eigh, Svd);
inverts!(Eigh);

/// `A = Q R`, for a matrix of any shape.
///
/// ```
/// use syclone::{Buffer, Device, Matrix, Queue, solver::Qr};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let line = Matrix::from_row_major(&queue, [3, 2], &[1.0f64, 0.0, 1.0, 1.0, 1.0, 2.0])?;
/// let heights = Buffer::from_slice(&queue, &[1.0, 3.0, 5.0])?;
/// let fit = Qr::factor(&queue, line)?.least_squares(&queue, heights.as_column()?)?.to_col_major_vec(&queue)?;
/// assert!((fit[0] - 1.0).abs() < 1e-14 && (fit[1] - 2.0).abs() < 1e-14);
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Debug)]
pub struct Qr<T: Scalar> {
    factors: Stored<T>,
    tau: Buffer<T>,
    /// The first zero on the diagonal of `R`.
    zero_pivot: Option<usize>,
}

impl<T: Scalar> Qr<T> {
    /// Factors `a`, and waits. Every matrix has such factors, whatever its rank.
    ///
    /// # Errors
    ///
    /// If memory runs out, or a graph is being recorded.
    pub fn factor(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        as_call("Qr::factor", || {
            let (len, factors) = (a.rows().min(a.cols()), Stored::take_over(queue, a)?);
            Self { factors, tau: Buffer::for_overwrite(queue, len)?, zero_pivot: None }.computed(queue)
        })
    }

    fn compute(&mut self, queue: &Queue) -> Result<()> {
        let k = self.tau.len();
        solver::geqrf(queue, &mut self.factors.matrix, &mut self.tau)?;
        // With no right-hand side, trtrs only checks the diagonal.
        let mut nothing = self.tau.slice_mut(..0)?.as_matrix_mut([k, 0], Layout::ColMajor)?;
        let status =
            solver::trtrs(queue, Uplo::Upper, Diag::NonUnit, self.factors.matrix.block(..k, ..k)?, &mut nothing)?;
        self.zero_pivot = status.failures()?.first().and_then(|failure| failure.pivot());
        Ok(())
    }

    /// The square part of `R`, if it can be solved with.
    fn triangle(&self) -> Result<MatrixRef<'_, T>> {
        let [m, n] = self.factors.get()?.shape();
        ensure!(
            m >= n,
            "the matrix is {m}x{n}; for a wide one, factor its adjoint and call `minimum_norm`, or use `Svd`"
        );
        match self.zero_pivot {
            None => self.factors.matrix.block(..n, ..),
            Some(pivot) => {
                Err(error!(Singular, "column {pivot} (counting from 0) depends on those before it; use `Svd`")
                    .at_pivot(Some(pivot), None))
            }
        }
    }

    /// Minimises `‖A x - b‖` for each column `b` of `rhs`. It does not block, and a graph can record it.
    ///
    /// The first rows of `rhs` get `x`, and the rest have the norm of the residual.
    ///
    /// # Errors
    ///
    /// If `rhs` has the wrong number of rows, `A` is wide, or `R` has a zero on its diagonal.
    pub fn solve_in_place(&self, queue: &Queue, rhs: &mut impl AsColumnsMut<T>) -> Result<()> {
        as_call("Qr::solve_in_place", || {
            let r = self.triangle()?;
            solver::ormqr(queue, Side::Left, Form::Adjoint, &self.factors.matrix, &self.tau, rhs)?;
            let mut top = rhs.as_columns_mut()?.block_mut(..r.rows(), ..)?;
            blas::trsm(queue, Side::Left, Uplo::Upper, Diag::NonUnit, T::one(), r, &mut top)
        })
    }

    /// As [`solve_in_place`](Self::solve_in_place), into a new matrix.
    ///
    /// # Errors
    ///
    /// As for `solve_in_place`.
    pub fn least_squares(&self, queue: &Queue, rhs: impl AsMatrix<T>) -> Result<Matrix<T>> {
        as_call("Qr::least_squares", || {
            let mut both = Matrix::copy_of(queue, rhs, Layout::ColMajor)?;
            self.solve_in_place(queue, &mut both)?;
            Matrix::copy_of(queue, both.block(..self.tau.len(), ..)?, Layout::ColMajor)
        })
    }

    /// The shortest `x` with `Aᴴ x = b`, for each column `b` of `rhs`. That system is the wide one.
    ///
    /// # Errors
    ///
    /// As for [`solve_in_place`](Self::solve_in_place).
    pub fn minimum_norm(&self, queue: &Queue, rhs: impl AsMatrix<T>) -> Result<Matrix<T>> {
        as_call("Qr::minimum_norm", || {
            let (r, rhs) = (self.triangle()?, rhs.as_matrix_view());
            let mut x = Matrix::zeros(queue, [self.factors.matrix.rows(), rhs.cols()])?;
            let mut top = x.block_mut(..r.rows(), ..)?;
            crate::view::copy(queue, rhs, &mut top)?;
            blas::trsm(queue, Side::Left, Uplo::Lower, Diag::NonUnit, T::one(), r.adjoint(), &mut top)?;
            solver::ormqr(queue, Side::Left, Form::Plain, &self.factors.matrix, &self.tau, &mut x).map(|()| x)
        })
    }

    /// The inverse, or for a tall matrix the pseudo-inverse, as a new matrix.
    ///
    /// # Errors
    ///
    /// As for [`solve_in_place`](Self::solve_in_place).
    pub fn inverse(&self, queue: &Queue) -> Result<Matrix<T>> {
        as_call("Qr::inverse", || {
            let (adjoint, [m, n]) =
                (self.minimum_norm(queue, identity(queue, self.tau.len())?)?, self.factors.matrix.shape());
            let mut inverse = Matrix::zeros(queue, [n, m])?;
            blas::omatcopy(queue, T::one(), adjoint.adjoint(), &mut inverse).map(|()| inverse)
        })
    }

    /// Waits, and gives the determinant.
    ///
    /// # Errors
    ///
    /// If the matrix is not square, the device has failed, or a graph is being recorded.
    pub fn determinant(&self, queue: &Queue) -> Result<Determinant<T>> {
        as_call("Qr::determinant", || {
            let [m, n] = self.factors.get()?.shape();
            ensure!(m == n, "the matrix is {m}x{n}, but it must be square");
            // A unitary reflector's one eigenvalue other than 1 depends on `tau` alone.
            let turn = |tau: Complex<f64>| if tau.is_zero() { 1.0.into() } else { -(tau / tau.norm()).powi(2) };
            let steps = self.factors.matrix.diagonal()?.to_vec(queue)?.into_iter().zip(self.tau.to_vec(queue)?);
            Ok(Determinant::of(steps.map(|(r, tau)| r.to_c64() * turn(tau.to_c64()))))
        })
    }

    /// The columns of `Q` that `R` has rows for, as a new matrix.
    ///
    /// # Errors
    ///
    /// If memory runs out.
    pub fn q(&self, queue: &Queue) -> Result<Matrix<T>> {
        as_call("Qr::q", || {
            let mut q = Matrix::copy_of(queue, self.factors.get()?.block(.., ..self.tau.len())?, Layout::ColMajor)?;
            solver::orgqr(queue, &self.tau, &mut q).map(|()| q)
        })
    }

    /// `R` in the upper triangle, with reflectors below it, and their `tau`: the output of [`geqrf`](solver::geqrf).
    pub fn factors(&self) -> (MatrixRef<'_, T>, VectorRef<'_, T>) {
        (self.factors.matrix.view(), self.tau.view())
    }
}

/// `diag(values)⁻¹ leftᴴ b`, as a new matrix.
fn project<T: Scalar>(
    queue: &Queue,
    left: MatrixRef<'_, T>,
    values: VectorRef<'_, T::Real>,
    b: MatrixRef<'_, T>,
) -> Result<Matrix<T>> {
    ensure!(b.rows() == left.rows(), "the matrix has {} rows, but the right-hand side has {}", left.rows(), b.rows());
    let (mut weights, mut divisors) =
        (Matrix::zeros(queue, [left.cols(), b.cols()])?, Buffer::<T>::zeros(queue, values.len())?);
    blas::gemm(queue, T::one(), left.adjoint(), b, T::zero(), &mut weights)?;
    vm::cast(queue, values, &mut divisors)?;
    vm::div::<T>(queue, vm::InPlace, &divisors, &mut weights).map(|()| weights)
}

/// `A = V diag(w) Vᴴ`, for a Hermitian matrix.
#[derive(Debug)]
pub struct Eigh<T: Scalar> {
    factors: Stored<T>,
    values: Buffer<T::Real>,
}

impl<T: Scalar> Eigh<T> {
    /// Finds the eigenvalues and eigenvectors of `a`, reading only its lower triangle, and waits.
    ///
    /// # Errors
    ///
    /// If `a` is not square or not finite, or the iteration does not converge.
    pub fn factor(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        as_call("Eigh::factor", || {
            let (n, factors) = (a.rows(), Stored::take_square(queue, a)?);
            Self { factors, values: Buffer::for_overwrite(queue, n)? }.computed(queue)
        })
    }

    fn compute(&mut self, queue: &Queue) -> Result<()> {
        solver::syevd(queue, Job::Vectors, Uplo::Lower, &mut self.factors.matrix, &mut self.values)?.check()
    }

    /// The eigenvalues, in ascending order.
    pub fn values(&self) -> VectorRef<'_, T::Real> {
        self.values.view()
    }

    /// The orthonormal eigenvectors, one in each column.
    pub fn vectors(&self) -> MatrixRef<'_, T> {
        self.factors.matrix.view()
    }

    /// Replaces each column `b` of `rhs` with the solution of `A x = b`. It waits to look at the eigenvalues.
    ///
    /// # Errors
    ///
    /// If `rhs` has the wrong number of rows, an eigenvalue is zero, or a graph is being recorded.
    pub fn solve_in_place(&self, queue: &Queue, rhs: &mut impl AsColumnsMut<T>) -> Result<()> {
        as_call("Eigh::solve_in_place", || {
            let (v, mut b) = (self.factors.get()?, rhs.as_columns_mut()?);
            if let Some(index) = self.values.to_vec(queue)?.iter().position(Zero::is_zero) {
                return Err(
                    error!(Singular, "eigenvalue {index} (counting from 0) is zero").at_pivot(Some(index), None)
                );
            }
            let weights = project(queue, v, self.values(), b.view())?;
            blas::gemm(queue, T::one(), v, &weights, T::zero(), &mut b)
        })
    }

    /// Waits, and gives the determinant.
    ///
    /// # Errors
    ///
    /// If the device has failed, or a graph is being recorded.
    pub fn determinant(&self, queue: &Queue) -> Result<Determinant<T>> {
        as_call("Eigh::determinant", || {
            self.factors.get()?;
            Ok(Determinant::of(self.values.to_vec(queue)?.into_iter().map(Scalar::to_c64)))
        })
    }
}

/// `A = U diag(s) Vᴴ`, for a matrix of any shape, with one column of `U` and of `V` for each singular value.
///
/// ```
/// use syclone::{Device, Matrix, Queue, solver::Svd};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let svd = Svd::factor(&queue, Matrix::from_row_major(&queue, [2, 3], &[1.0f64, 2.0, 2.0, 2.0, 4.0, 4.0])?)?;
/// assert_eq!(svd.rank(&queue, None)?, 1);
/// assert!((svd.values().to_vec(&queue)?[0] - 45f64.sqrt()).abs() < 1e-14);
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Debug)]
pub struct Svd<T: Scalar> {
    /// The matrix itself, which `refactor` needs a place for.
    factors: Stored<T>,
    values: Buffer<T::Real>,
    u: Matrix<T>,
    vt: Matrix<T>,
}

impl<T: Scalar> Svd<T> {
    /// Finds the singular values and vectors of `a`, and waits.
    ///
    /// # Errors
    ///
    /// If `a` is not finite, or the iteration does not converge.
    pub fn factor(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        as_call("Svd::factor", || {
            let ([m, n], factors) = (a.shape(), Stored::take_over(queue, a)?);
            let (u, vt) = (Matrix::zeros(queue, [m, m.min(n)])?, Matrix::zeros(queue, [m.min(n), n])?);
            Self { factors, values: Buffer::for_overwrite(queue, m.min(n))?, u, vt }.computed(queue)
        })
    }

    fn compute(&mut self, queue: &Queue) -> Result<()> {
        let (u, vt) = (Some(self.u.view_mut()), Some(self.vt.view_mut()));
        solver::gesvd(queue, &self.factors.matrix, &mut self.values, u, vt)?.check()
    }

    /// The singular values, in descending order.
    pub fn values(&self) -> VectorRef<'_, T::Real> {
        self.values.view()
    }

    /// The left singular vectors, one in each column.
    pub fn u(&self) -> MatrixRef<'_, T> {
        self.u.view()
    }

    /// `Vᴴ`, which has the conjugate of a right singular vector in each row.
    pub fn vt(&self) -> MatrixRef<'_, T> {
        self.vt.view()
    }

    /// Waits, and counts the singular values above `cutoff` times the largest. By default that is the machine's epsilon
    /// times the larger extent.
    ///
    /// # Errors
    ///
    /// If `cutoff` is negative or NaN, the device has failed, or a graph is being recorded.
    pub fn rank(&self, queue: &Queue, cutoff: Option<f64>) -> Result<usize> {
        as_call("Svd::rank", || {
            let [m, n] = self.factors.get()?.shape();
            let cutoff = cutoff.unwrap_or(<T::Real as Float>::epsilon().to_c64().re * m.max(n) as f64);
            ensure!(cutoff >= 0.0, "the cutoff is {cutoff}, but it must not be negative");
            let values = self.values.to_vec(queue)?;
            Ok(values.iter().filter(|value| value.to_c64().re > cutoff * values[0].to_c64().re).count())
        })
    }

    /// The shortest `x` that minimises `‖A x - b‖`, for each column `b` of `rhs`, whatever the shape and the
    /// [`rank`](Self::rank) of `A`. It waits for the rank.
    ///
    /// # Errors
    ///
    /// If `rhs` has the wrong number of rows, and as for `rank`.
    pub fn least_squares(&self, queue: &Queue, rhs: impl AsMatrix<T>, cutoff: Option<f64>) -> Result<Matrix<T>> {
        as_call("Svd::least_squares", || {
            let rank = self.rank(queue, cutoff)?;
            let weights = project(queue, self.u.block(.., ..rank)?, self.values.slice(..rank)?, rhs.as_matrix_view())?;
            let mut x = Matrix::zeros(queue, [self.vt.cols(), weights.cols()])?;
            blas::gemm(queue, T::one(), self.vt.block(..rank, ..)?.adjoint(), &weights, T::zero(), &mut x).map(|()| x)
        })
    }

    /// The pseudo-inverse, as a new matrix. It waits for the [`rank`](Self::rank).
    ///
    /// # Errors
    ///
    /// As for `rank`.
    pub fn pseudo_inverse(&self, queue: &Queue, cutoff: Option<f64>) -> Result<Matrix<T>> {
        as_call("Svd::pseudo_inverse", || {
            let rank = self.rank(queue, cutoff)?;
            let (v, mut inverse) =
                (self.vt.block(..rank, ..)?.adjoint(), Matrix::zeros(queue, [self.vt.cols(), self.u.rows()])?);
            let one = identity(queue, rank)?;
            let scaled = project(queue, one.view(), self.values.slice(..rank)?, self.u.block(.., ..rank)?.adjoint())?;
            blas::gemm(queue, T::one(), v, &scaled, T::zero(), &mut inverse).map(|()| inverse)
        })
    }
}
