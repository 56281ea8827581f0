//! Eigenproblems and singular values. They work on screened copies, since an iteration on a NaN need not end.

use super::builder::Builder;
use crate::error::Result;
use crate::op::lapack::{Pencil, Routine, Step};
use crate::op::{Diag, Matrix, Side, Uplo, Vector};

impl Builder<'_, '_> {
    fn eigen(&mut self, vectors: bool, a: Matrix, w: Vector) -> Result<()> {
        self.run(Routine::Step(Step::Screen { a }))?;
        self.run(Routine::Eigen { vectors, a, w })
    }

    pub fn syevd(&mut self, vectors: bool, uplo: Uplo, a: Matrix, w: Vector) -> Result<()> {
        let copy = self.hermitian_copy(uplo, a)?;
        self.eigen(vectors, copy, w)?;
        if vectors { self.copy(copy, a) } else { Ok(()) }
    }

    /// With `B = L Lᴴ`, each pencil has the eigenvalues of `L⁻¹ A L⁻ᴴ` or of `Lᴴ A L`.
    pub fn sygvd(&mut self, pencil: Pencil, vectors: bool, uplo: Uplo, [a, b]: [Matrix; 2], w: Vector) -> Result<()> {
        self.run(Routine::Potrf { uplo, a: b })?;
        let (factor, copy) = (self.copy_of(self.as_lower(uplo, b))?, self.hermitian_copy(uplo, a)?);
        let (lower, upper) = ((factor, Uplo::Lower, Diag::NonUnit), (self.adjoint(factor), Uplo::Upper, Diag::NonUnit));
        let solve = pencil == Pencil::AxEqualsBx;
        self.triangular(solve, Side::Left, if solve { lower } else { upper }, copy)?;
        self.triangular(solve, Side::Right, if solve { upper } else { lower }, copy)?;
        self.make_diagonal_real(copy)?;
        self.eigen(vectors, copy, w)?;
        if vectors {
            let solve = pencil != Pencil::BAx;
            self.triangular(solve, Side::Left, if solve { upper } else { lower }, copy)?;
            self.copy(copy, a)?;
        }
        Ok(())
    }

    pub fn gesvd(&mut self, a: Matrix, s: Vector, u: Option<Matrix>, vt: Option<Matrix>) -> Result<()> {
        if a.rows < a.cols {
            return self.gesvd(a.t(), s, vt.map(Matrix::t), u.map(Matrix::t));
        }
        if a.cols == 0 {
            return u.map_or(Ok(()), |u| self.identity(u));
        }
        let a = self.copy_of(a)?;
        self.run(Routine::Step(Step::Screen { a }))?;
        self.run(Routine::Svd { a, s, u, vt })
    }
}
