//! Arithmetic on host memory. The only importer of faer and rustfft.

mod blas;
pub(crate) mod fft;
mod lapack;
mod long_copy;
mod memory;
mod rng;
mod simd;
mod sparse;
mod team;
mod threads;
mod transfer;
mod vm;

pub(crate) use long_copy::{Crew, copy_bytes};
pub(crate) use memory::HostMemory;
pub(crate) use threads::with_threads;

use faer::traits::ComplexField;

use crate::error::Result;
use crate::kernels::number::Number;
use crate::op::{Op, Outcome};
use crate::scalar::{Scalar, with_scalar};

/// A [`Scalar`] that faer and our kernels can compute with.
trait Field:
    Scalar + simd::Lanes + ComplexField<Real = <Self as Scalar>::Real> + Number<Part = <Self as Scalar>::Real>
{
}

impl<T: Scalar + simd::Lanes + ComplexField<Real = <T as Scalar>::Real> + Number<Part = <T as Scalar>::Real>> Field
    for T
{
}

/// Runs `loops`, which must be inlined, compiled for this processor's [usual](simd::usual) vector instructions.
#[inline(always)]
fn vectorized<R>(loops: impl FnOnce() -> R) -> R {
    simd::with_simd!(_simd => loops())
}

/// The same with its widest instructions, for one plain pass over a long vector.
#[inline(always)]
fn streamed<R>(pass: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(pass)
}

/// Runs `op` to completion. This is not generic, so users' builds do not instantiate faer again.
pub(crate) fn run(op: &Op, memory: HostMemory<'_>) -> Result<Outcome> {
    match op {
        Op::Copy(op) => transfer::copy(op, memory),
        Op::Fill(op) => transfer::fill(op, memory),
        Op::Fft(op) => return Ok(fft::run(op, memory)),
        Op::Rng(op) => return Ok(rng::run(op, memory)),
        Op::Vm(op) => return Ok(vm::run(op, memory)),
        Op::Blas(op) => return Ok(with_scalar!(op.dtype, T => blas::run::<T>(op, memory), _ => Outcome::Declined)),
        Op::Lapack(op) => return Ok(with_scalar!(op.dtype, T => lapack::run::<T>(op, memory), _ => Outcome::Declined)),
        Op::Sparse(op) => {
            return Ok(with_scalar!(op.y.dtype, T => sparse::run::<T>(op, memory), _ => Outcome::Declined));
        }
    }
    Ok(Outcome::Done)
}
