//! Factorisations as objects, which own their memory and have been checked.

mod orthogonal;
mod triangular;

pub use orthogonal::{Eigh, Qr, Svd};
pub use triangular::{Cholesky, Ldlt, Lu};

use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::Layout;
use crate::op::blas::Routine;
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::{Matrix, MatrixRef};

/// Runs `body` as the public call `name`, which its errors then name in place of the routines that it is made of.
fn as_call<R>(name: &'static str, body: impl FnOnce() -> Result<R>) -> Result<R> {
    body().map_err(|error| error.renamed(name))
}

/// The matrix that a factorisation overwrites, in the column-major form that every later solve wants.
#[derive(Debug)]
struct Stored<T: Scalar> {
    matrix: Matrix<T>,
    /// False from the start of a factorisation until it has succeeded.
    is_valid: bool,
}

impl<T: Scalar> Stored<T> {
    fn take_over(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        queue.refuse_if_recording("factor")?;
        a.buffer().storage.allocation.check_session(queue.session())?;
        a.buffer().storage.allocation.retire_graphs()?;
        let matrix = if a.layout() == Layout::ColMajor { a } else { Matrix::copy_of(queue, &a, Layout::ColMajor)? };
        Ok(Self { matrix, is_valid: false })
    }

    fn take_square(queue: &Queue, a: Matrix<T>) -> Result<Self> {
        ensure!(a.rows() == a.cols(), "the matrix is {}x{}, but it must be square", a.rows(), a.cols());
        Self::take_over(queue, a)
    }

    /// Overwrites the factors with another matrix of their shape.
    fn replace(&mut self, queue: &Queue, a: MatrixRef<'_, T>) -> Result<()> {
        let ([rows, cols], [m, n]) = (self.matrix.shape(), a.shape());
        ensure!([m, n] == [rows, cols], "the matrix is {m}x{n}, but the factors are {rows}x{cols}");
        queue.refuse_if_recording("refactor")?;
        let to = self.matrix.view_mut();
        Call::run(queue, "refactor", |call| Ok(Routine::copy(a.bind(call), to.bind(call)).of(T::DTYPE)))?;
        self.is_valid = false;
        Ok(())
    }

    fn get(&self) -> Result<MatrixRef<'_, T>> {
        ensure!(self.is_valid, InvalidState, "the last refactoring failed, so there are no factors");
        Ok(self.matrix.view())
    }
}

fn identity<T: Scalar>(queue: &Queue, n: usize) -> Result<Matrix<T>> {
    let mut identity = Matrix::zeros(queue, [n, n])?;
    crate::view::fill(queue, T::one(), &mut identity.diagonal_mut()?)?;
    Ok(identity)
}

/// Gives a factor object `refactor`, from its `factors` and its `compute`.
macro_rules! refactors {
    ($($ty:ident),+) => {$(
        impl<T: Scalar> $ty<T> {
            /// Factors another matrix of the same shape in this object's memory, and waits. `a` is left as it was.
            ///
            /// Graphs that solve with this object then use the new factors.
            ///
            /// # Errors
            ///
            /// If the shape differs, and as for [`factor`](Self::factor). After a failure on its data, this object
            /// refuses to solve until a refactoring succeeds.
            pub fn refactor(&mut self, queue: &Queue, a: impl AsMatrix<T>) -> Result<()> {
                as_call(concat!(stringify!($ty), "::refactor"), || {
                    self.factors.replace(queue, a.as_matrix_view())?;
                    self.compute(queue)?;
                    self.factors.is_valid = true;
                    Ok(())
                })
            }

            fn computed(mut self, queue: &Queue) -> Result<Self> {
                self.compute(queue)?;
                self.factors.is_valid = true;
                Ok(self)
            }
        }
    )+};
}

/// Gives a factor object of a square matrix `inverse`, from its `solve_in_place`.
macro_rules! inverts {
    ($($ty:ident),+) => {$(
        impl<T: Scalar> $ty<T> {
            /// The inverse, as a new matrix. Solving is faster and more accurate than multiplying by it.
            ///
            /// # Errors
            ///
            /// If memory runs out, and as for [`solve_in_place`](Self::solve_in_place).
            pub fn inverse(&self, queue: &Queue) -> Result<Matrix<T>> {
                as_call(concat!(stringify!($ty), "::inverse"), || {
                    let mut inverse = super::identity(queue, self.factors.matrix.rows())?;
                    self.solve_in_place(queue, &mut inverse).map(|()| inverse)
                })
            }
        }
    )+};
}

use {inverts, refactors};
