//! Sends level 2 to our own kernels: small calls, and forms that cuBLAS lacks or is slow at.

use super::{Caller, or_decline};
use crate::backend::cuda::kernel::launch;
use crate::backend::cuda::tuning::WARPS_AT_ONCE;
use crate::error::Result;
use crate::kernels::level2::{Product, Update};
use crate::op::blas::{Routine, Shaped, Storage, Structure};
use crate::op::vm::split_coef;
use crate::op::{Coef, Diag, Outcome, Vector};
use crate::scalar::with_scalar;

/// The kernels count blocks, and the product its rows and columns, in 32 bits.
const MOST_BLOCKS: usize = 1 << 30;

impl Caller<'_> {
    #[inline]
    fn first<T>(&self, x: &Vector) -> *mut T {
        self.at(x.first(size_of::<T>()))
    }

    /// Needs the routine to be that of a checked op, with no extent zero.
    #[inline]
    pub(super) unsafe fn own_product(&mut self, routine: &Routine) -> Result<Outcome> {
        let (coefs, a, x, y) = match routine {
            Routine::Mv { alpha, a, x, beta, y } if self.batch == 1 => ([*alpha, *beta], a, x, y),
            Routine::TriangularMv { solve: false, a, x } if x.len <= Product::<f32>::IN_PLACE => {
                ([Coef::ONE, Coef::ZERO], a, x, x)
            }
            _ => return Ok(Outcome::Declined),
        };
        or_decline!(true = x.len.max(y.len) < MOST_BLOCKS);
        let (a, transposed) = a.stored();
        let (conj, hermitian) = (a.matrix.conj, a.structure.is_hermitian());
        let is_mirrored = hermitian || matches!(a.structure, Structure::Symmetric(_));
        with_scalar!(self.dtype, T => {
            let factors = coefs.map(|coef| split_coef::<T>(coef, self.regions));
            let product = Product::<T> {
                y: self.first(y),
                a: self.at(a.matrix.at),
                x: self.first(x),
                factors_at: factors.map(|factor| factor.0),
                factors: factors.map(|factor| factor.1),
                strides: [x.inc, y.inc],
                columns: a.columns(),
                spread: 0,
                has: [!transposed, transposed || is_mirrored],
                conjugate: [conj, conj ^ hermitian],
                real_diagonal: hermitian,
                unit_diagonal: matches!(a.structure, Structure::Triangular(_, Diag::Unit)),
            };
            or_decline!(true = match a.storage {
                Storage::Full | Storage::Packed if is_mirrored => {
                    self.executor.takes_mirrored(y.len, a.storage == Storage::Packed)
                }
                _ => self.executor.takes_rows(y.len, product.terms(), conj && !transposed),
            });
            // SAFETY: the caller's promise, and the extents were checked above. Only a triangular product is in place,
            // and it is short enough.
            unsafe { launch(self.executor, product.spread_over(WARPS_AT_ONCE)) }?;
        }, _ => return Ok(Outcome::Declined));
        Ok(Outcome::Done)
    }

    /// Needs the routine to be that of a checked op, with no extent zero.
    #[inline]
    pub(super) unsafe fn own_update(&mut self, routine: &Routine) -> Result<Outcome> {
        let (alpha, a, [x, y], conjugate, twice) = match *routine {
            Routine::Rank1 { alpha, x, y, conj, a } => match Shaped::full(a, Structure::General).stored() {
                (a, false) => (alpha, a, [x, y], conj, false),
                (a, true) => (alpha, a, [y, x], [conj[1], conj[0]], false),
            },
            // The transpose of a Hermitian update is that of the conjugates. Swapping them spares conjugating alpha.
            Routine::SymmetricRank { alpha, x, y, a } => {
                let (a, other) = (a.stored().0, y.unwrap_or(x));
                (alpha, a, if a.matrix.conj { [other, x] } else { [x, other] }, [a.matrix.conj; 2], y.is_some())
            }
            _ => return Ok(Outcome::Declined),
        };
        let is_awkward = conjugate[0] || a.storage == Storage::Packed;
        let elements = x.len.saturating_mul(y.len) / if a.structure == Structure::General { 1 } else { 2 };
        or_decline!(true = self.executor.takes_rank_update(elements, self.dtype.size(), is_awkward));
        with_scalar!(self.dtype, T => {
            let (alpha_at, alpha) = split_coef::<T>(alpha, self.regions);
            let update = Update::<T> {
                a: self.at(a.matrix.at),
                vectors: [self.first::<T>(&x), self.first(&y)].map(<*mut T>::cast_const),
                alpha_at,
                alpha,
                strides: [x.inc, y.inc],
                columns: a.columns(),
                conjugate,
                twice,
                hermitian: a.structure.is_hermitian(),
            };
            or_decline!(true = update.blocks() < MOST_BLOCKS);
            // SAFETY: the caller's promise.
            unsafe { launch(self.executor, update) }?;
        }, _ => return Ok(Outcome::Declined));
        Ok(Outcome::Done)
    }
}
