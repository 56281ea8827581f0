//! BLAS operations, one per family.

use super::{Coef, Matrix, Ptr, Vector};
use crate::scalar::DType;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    pub dtype: DType,
    pub routine: Routine,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Routine {
    /// `y += alpha x`
    Axpy { alpha: Coef, x: Vector, y: Vector },
    /// `result = sum(x y)`, with `x` conjugated on request.
    Dot { conj: bool, x: Vector, y: Vector, result: Ptr },
    /// `result = |x|`, which is real.
    Nrm2 { x: Vector, result: Ptr },
    /// `y = alpha a x + beta y`
    Gemv { alpha: Coef, a: Matrix, x: Vector, beta: Coef, y: Vector },
    /// `c = alpha a b + beta c`
    Gemm { alpha: Coef, a: Matrix, b: Matrix, beta: Coef, c: Matrix },
    /// `b = a`, applying `a`'s conjugation and changing layout if need be.
    MatCopy { a: Matrix, b: Matrix },
}

impl Routine {
    pub fn of(self, dtype: DType) -> super::Op {
        super::Op::Blas(Op { dtype, routine: self })
    }
}
