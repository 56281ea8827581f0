//! Which ops write all of an allocation without reading it.

use super::{Coef, Op, blas, fft, rng, vm};

impl Op {
    /// Whether this writes every byte of the operand in `slot`, which spans `bytes`, and reads none of them.
    ///
    /// No output overlaps itself, so it is enough to count its elements.
    pub fn overwrites(&self, slot: usize, bytes: usize) -> bool {
        let fills = |at: super::Ptr, extents: &[usize], size: usize| {
            at.slot == slot && extents.iter().product::<usize>() * size == bytes
        };
        match self {
            Self::Copy(op) => op.from.slot != slot && fills(op.to, &op.axes.map(|axis| axis.len), op.unit),
            Self::Fill(op) => fills(op.to, &op.axes.map(|axis| axis.len), op.unit),
            Self::Blas(op) => match op.routine {
                blas::Routine::Gemm { beta: Coef::ZERO, c, triangle: None, .. } => {
                    fills(c.at, &[c.rows, c.cols, op.batch], op.dtype.size())
                }
                blas::Routine::Mv { beta: Coef::ZERO, y, .. } => fills(y.at, &[y.len, op.batch], op.dtype.size()),
                _ => false,
            },
            Self::Vm(vm::Op::Map(op)) => {
                let reads = |from: &vm::Source| matches!(from, vm::Source::Array(from) if from.first.slot == slot);
                op.triangle.is_none()
                    && !op.from.iter().any(reads)
                    && fills(op.to.first, &op.extents, op.to.dtype.size())
            }
            Self::Vm(vm::Op::Cast(op)) => fills(op.to.first, &op.extents, op.to.dtype.size()),
            Self::Fft(op) => {
                let (transform, to) = (&op.plan.transform, op.from.other());
                // A split output has only half of each element in this slot.
                op.input_use != fft::InputUse::InPlace
                    && op.imaginary[1].is_none()
                    && fills(op.output.at, &transform.lens(to), transform.element_size(to))
            }
            Self::Rng(rng::Op::Draw { out, .. }) => out.at.slot == slot && out.inc == 1,
            Self::Vm(vm::Op::Reduce(_)) | Self::Rng(_) | Self::Lapack(_) | Self::Sparse(_) => false,
        }
    }
}
