//! Solves and inverses, from row swaps and triangular solves.

use super::builder::Builder;
use crate::error::Result;
use crate::op::lapack::{Form, Routine, Step};
use crate::op::{Diag, Matrix, Ptr, Side, Uplo, Vector};

impl Builder<'_, '_> {
    fn solve(&mut self, a: Matrix, uplo: Uplo, diag: Diag, b: Matrix) -> Result<()> {
        self.triangular(true, Side::Left, (a, uplo, diag), b)
    }

    fn check_diagonal(&mut self, a: Matrix) -> Result<()> {
        self.run(Routine::Step(Step::CheckDiagonal { a }))
    }

    pub fn getrs(&mut self, form: Form, lu: Matrix, pivots: Vector, b: Matrix) -> Result<()> {
        if form == Form::Plain {
            self.run(Routine::Laswp { backwards: false, pivots, b })?;
            self.solve(lu, Uplo::Lower, Diag::Unit, b)?;
            return self.solve(lu, Uplo::Upper, Diag::NonUnit, b);
        }
        let lu = if form == Form::Adjoint { self.adjoint(lu) } else { lu.t() };
        self.solve(lu, Uplo::Lower, Diag::NonUnit, b)?;
        self.solve(lu, Uplo::Upper, Diag::Unit, b)?;
        self.run(Routine::Laswp { backwards: true, pivots, b })
    }

    pub fn invert(&mut self, lu: Matrix, pivots: Vector, inverse: Matrix) -> Result<()> {
        self.identity(inverse)?;
        self.run(Routine::Getrs { form: Form::Plain, lu, pivots, b: inverse })
    }

    pub fn getri(&mut self, a: Matrix, pivots: Vector) -> Result<()> {
        self.check_diagonal(a)?;
        let lu = self.copy_of(a)?;
        self.run(Routine::Invert { lu, pivots, inverse: a })
    }

    pub fn potrf_by_lower(&mut self, upper: Matrix) -> Result<()> {
        let a = self.copy_of(upper.t())?;
        self.run(Routine::Potrf { uplo: Uplo::Lower, a })?;
        self.assign(a.t(), false, upper, Some(Uplo::Upper))
    }

    pub fn potrs(&mut self, uplo: Uplo, factor: Matrix, b: Matrix) -> Result<()> {
        let lower = self.as_lower(uplo, factor);
        self.solve(lower, Uplo::Lower, Diag::NonUnit, b)?;
        self.solve(self.adjoint(lower), Uplo::Upper, Diag::NonUnit, b)
    }

    pub fn potri(&mut self, uplo: Uplo, a: Matrix) -> Result<()> {
        self.check_diagonal(a)?;
        let b = self.temporary(a.shape())?;
        self.identity(b)?;
        self.run(Routine::Potrs { uplo, factor: a, b })?;
        self.assign(b, false, a, Some(uplo))?;
        self.make_diagonal_real(a)
    }

    pub fn trtrs(&mut self, uplo: Uplo, diag: Diag, a: Matrix, b: Matrix) -> Result<()> {
        if diag == Diag::NonUnit {
            self.check_diagonal(a)?;
        }
        self.solve(a, uplo, diag, b)
    }

    pub fn sytrf(&mut self, hermitian: bool, uplo: Uplo, a: Matrix, pivots: Vector) -> Result<()> {
        let copy = self.temporary(a.shape())?;
        self.clear(copy)?;
        self.assign(a, false, copy, Some(uplo))?;
        self.run(Routine::Step(Step::Screen { a: copy }))?;
        self.run(Routine::BunchKaufman { hermitian, uplo, a: copy, pivots })?;
        self.assign(copy, false, a, Some(uplo))
    }

    pub fn hetrs(&mut self, factor: Matrix, pivots: Vector, subdiagonal: Ptr, b: Matrix) -> Result<()> {
        self.in_col_major(b, |build, b| {
            build.run(Routine::Laswp { backwards: false, pivots, b })?;
            build.solve(factor, Uplo::Lower, Diag::Unit, b)?;
            build.run(Routine::Step(Step::BlockSolve { factor, subdiagonal, b }))?;
            build.solve(build.adjoint(factor), Uplo::Upper, Diag::Unit, b)?;
            build.run(Routine::Laswp { backwards: true, pivots, b })
        })
    }
}
