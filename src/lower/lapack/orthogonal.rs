//! Everything that is QR in disguise.
//!
//! Reversing the order of a matrix's rows and columns turns an upper form into the lower one, and RQ into LQ. The
//! adjoint turns LQ into QR.

use super::builder::{Builder, reversed};
use crate::error::Result;
use crate::op::lapack::Routine;
use crate::op::{Matrix, Side, Uplo, Vector};

impl Builder<'_, '_> {
    pub fn gerqf(&mut self, a: Matrix, tau: Vector) -> Result<()> {
        let copy = self.arranged(self.adjoint(a), true)?;
        self.run(Routine::Geqrf { a: copy, tau: reversed(tau) })?;
        self.assign(self.adjoint(copy), true, a, None)
    }

    pub fn ormrq(&mut self, side: Side, adjoint: bool, v: Matrix, tau: Vector, c: Matrix) -> Result<()> {
        let (v, copy) = (self.arranged(self.adjoint(v), true)?, self.arranged(c, true)?);
        self.run(Routine::Ormqr { side, adjoint: !adjoint, v, tau: reversed(tau), c: copy })?;
        self.assign(copy, true, c, None)
    }

    pub fn sytrd(&mut self, uplo: Uplo, a: Matrix, outputs: [Vector; 3]) -> Result<()> {
        let reverse = uplo == Uplo::Upper;
        let (copy, [d, e, tau]) = (self.arranged(a, reverse)?, outputs.map(|x| if reverse { reversed(x) } else { x }));
        self.make_diagonal_real(copy)?;
        self.run(Routine::Tridiagonalize { a: copy, d, e, tau })?;
        self.assign(copy, reverse, a, Some(uplo))
    }

    /// The part of a square matrix that holds reflectors which start just below its diagonal.
    fn below_diagonal(&self, a: Matrix) -> Matrix {
        self.block(a, a.rows.min(1)..a.rows, 0..a.cols.saturating_sub(1))
    }

    /// Replaces such reflectors by their product.
    fn expand_shifted(&mut self, a: Matrix, tau: Vector) -> Result<()> {
        let (inner, rest) = (self.copy_of(self.below_diagonal(a))?, a.rows.min(1)..a.rows);
        self.run(Routine::Orgqr { a: inner, tau })?;
        self.identity(a)?;
        self.copy(inner, self.block(a, rest.clone(), rest))
    }

    pub fn orgtr(&mut self, uplo: Uplo, a: Matrix, tau: Vector) -> Result<()> {
        if uplo == Uplo::Lower {
            return self.expand_shifted(a, tau);
        }
        let copy = self.arranged(a, true)?;
        self.expand_shifted(copy, reversed(tau))?;
        self.assign(copy, true, a, None)
    }

    pub fn ormtr(&mut self, side: Side, adjoint: bool, uplo: Uplo, v: Matrix, tau: Vector, c: Matrix) -> Result<()> {
        if uplo == Uplo::Upper {
            let (v, copy) = (self.arranged(v, true)?, self.arranged(c, true)?);
            self.ormtr(side, adjoint, Uplo::Lower, v, reversed(tau), copy)?;
            return self.assign(copy, true, c, None);
        }
        let skip = v.rows.min(1);
        let [top, left] = if side == Side::Left { [skip, 0] } else { [0, skip] };
        let (v, c) = (self.below_diagonal(v), self.block(c, top..c.rows, left..c.cols));
        self.run(Routine::Ormqr { side, adjoint, v, tau, c })
    }

    pub fn gebrd(&mut self, a: Matrix, [d, e, tauq, taup]: [Vector; 4]) -> Result<()> {
        if a.rows >= a.cols {
            return self.run(Routine::Bidiagonalize { a, d, e, tauq, taup });
        }
        let copy = self.copy_of(self.adjoint(a))?;
        self.run(Routine::Bidiagonalize { a: copy, d, e, tauq: taup, taup: tauq })?;
        self.copy(self.adjoint(copy), a)
    }

    pub fn orgbr(&mut self, side: Side, shifted: bool, a: Matrix, tau: Vector) -> Result<()> {
        if side == Side::Right {
            let copy = self.copy_of(self.adjoint(a))?;
            self.orgbr(Side::Left, shifted, copy, tau)?;
            return self.copy(self.adjoint(copy), a);
        }
        if shifted { self.expand_shifted(a, tau) } else { self.run(Routine::Orgqr { a, tau }) }
    }
}
