//! LAPACK's primitives.
//!
//! Pivots are 1-based `i32` row swaps, and `info` is one `i32`, both as in LAPACK.

use super::{Matrix, Ptr, Uplo};
use crate::scalar::DType;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    pub dtype: DType,
    pub routine: Routine,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Routine {
    /// `a = P L U`, in place.
    Getrf { a: Matrix, pivots: Ptr, info: Ptr },
    /// Solves `A x = b` in place, given `Getrf`'s output.
    Getrs { lu: Matrix, pivots: Ptr, b: Matrix },
    /// `a = L Lᴴ` or `Uᴴ U`, in place. The other triangle is left alone.
    Potrf { uplo: Uplo, a: Matrix, info: Ptr },
    /// Solves `A x = b` in place, given `Potrf`'s output.
    Potrs { uplo: Uplo, factor: Matrix, b: Matrix },
}

impl Routine {
    pub fn of(self, dtype: DType) -> super::Op {
        super::Op::Lapack(Op { dtype, routine: self })
    }
}
