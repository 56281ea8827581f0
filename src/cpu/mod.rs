//! Arithmetic on host memory. The only importer of faer and rustfft.

mod blas;
pub(crate) mod fft;
mod lapack;
mod memory;
mod rng;
mod threads;
mod transfer;

pub(crate) use memory::HostMemory;
pub(crate) use threads::with_threads;
pub(crate) use transfer::copy_bytes;

use crate::error::Result;
use crate::op::{Op, Outcome};
use crate::scalar::{Scalar, with_scalar};

/// A [`Scalar`] that faer can compute with.
trait Field: Scalar + faer::traits::ComplexField<Real = <Self as Scalar>::Real> {}

impl<T: Scalar + faer::traits::ComplexField<Real = <T as Scalar>::Real>> Field for T {}

/// Runs `op` to completion. This is not generic, so users' builds do not instantiate faer again.
pub(crate) fn run(op: &Op, memory: HostMemory<'_>) -> Result<Outcome> {
    match op {
        Op::Copy(op) => transfer::copy(op, memory),
        Op::Fill(op) => transfer::fill(op, memory),
        Op::Fft(op) => return Ok(fft::run(op, memory)),
        Op::Rng(op) => return Ok(rng::run(op, memory)),
        Op::Blas(op) => {
            with_scalar!(op.dtype, T => blas::run::<T>(&op.routine, memory), _ => return Ok(Outcome::Declined))
        }
        Op::Lapack(op) => {
            with_scalar!(op.dtype, T => lapack::run::<T>(&op.routine, memory), _ => return Ok(Outcome::Declined))
        }
    }
    Ok(Outcome::Done)
}
