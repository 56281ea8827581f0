//! Owned, checked, type-erased descriptions of operations.
//!
//! Whoever builds an [`Op`] guarantees what every back end then trusts: sizes agree, each operand lies inside the
//! region that it names, and no output overlaps itself or another operand.

pub(crate) mod blas;
pub(crate) mod fft;
pub(crate) mod lapack;
mod operand;
mod overwriting;
pub(crate) mod rng;
pub(crate) mod sparse;
mod transfer;
pub(crate) mod vm;

pub(crate) use operand::{Coef, Matrix, Ptr, Region, Vector};
pub use operand::{Diag, Layout, Side, Uplo};
pub(crate) use transfer::{Axis, Copy, Fill};

#[derive(Clone, Debug)]
pub(crate) enum Op {
    Copy(Copy),
    Fill(Fill),
    Blas(blas::Op),
    Vm(vm::Op),
    Lapack(lapack::Op),
    Sparse(sparse::Op),
    Fft(fft::Op),
    Rng(rng::Op),
}

/// A back end's answer to an [`Op`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Outcome {
    Done,
    /// Nothing was enqueued, so the caller may try another route.
    Declined,
}
