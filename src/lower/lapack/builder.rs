//! The steps that derived routines are written in.

use num_complex::Complex;

use crate::error::Result;
use crate::lower::{self, temporaries};
use crate::op::blas::{self, Shaped, Structure};
use crate::op::lapack::{Op, Routine, Status};
use crate::op::vm::{Array, Map, Source};
use crate::op::{self, Coef, Copy, Diag, Layout, Matrix, Side, Uplo, Vector};
use crate::runtime::Submission;
use crate::scalar::DType;

/// Runs steps with one op's type, batch and status.
pub(super) struct Builder<'s, 'a> {
    submission: &'s mut Submission<'a>,
    pub dtype: DType,
    batch: usize,
    status: Option<Status>,
}

/// The same elements in reverse order.
pub(super) fn reversed(x: Vector) -> Vector {
    Vector { inc: if x.len > 1 { -x.inc } else { 1 }, ..x }
}

impl<'s, 'a> Builder<'s, 'a> {
    pub fn new(submission: &'s mut Submission<'a>, op: &Op) -> Self {
        Self { submission, dtype: op.dtype, batch: op.batch, status: op.status }
    }

    fn op(&mut self, op: impl Into<op::Op>) -> Result<()> {
        lower::run(self.submission, &op.into())
    }

    pub fn run(&mut self, routine: Routine) -> Result<()> {
        self.op(Op { dtype: self.dtype, batch: self.batch, routine, status: self.status })
    }

    pub fn adjoint(&self, a: Matrix) -> Matrix {
        Matrix { conj: !a.conj && self.dtype.is_complex(), ..a.t() }
    }

    /// The Hermitian or triangular matrix whose lower triangle stands for `a`'s triangle.
    pub fn as_lower(&self, uplo: Uplo, a: Matrix) -> Matrix {
        if uplo == Uplo::Lower { a } else { self.adjoint(a) }
    }

    pub fn block(&self, a: Matrix, rows: std::ops::Range<usize>, cols: std::ops::Range<usize>) -> Matrix {
        a.block(self.dtype.size(), rows, cols)
    }

    /// Packed and column-major, with unspecified contents.
    pub fn temporary(&mut self, [rows, cols]: [usize; 2]) -> Result<Matrix> {
        temporaries::matrices(self.submission, self.dtype, [rows, cols, self.batch], Layout::ColMajor)
    }

    /// `to = from` in all of `to` or in one triangle, with the order of the rows and of the columns reversed if asked.
    pub fn assign(&mut self, from: Matrix, reverse: bool, to: Matrix, triangle: Option<Uplo>) -> Result<()> {
        if !(from.conj || reverse || triangle.is_some()) {
            return self.op(op::Op::Copy(Copy::matrices(self.dtype.size(), self.batch, &from, &to)));
        }
        let mut source = Array::of_matrix(self.dtype, &from);
        if reverse {
            source.first = source.first.add(from.span().saturating_sub(1) * self.dtype.size());
            source.strides = [-source.strides[0], -source.strides[1], source.strides[2]];
        }
        let map = Map::scaled([to.rows, to.cols, self.batch], Coef::ONE, source, Array::of_matrix(self.dtype, &to));
        self.op(Map { triangle, ..map })
    }

    pub fn copy(&mut self, from: Matrix, to: Matrix) -> Result<()> {
        self.assign(from, false, to, None)
    }

    /// A packed, column-major copy, reversed if asked.
    pub fn arranged(&mut self, a: Matrix, reverse: bool) -> Result<Matrix> {
        let copy = self.temporary(a.shape())?;
        self.assign(a, reverse, copy, None).map(|()| copy)
    }

    pub fn copy_of(&mut self, a: Matrix) -> Result<Matrix> {
        self.arranged(a, false)
    }

    fn set(&mut self, to: Array, [rows, cols]: [usize; 2], value: f64) -> Result<()> {
        let value = Source::Value(Complex::from(value));
        self.op(Map::linear([rows, cols, self.batch], (Coef::ONE, value), (Coef::ZERO, Source::UNUSED), to))
    }

    fn diagonal(&self, a: &Matrix) -> Array {
        Array { strides: [a.ld as isize + 1, 0, a.step as isize], ..Array::of_matrix(self.dtype, a) }
    }

    pub fn clear(&mut self, a: Matrix) -> Result<()> {
        self.set(Array::of_matrix(self.dtype, &a), a.shape(), 0.0)
    }

    pub fn identity(&mut self, a: Matrix) -> Result<()> {
        self.clear(a)?;
        self.set(self.diagonal(&a), [a.rows.min(a.cols), 1], 1.0)
    }

    pub fn make_diagonal_real(&mut self, a: Matrix) -> Result<()> {
        let (diagonal, real) = (self.diagonal(&a), self.dtype.real());
        let strides = diagonal.strides.map(|stride| 2 * stride);
        let imaginary = Array { first: diagonal.first.add(real.size()), strides, dtype: real, conj: false };
        if self.dtype.is_complex() { self.set(imaginary, [a.rows, 1], 0.0) } else { Ok(()) }
    }

    /// A whole, packed copy of the Hermitian matrix that one triangle of `a` stands for.
    pub fn hermitian_copy(&mut self, uplo: Uplo, a: Matrix) -> Result<Matrix> {
        let copy = self.copy_of(a)?;
        self.assign(self.adjoint(a), false, copy, Some(uplo.flipped()))?;
        self.make_diagonal_real(copy).map(|()| copy)
    }

    /// Multiplies `b` by a triangle of `a`, or with `solve` by its inverse.
    pub fn triangular(
        &mut self,
        solve: bool,
        side: Side,
        (a, uplo, diag): (Matrix, Uplo, Diag),
        b: Matrix,
    ) -> Result<()> {
        let a = Shaped::full(a, Structure::Triangular(uplo, diag));
        self.op(blas::Routine::TriangularMm { solve, side, alpha: Coef::ONE, a, b }.batched(self.dtype, self.batch))
    }

    /// Lets `update` work on `b` as a plain column-major matrix.
    pub fn in_col_major(&mut self, b: Matrix, update: impl FnOnce(&mut Self, Matrix) -> Result<()>) -> Result<()> {
        if b.is_col_major() {
            return update(self, b);
        }
        let copy = self.copy_of(b)?;
        update(self, copy)?;
        self.copy(copy, b)
    }
}
