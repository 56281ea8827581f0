//! Chooses each op's route: the back end's own, a composition of other ops, or the host.

mod blas;
mod call;
mod fft;
mod host_route;
mod lapack;
mod sparse;
mod temporaries;

pub(crate) use call::Call;

use crate::error::Result;
use crate::op::{Op, Outcome};
use crate::runtime::Submission;

/// Runs `op` by the first route that accepts it.
pub(crate) fn run(submission: &mut Submission<'_>, op: &Op) -> Result<()> {
    let trivial = match op {
        Op::Copy(op) if op.is_empty() => Outcome::Done,
        Op::Fill(op) if op.is_empty() => Outcome::Done,
        Op::Vm(op) if op.is_empty() => Outcome::Done,
        Op::Blas(op) => blas::trivial(submission, op)?,
        Op::Lapack(op) => lapack::trivial(submission, op)?,
        Op::Fft(transform) => return fft::run(submission, op, transform),
        Op::Rng(op) if op.is_empty() => Outcome::Done,
        Op::Sparse(op) if op.is_empty() => Outcome::Done,
        Op::Copy(_) | Op::Fill(_) | Op::Vm(_) | Op::Sparse(_) | Op::Rng(_) => Outcome::Declined,
    };
    if trivial == Outcome::Done || submission.offer(op)? == Outcome::Done {
        return Ok(());
    }
    let composed = match op {
        Op::Copy(_) | Op::Fill(_) | Op::Vm(_) | Op::Fft(_) | Op::Rng(_) => Outcome::Declined,
        Op::Blas(op) => blas::compose(submission, op)?,
        Op::Lapack(op) => lapack::compose(submission, op)?,
        Op::Sparse(op) => sparse::compose(submission, op)?,
    };
    if composed == Outcome::Done { Ok(()) } else { host_route::run(submission, op) }
}
