//! Gives cuSPARSE its dense operands and its coefficients in the forms that it takes.

use super::temporaries::matrices;
use crate::backend::Backend;
use crate::error::Result;
use crate::op::sparse::Op;
use crate::op::vm::{Array, Map, Source};
use crate::op::{self, Coef, Layout, Outcome};
use crate::runtime::Submission;

pub(super) fn compose(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    let (dtype, mut plain) = (op.y.dtype, op.clone());
    let is_misaligned =
        submission.part.queue.device().backend() == Backend::Cuda && !op.has_aligned_output(&submission.regions);
    let is_plain = op.dense_layout().is_some() && !is_misaligned;
    let mut stage = |from: Source, rows: usize, columns: usize| {
        let to = Array::of_matrix(dtype, &matrices(submission, dtype, [rows, columns, 1], Layout::ColMajor)?);
        let copy = Map::linear([rows, columns, 1], (Coef::ONE, from), (Coef::ZERO, Source::UNUSED), to);
        super::run(submission, &copy.into()).map(|()| to)
    };
    if let [Coef::Host(_), Coef::Device(_)] | [Coef::Device(_), Coef::Host(_)] = op.factors {
        for factor in &mut plain.factors {
            *factor = Coef::Device(stage(Source::of_coef(dtype, *factor), 1, 1)?.first);
        }
    } else if is_plain {
        return Ok(Outcome::Declined);
    }
    if !is_plain {
        (plain.x, plain.y) = (stage(op.x.into(), op.a.cols, op.columns)?, stage(op.y.into(), op.a.rows, op.columns)?);
    }
    let result = plain.y;
    super::run(submission, &op::Op::Sparse(plain))?;
    if result.first != op.y.first {
        super::run(submission, &Map::scaled([op.a.rows, op.columns, 1], Coef::ONE, result, op.y).into())?;
    }
    Ok(Outcome::Done)
}
