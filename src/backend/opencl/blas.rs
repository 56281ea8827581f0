//! BLAS on CLBlast. Throughout, `None` declines.
//!
//! It is given column-major forms with positive increments, on device memory that its kernels can index with an `int`.
//! It has no rotations, no banded or packed solves and no scaled norm, and its searches break ties its own way.

use std::marker::PhantomData;

use ocl_core::ffi::cl_mem;

use super::clblast::{self, clblast};
use super::{Executor, Place, transfer};
use crate::backend::Executor as _;
use crate::error::Result;
use crate::op::blas::Storage::{Band, Full, Packed};
use crate::op::blas::Structure::{General, Hermitian, Triangular};
use crate::op::blas::{Op, Routine, Shaped};
use crate::op::lapack::Form;
use crate::op::vm::{Accumulate, Reduce, Reduction};
use crate::op::{Coef, Copy, Diag, Fill, Matrix, Ptr, Region, Side, Uplo, Vector};
use crate::scalar::{DType, Scalar, with_scalar};

const COL_MAJOR: i32 = 102;
const PLAIN: i32 = 111;
const TRANSPOSED: i32 = 112;
const ADJOINT: i32 = 113;

/// Passes a failure on as the outcome of an op that was accepted.
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Some(Err(error)),
        }
    };
}

/// A vector or a matrix as CLBlast takes it, counted in elements.
#[derive(Clone, Copy)]
struct Operand {
    memory: cl_mem,
    offset: usize,
    /// The increment, or the leading dimension.
    stride: usize,
}

fn code(form: Form) -> i32 {
    match form {
        Form::Plain => PLAIN,
        Form::Transposed => TRANSPOSED,
        Form::Adjoint => ADJOINT,
    }
}

fn operation(a: &Matrix) -> Option<i32> {
    a.form().map(code)
}

/// The column-major matrix in `a`'s memory, with CLBlast's codes for its operation, triangle and diagonal.
fn stored(a: Shaped) -> Option<(Shaped, [i32; 3])> {
    let is_usable = match a.storage {
        // CLBlast takes a band with only its diagonal for a full matrix.
        Band { lower, upper } => lower + upper > 0,
        // It finds a column by a product that it halves only afterwards.
        Packed => i32::try_from(a.matrix.rows.saturating_mul(a.matrix.rows + 1)).is_ok(),
        Full => true,
    };
    let (a, transposed) = is_usable.then(|| a.stored())?;
    let uplo = if a.structure.uplo() == Some(Uplo::Upper) { 121 } else { 122 };
    let diag = if matches!(a.structure, Triangular(_, Diag::Unit)) { 132 } else { 131 };
    Some((a, [code(Form::of(transposed, a.matrix.conj)?), uplo, diag]))
}

fn side_code(side: Side) -> i32 {
    if side == Side::Left { 141 } else { 142 }
}

/// Its regions are live, and each `unsafe fn` needs its operands to be those of a checked op in `T`.
struct Caller<'a, T> {
    executor: &'a mut Executor,
    regions: &'a [Region],
    element: PhantomData<T>,
}

impl<'a, T: Scalar> Caller<'a, T> {
    unsafe fn new(executor: &'a mut Executor, regions: &'a [Region]) -> Option<Self> {
        let has_type = T::DTYPE.real() == DType::F32 || executor.stream.context.info.supports_f64;
        (has_type && clblast::is_present()).then_some(Self { executor, regions, element: PhantomData })
    }

    fn place(&self, at: Ptr) -> Place {
        // SAFETY: the regions are live.
        unsafe { Place::of(at, self.regions) }
    }

    fn operand(&self, at: Ptr, stride: usize) -> Option<Operand> {
        let Place::Device(memory, offset) = self.place(at) else { return None };
        let is_indexable = i32::try_from(stride.max(self.regions[at.slot].bytes / size_of::<T>())).is_ok();
        let is_usable = is_indexable && !memory.is_null() && offset.is_multiple_of(size_of::<T>());
        is_usable.then_some(Operand { memory, offset: offset / size_of::<T>(), stride })
    }

    fn vector(&self, x: &Vector) -> Option<Operand> {
        self.operand(x.at, if x.len == 1 { 1 } else { x.inc.try_into().ok()? })
    }

    fn matrix(&self, a: &Matrix) -> Option<Operand> {
        self.operand(a.at, a.ld)
    }

    /// A matrix that has to be column-major and unconjugated.
    fn plain(&self, a: &Matrix) -> Option<Operand> {
        self.matrix(a).filter(|_| operation(a) == Some(PLAIN))
    }

    /// CLBlast takes coefficients by value, so one on the device has to be waited for.
    fn value<V: Scalar>(&mut self, coef: Coef) -> Result<V> {
        let mut value = V::zero();
        match coef {
            Coef::Host(host) => value = V::from_c64(host),
            Coef::Device(at) => {
                self.executor.download(self.regions[at.slot], at.offset, bytemuck::bytes_of_mut(&mut value))?
            }
        }
        Ok(value)
    }

    /// As [`value`](Self::value), but declines a zero, with which BLAS must not read the operands and CLBlast does.
    fn alpha<V: Scalar>(&mut self, coef: Coef) -> Option<Result<V>> {
        Some(self.value(coef)).filter(|alpha| !alpha.as_ref().is_ok_and(V::is_zero))
    }

    /// Clears `y`, because CLBlast's level 2 multiplies it even by a zero `beta`, and would keep a NaN.
    unsafe fn clear(&mut self, y: &Vector) -> Option<Result<()>> {
        let (size, to) = (size_of::<T>(), self.place(y.at));
        let is_packed = y.inc == 1 || y.len == 1;
        let zeros = if is_packed { to } else { attempt!(self.executor.workspace(y.len * size)) };
        let stream = &self.executor.stream;
        // SAFETY: `zeros` has room for the packed elements, and the caller vouches for `y`.
        unsafe {
            attempt!(transfer::fill(stream, &Fill::zero(y.len * size, y.at), zeros)?);
            let spread = Copy::vectors(size, 1, &Vector::packed(y.at, y.len), y);
            if is_packed { Some(Ok(())) } else { transfer::copy(stream, &spread, zeros, to) }
        }
    }

    unsafe fn mv(&mut self, [alpha, beta]: [Coef; 2], a: Shaped, x: Vector, y: Vector) -> Option<Result<()>> {
        let ((shaped, [op, uplo, _]), output) = (stored(a)?, y);
        let (a, x, y) = (self.matrix(&shaped.matrix)?, self.vector(&x)?, self.vector(&y)?);
        let (m, n, alpha, beta) = (
            shaped.matrix.rows,
            shaped.matrix.cols,
            attempt!(self.alpha::<T>(alpha)?),
            attempt!(self.value::<T>(beta)),
        );
        // SAFETY: the caller's promise. With a zero `beta`, another route does not mind that `y` was cleared.
        unsafe {
            if beta.is_zero() {
                attempt!(self.clear(&output)?);
            }
            let (stream, dtype) = (&self.executor.stream, T::DTYPE);
            Some(match (shaped.structure, shaped.storage) {
                (General, Band { lower, upper }) => {
                    clblast!(stream, dtype, gbmv(COL_MAJOR, op, m, n, lower, upper, alpha, [a], [x], beta, [y]))
                }
                (General, _) => clblast!(stream, dtype, gemv(COL_MAJOR, op, m, n, alpha, [a], [x], beta, [y])),
                (Hermitian(_), Full) => clblast!(stream, dtype, hemv(COL_MAJOR, uplo, n, alpha, [a], [x], beta, [y])),
                (Hermitian(_), Band { lower, upper }) => {
                    clblast!(stream, dtype, hbmv(COL_MAJOR, uplo, n, lower + upper, alpha, [a], [x], beta, [y]))
                }
                (Hermitian(_), Packed) => {
                    clblast!(stream, dtype, hpmv(COL_MAJOR, uplo, n, alpha, a.memory, a.offset, [x], beta, [y]))
                }
                (_, Full) => clblast!(stream, dtype, symv(COL_MAJOR, uplo, n, alpha, [a], [x], beta, [y])),
                (_, Band { lower, upper }) => {
                    clblast!(stream, dtype, sbmv(COL_MAJOR, uplo, n, lower + upper, alpha, [a], [x], beta, [y]))
                }
                (_, Packed) => {
                    clblast!(stream, dtype, spmv(COL_MAJOR, uplo, n, alpha, a.memory, a.offset, [x], beta, [y]))
                }
            })
        }
    }

    unsafe fn triangular_mv(&mut self, solve: bool, a: Shaped, x: Vector) -> Option<Result<()>> {
        let (shaped, [op, uplo, diag]) = stored(a)?;
        let room = self.regions[x.at.slot].bytes / size_of::<T>();
        // CLBlast copies `x` with the gap after its last element.
        let (n, a) = (x.len, self.matrix(&shaped.matrix)?);
        let x = self.vector(&x).filter(|x| x.offset + n * x.stride <= room)?;
        let (stream, dtype) = (&self.executor.stream, T::DTYPE);
        // SAFETY: the caller's promise.
        Some(unsafe {
            match (solve, shaped.storage) {
                (false, Full) => clblast!(stream, dtype, trmv(COL_MAJOR, uplo, op, diag, n, [a], [x])),
                (false, Band { lower, upper }) => {
                    clblast!(stream, dtype, tbmv(COL_MAJOR, uplo, op, diag, n, lower + upper, [a], [x]))
                }
                (false, Packed) => clblast!(stream, dtype, tpmv(COL_MAJOR, uplo, op, diag, n, a.memory, a.offset, [x])),
                (true, Full) => clblast!(stream, dtype, trsv(COL_MAJOR, uplo, op, diag, n, [a], [x])),
                (true, _) => return None,
            }
        })
    }

    unsafe fn rank1(&mut self, alpha: Coef, [x, y]: [Vector; 2], conj: bool, a: Matrix) -> Option<Result<()>> {
        let (m, n, x, y, a) = (a.rows, a.cols, self.vector(&x)?, self.vector(&y)?, self.plain(&a)?);
        let (alpha, stream, dtype) = (attempt!(self.alpha::<T>(alpha)?), &self.executor.stream, T::DTYPE);
        // SAFETY: the caller's promise.
        Some(unsafe {
            match (dtype.is_complex(), conj) {
                (false, _) => clblast!(stream, dtype, ger(COL_MAJOR, m, n, alpha, [x], [y], [a])),
                (true, false) => clblast!(stream, dtype, geru(COL_MAJOR, m, n, alpha, [x], [y], [a])),
                (true, true) => clblast!(stream, dtype, gerc(COL_MAJOR, m, n, alpha, [x], [y], [a])),
            }
        })
    }

    unsafe fn symmetric_rank(&mut self, alpha: Coef, x: Vector, y: Option<Vector>, a: Shaped) -> Option<Result<()>> {
        let (shaped, [_, uplo, _]) = stored(a)?;
        let (n, a, x, dtype) = (x.len, self.matrix(&shaped.matrix)?, self.vector(&x)?, T::DTYPE);
        let form = (shaped.structure.is_hermitian(), shaped.storage == Packed);
        let Some(y) = y else {
            // Only a real matrix has a symmetric form here, so `alpha` is real either way.
            let (alpha, stream) = (attempt!(self.alpha::<T::Real>(alpha)?), &self.executor.stream);
            // SAFETY: the caller's promise.
            return Some(unsafe {
                match form {
                    (true, false) => clblast!(stream, dtype, her(COL_MAJOR, uplo, n, alpha, [x], [a])),
                    (true, true) => clblast!(stream, dtype, hpr(COL_MAJOR, uplo, n, alpha, [x], a.memory, a.offset)),
                    (false, false) => clblast!(stream, dtype, syr(COL_MAJOR, uplo, n, alpha, [x], [a])),
                    (false, true) => clblast!(stream, dtype, spr(COL_MAJOR, uplo, n, alpha, [x], a.memory, a.offset)),
                }
            });
        };
        let (y, alpha, stream) = (self.vector(&y)?, attempt!(self.alpha::<T>(alpha)?), &self.executor.stream);
        // SAFETY: the caller's promise.
        Some(unsafe {
            match form {
                (true, false) => clblast!(stream, dtype, her2(COL_MAJOR, uplo, n, alpha, [x], [y], [a])),
                (true, true) => clblast!(stream, dtype, hpr2(COL_MAJOR, uplo, n, alpha, [x], [y], a.memory, a.offset)),
                (false, false) => clblast!(stream, dtype, syr2(COL_MAJOR, uplo, n, alpha, [x], [y], [a])),
                (false, true) => clblast!(stream, dtype, spr2(COL_MAJOR, uplo, n, alpha, [x], [y], a.memory, a.offset)),
            }
        })
    }

    unsafe fn gemm(&mut self, batch: usize, [alpha, beta]: [Coef; 2], [a, b, c]: [Matrix; 3]) -> Option<Result<()>> {
        let (op_a, op_b, m, n, k, steps) =
            (operation(&a)?, operation(&b)?, c.rows, c.cols, a.cols, [a.step, b.step, c.step]);
        let (a, b, c) = (self.matrix(&a)?, self.matrix(&b)?, self.plain(&c)?);
        let (alpha, beta) = (attempt!(self.alpha::<T>(alpha)?), attempt!(self.value::<T>(beta)));
        let (stream, dtype) = (&self.executor.stream, T::DTYPE);
        // SAFETY: the caller's promise.
        Some(unsafe {
            match batch {
                1 => clblast!(stream, dtype, gemm(COL_MAJOR, op_a, op_b, m, n, k, alpha, [a], [b], beta, [c])),
                _ => clblast!(
                    stream,
                    dtype,
                    gemmStridedBatched(
                        COL_MAJOR,
                        op_a,
                        op_b,
                        m,
                        n,
                        k,
                        alpha,
                        [a],
                        steps[0],
                        [b],
                        steps[1],
                        beta,
                        [c],
                        steps[2],
                        batch
                    )
                ),
            }
        })
    }

    unsafe fn symm(
        &mut self,
        side: Side,
        [alpha, beta]: [Coef; 2],
        a: Shaped,
        [b, c]: [Matrix; 2],
    ) -> Option<Result<()>> {
        let ((shaped, [_, uplo, _]), side, m, n) = (stored(a)?, side_code(side), c.rows, c.cols);
        let (a, b, c) = (self.matrix(&shaped.matrix)?, self.plain(&b)?, self.plain(&c)?);
        let (alpha, beta) = (attempt!(self.alpha::<T>(alpha)?), attempt!(self.value::<T>(beta)));
        let (stream, dtype) = (&self.executor.stream, T::DTYPE);
        // SAFETY: the caller's promise.
        Some(unsafe {
            match shaped.structure.is_hermitian() {
                true => clblast!(stream, dtype, hemm(COL_MAJOR, side, uplo, m, n, alpha, [a], [b], beta, [c])),
                false => clblast!(stream, dtype, symm(COL_MAJOR, side, uplo, m, n, alpha, [a], [b], beta, [c])),
            }
        })
    }

    unsafe fn rank_k(
        &mut self,
        [alpha, beta]: [Coef; 2],
        a: Matrix,
        b: Option<Matrix>,
        c: Shaped,
    ) -> Option<Result<()>> {
        let (hermitian, (_, [_, uplo, _]), n, k, dtype) =
            (c.structure.is_hermitian(), stored(c)?, a.rows, a.cols, T::DTYPE);
        let refused = if hermitian { TRANSPOSED } else { ADJOINT };
        let op = operation(&a).filter(|&op| op != refused && k > 0 && b.is_none_or(|b| operation(&b) == Some(op)))?;
        let (a, b, c) =
            (self.matrix(&a)?, b.map_or(Some(None), |b| self.matrix(&b).map(Some))?, self.plain(&c.matrix)?);
        macro_rules! update {
            ($name:ident, $Alpha:ty, $Beta:ty, $($input:ident)+) => {{
                let (alpha, beta) = (attempt!(self.alpha::<$Alpha>(alpha)?), attempt!(self.value::<$Beta>(beta)));
                // SAFETY: the caller's promise.
                unsafe { clblast!(self.executor.stream, dtype, $name(COL_MAJOR, uplo, op, n, k, alpha, $([$input],)+ beta, [c])) }
            }};
        }
        Some(match (b, hermitian) {
            (None, true) => update!(herk, T::Real, T::Real, a),
            (None, false) => update!(syrk, T, T, a),
            (Some(b), true) => update!(her2k, T, T::Real, a b),
            (Some(b), false) => update!(syr2k, T, T, a b),
        })
    }

    unsafe fn triangular_mm(
        &mut self,
        solve: bool,
        side: Side,
        alpha: Coef,
        a: Shaped,
        b: Matrix,
    ) -> Option<Result<()>> {
        let ((shaped, [op, uplo, diag]), side, m, n) = (stored(a)?, side_code(side), b.rows, b.cols);
        let (a, b, alpha) = (self.matrix(&shaped.matrix)?, self.plain(&b)?, attempt!(self.alpha::<T>(alpha)?));
        let (stream, dtype) = (&self.executor.stream, T::DTYPE);
        // SAFETY: the caller's promise.
        Some(unsafe {
            match solve {
                true => clblast!(stream, dtype, trsm(COL_MAJOR, side, uplo, op, diag, m, n, alpha, [a], [b])),
                false => clblast!(stream, dtype, trmm(COL_MAJOR, side, uplo, op, diag, m, n, alpha, [a], [b])),
            }
        })
    }

    unsafe fn run(&mut self, op: &Op) -> Option<Result<()>> {
        use Routine::*;
        let dtype = T::DTYPE;
        // SAFETY: the caller's promise.
        unsafe {
            match op.routine {
                Gemm { alpha, a, b, beta, c, triangle: None } => self.gemm(op.batch, [alpha, beta], [a, b, c]),
                _ if op.batch > 1 => None,
                Axpy { alpha, x, y } => {
                    let (n, x, y, alpha) =
                        (x.len, self.vector(&x)?, self.vector(&y)?, attempt!(self.alpha::<T>(alpha)?));
                    Some(clblast!(self.executor.stream, dtype, axpy(n, alpha, [x], [y])))
                }
                // A complex product with a real factor would turn an infinite part into a NaN.
                Scal { alpha, real, x } if !(real && dtype.is_complex()) => {
                    let (n, x, alpha) =
                        (x.len, self.operand(x.at, x.inc.unsigned_abs())?, attempt!(self.value::<T>(alpha)));
                    Some(clblast!(self.executor.stream, dtype, scal(n, alpha, [x])))
                }
                Swap { x, y } => {
                    let (n, x, y) = (x.len, self.vector(&x)?, self.vector(&y)?);
                    Some(clblast!(self.executor.stream, dtype, swap(n, [x], [y])))
                }
                Mv { alpha, a, x, beta, y } => self.mv([alpha, beta], a, x, y),
                TriangularMv { solve, a, x } => self.triangular_mv(solve, a, x),
                Rank1 { alpha, x, y, conj: [false, conj], a } => self.rank1(alpha, [x, y], conj, a),
                SymmetricRank { alpha, x, y, a } => self.symmetric_rank(alpha, x, y, a),
                Symm { side, alpha, a, b, beta, c } => self.symm(side, [alpha, beta], a, [b, c]),
                RankK { alpha, a, b, beta, c } => self.rank_k([alpha, beta], a, b, c),
                TriangularMm { solve, side, alpha, a, b } => self.triangular_mm(solve, side, alpha, a, b),
                Geam { alpha, a, beta: Coef::ZERO, c, .. } => {
                    let (op, [m, n]) = (operation(&a)?, if a.is_col_major() { a.shape() } else { a.t().shape() });
                    let (a, c, alpha) = (self.matrix(&a)?, self.plain(&c)?, attempt!(self.alpha::<T>(alpha)?));
                    Some(clblast!(self.executor.stream, dtype, omatcopy(COL_MAJOR, op, m, n, alpha, [a], [c])))
                }
                _ => None,
            }
        }
    }

    /// The sum goes through a cell of its own, since the result may be on the host, or only a real part wide.
    unsafe fn reduce(&mut self, op: &Reduce) -> Option<Result<()>> {
        let (n, x, y, dtype) = (op.x.len, self.vector(&op.x)?, self.vector(&op.y.unwrap_or(op.x))?, T::DTYPE);
        let cell @ Place::Device(sum, offset) = attempt!(self.executor.workspace(size_of::<T>())) else { return None };
        let (stream, at) = (&self.executor.stream, offset / size_of::<T>());
        // SAFETY: the caller's promise, and the cell holds one element.
        unsafe {
            let (summed, result) = match (op.reduction, dtype.is_complex()) {
                (Reduction::Asum, _) => (clblast!(stream, dtype, asum(n, sum, at, [x])), dtype.real()),
                (Reduction::Dot | Reduction::DotConj, false) => {
                    (clblast!(stream, dtype, dot(n, sum, at, [x], [y])), dtype)
                }
                (Reduction::Dot, true) => (clblast!(stream, dtype, dotu(n, sum, at, [x], [y])), dtype),
                (Reduction::DotConj, true) => (clblast!(stream, dtype, dotc(n, sum, at, [x], [y])), dtype),
                _ => return None,
            };
            Some(summed.and_then(|()| transfer::copy_bytes(stream, cell, self.place(op.result), result.size())))
        }
    }
}

/// # Safety
///
/// `regions` are live and of the executor's context, and the op's operands lie inside them.
pub(super) unsafe fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Option<Result<()>> {
    // SAFETY: the caller's promise.
    with_scalar!(op.dtype, T => unsafe { Caller::<T>::new(executor, regions)?.run(op) }, _ => None)
}

/// # Safety
///
/// As for [`run`].
pub(super) unsafe fn reduce(executor: &mut Executor, op: &Reduce, regions: &[Region]) -> Option<Result<()>> {
    let (Accumulate::Plain, 1..) = (op.accumulate, op.x.len) else { return None };
    // SAFETY: the caller's promise.
    with_scalar!(op.dtype, T => unsafe { Caller::<T>::new(executor, regions)?.reduce(op) }, _ => None)
}
