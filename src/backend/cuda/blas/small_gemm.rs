//! Sends small products to our own kernels.

use num_complex::Complex;

use super::{Caller, or_decline};
use crate::backend::cuda::kernel::launch;
use crate::backend::cuda::tuning::TINY_MEMBER;
use crate::error::Result;
use crate::kernels::gemm::{Input, Product, Tiled, UpTo4, UpTo8, UpTo16};
use crate::op::vm::{mask, split_coef};
use crate::op::{Coef, Matrix, Outcome, Uplo};
use crate::scalar::{DType, Scalar};

/// Fewer members than this finish sooner with a whole block each.
const MANY: usize = 256;

impl Caller<'_> {
    /// Needs its operands to be those of a checked op, with no extent zero.
    pub(super) unsafe fn small_gemm(
        &mut self,
        coefs: [Coef; 2],
        matrices @ [a, _, c]: [Matrix; 3],
        triangle: Option<Uplo>,
    ) -> Result<Outcome> {
        let extents = [c.rows, c.cols, a.cols];
        or_decline!(true = c.is_col_major() && self.executor.takes_product(extents, self.batch, self.dtype.size()));
        // The kernels count tiles and terms in 32 bits.
        let tiles = [c.rows.div_ceil(16), c.cols.div_ceil(16), self.batch].into_iter().fold(1, usize::saturating_mul);
        or_decline!(true = extents.into_iter().chain([tiles]).all(|count| count < 1 << 30));
        let largest = if self.batch < MANY { usize::MAX } else { c.rows.max(c.cols).max(a.cols) };
        macro_rules! in_type {
            ($T:ty $(, $UpTo16:ident)?) => {{
                let product = self.product::<$T>(coefs, matrices, triangle);
                // SAFETY: the caller's promise, and each kernel gets only the extents that it is for.
                unsafe {
                    match largest {
                        ..=4 => launch(self.executor, UpTo4(product)),
                        5..=8 => launch(self.executor, UpTo8(product)),
                        $(9..=TINY_MEMBER => launch(self.executor, $UpTo16(product)),)?
                        _ => launch(self.executor, Tiled(product)),
                    }
                }
            }};
        }
        match self.dtype {
            DType::F32 => in_type!(f32, UpTo16),
            DType::F64 => in_type!(f64, UpTo16),
            DType::C32 => in_type!(Complex<f32>, UpTo16),
            DType::C64 => in_type!(Complex<f64>),
            _ => return Ok(Outcome::Declined),
        }?;
        Ok(Outcome::Done)
    }

    fn product<T: Scalar>(&self, coefs: [Coef; 2], [a, b, c]: [Matrix; 3], triangle: Option<Uplo>) -> Product<T> {
        let factors = coefs.map(|coef| split_coef::<T>(coef, self.regions));
        let input = |a: Matrix| Input {
            ld: a.ld as u64,
            step: a.step as u64,
            lines_are_summed: !a.is_col_major(),
            conjugate: a.conj,
        };
        Product {
            c: self.at(c.at),
            from: [a, b].map(|a| self.at::<T>(a.at).cast_const()),
            factors_at: factors.map(|factor| factor.0),
            factors: factors.map(|factor| factor.1),
            inputs: [input(a), input(b.t())],
            ldc: c.ld as u64,
            step: c.step as u64,
            count: self.batch as u64,
            extents: [c.rows as u32, c.cols as u32],
            depth: a.cols as u32,
            mask: mask(triangle),
        }
    }
}
