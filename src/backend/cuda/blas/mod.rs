//! BLAS on cuBLAS, through its 64-bit entry points.
//!
//! cuBLAS is column-major, and conjugates only while it transposes. Any other form is declined, and `lower` rewrites it.

mod level1;
mod level2;
mod level3;
mod small_gemm;
mod small_level2;

use cudarc::cublas::sys::cublasOperation_t::{self, CUBLAS_OP_C, CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cublasPointerMode_t::{CUBLAS_POINTER_MODE_DEVICE, CUBLAS_POINTER_MODE_HOST};
use cudarc::cublas::sys::{cublasDiagType_t, cublasFillMode_t, cublasHandle_t};
pub(super) use level1::reduce;
use num_complex::Complex;

use super::Executor;
use super::strided::{self, Source};
use crate::error::Result;
use crate::op::blas::{Op, Routine, Shaped, Structure};
use crate::op::lapack::Form;
use crate::op::{Axis, Coef, Diag, Matrix, Outcome, Ptr, Region, Uplo};
use crate::scalar::DType;

/// A coefficient's bytes, aligned as `cuDoubleComplex` is.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Bytes(pub [u8; 16]);

impl Bytes {
    #[inline]
    pub fn of(z: Complex<f64>, dtype: DType) -> Self {
        match dtype.real() {
            DType::F64 => Self(bytemuck::cast(z)),
            _ => Self(bytemuck::cast([z.re as f32, z.im as f32, 0.0, 0.0])),
        }
    }
}

/// A coefficient where cuBLAS can read it.
#[derive(Clone, Copy)]
enum Scalar {
    Host(Bytes),
    Device(usize),
}

impl Scalar {
    #[inline]
    fn pointer<T>(&self) -> *const T {
        match self {
            Self::Host(bytes) => std::ptr::from_ref(bytes).cast(),
            Self::Device(address) => *address as *const T,
        }
    }
}

/// What every routine needs to make its call.
struct Caller<'a> {
    executor: &'a mut Executor,
    regions: &'a [Region],
    dtype: DType,
    batch: usize,
}

impl Caller<'_> {
    #[inline]
    fn at<T>(&self, at: Ptr) -> *mut T {
        at.pointer(self.regions)
    }

    /// The handle, and coefficients of the given types in the form that its pointer mode now expects.
    #[inline]
    fn prepare<const N: usize>(&mut self, coefs: [(Coef, DType); N]) -> Result<(cublasHandle_t, [Scalar; N])> {
        let mut scalars = coefs.map(|(coef, dtype)| match coef {
            Coef::Device(at) => Scalar::Device(at.address(self.regions)),
            Coef::Host(z) => Scalar::Host(Bytes::of(z, dtype)),
        });
        if scalars.iter().all(|scalar| matches!(scalar, Scalar::Host(_))) {
            return Ok((self.executor.blas(CUBLAS_POINTER_MODE_HOST)?, scalars));
        }
        // One mode covers every coefficient, so those on the host join the others.
        for scalar in &mut scalars {
            if let Scalar::Host(Bytes(value)) = *scalar {
                let address = self.executor.workspace(size_of::<Bytes>())?;
                let one = [Axis { len: 1, from: 1, to: 1 }; 4];
                // SAFETY: the workspace has room for one unit.
                unsafe { strided::transfer(self.executor, Source::Value(value), address, size_of::<Bytes>(), one) }?;
                *scalar = Scalar::Device(address);
            }
        }
        Ok((self.executor.blas(CUBLAS_POINTER_MODE_DEVICE)?, scalars))
    }
}

#[inline]
pub(super) fn code(form: Form) -> cublasOperation_t {
    match form {
        Form::Plain => CUBLAS_OP_N,
        Form::Transposed => CUBLAS_OP_T,
        Form::Adjoint => CUBLAS_OP_C,
    }
}

#[inline]
fn operation(a: &Matrix) -> Option<cublasOperation_t> {
    a.form().map(code)
}

/// A structured matrix as cuBLAS takes it.
struct Stored {
    shaped: Shaped,
    operation: cublasOperation_t,
    uplo: cublasFillMode_t,
    diag: cublasDiagType_t,
}

impl Stored {
    #[inline]
    fn new(a: Shaped) -> Option<Self> {
        let (shaped, transposed) = a.stored();
        let uplo = match shaped.structure.uplo() {
            Some(Uplo::Upper) => cublasFillMode_t::CUBLAS_FILL_MODE_UPPER,
            _ => cublasFillMode_t::CUBLAS_FILL_MODE_LOWER,
        };
        let diag = match shaped.structure {
            Structure::Triangular(_, Diag::Unit) => cublasDiagType_t::CUBLAS_DIAG_UNIT,
            _ => cublasDiagType_t::CUBLAS_DIAG_NON_UNIT,
        };
        Some(Self { shaped, operation: code(Form::of(transposed, shaped.matrix.conj)?), uplo, diag })
    }
}

/// Declines the op unless the pattern matches.
macro_rules! or_decline {
    ($pattern:pat = $value:expr) => {
        let $pattern = ($value) else { return Ok($crate::op::Outcome::Declined) };
    };
}

use or_decline;

pub(super) fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<Outcome> {
    let caller = &mut Caller { executor, regions, dtype: op.dtype, batch: op.batch };
    // SAFETY: an op's sizes agree, and its operands lie inside live regions.
    unsafe {
        match op.routine {
            // These become maps.
            Routine::Axpy { x, y, .. } | Routine::Scal { x: x @ y, .. }
                if caller.executor.takes_update(x.len, op.batch == 1 && x.inc == 1 && y.inc == 1) =>
            {
                Ok(Outcome::Declined)
            }
            Routine::Geam { c, .. } if op.batch == 1 && caller.executor.takes_update(c.rows * c.cols, false) => {
                Ok(Outcome::Declined)
            }
            Routine::Mv { .. } | Routine::TriangularMv { .. } if caller.own_product(&op.routine)? == Outcome::Done => {
                Ok(Outcome::Done)
            }
            Routine::Rank1 { .. } | Routine::SymmetricRank { .. }
                if caller.own_update(&op.routine)? == Outcome::Done =>
            {
                Ok(Outcome::Done)
            }
            Routine::RankK { alpha, a, b: None, beta, c }
                if let Structure::Symmetric(uplo) = c.structure
                    && a.cols > 0
                    && caller.small_gemm([alpha, beta], [a, a.t(), c.matrix], Some(uplo))? == Outcome::Done =>
            {
                Ok(Outcome::Done)
            }
            Routine::Axpy { alpha, x, y } => caller.axpy(alpha, x, y),
            Routine::Scal { alpha, real, x } => caller.scal(alpha, real, x),
            Routine::Swap { x, y } => caller.swap(x, y),
            Routine::Rot { x, y, c, s } => caller.rot(x, y, c, s),
            Routine::Rotm { x, y, param } => caller.rotm(x, y, param),
            Routine::MakeRotation { cells, y1 } => caller.make_rotation(cells, y1),
            Routine::Mv { alpha, a, x, beta, y } => caller.mv([alpha, beta], a, x, y),
            Routine::TriangularMv { solve, a, x } => caller.triangular_mv(solve, a, x),
            Routine::Rank1 { alpha, x, y, conj, a } => caller.rank1(alpha, [x, y], conj, a),
            Routine::SymmetricRank { alpha, x, y, a } => caller.symmetric_rank(alpha, x, y, a),
            Routine::Gemm { alpha, a, b, beta, c, triangle } => {
                match caller.small_gemm([alpha, beta], [a, b, c], triangle)? {
                    Outcome::Declined if triangle.is_none() => caller.gemm([alpha, beta], [a, b, c]),
                    outcome => Ok(outcome),
                }
            }
            Routine::HalfGemm { input, alpha, a, b, beta, c } => caller.half_gemm(input, [alpha, beta], [a, b, c]),
            Routine::Symm { side, alpha, a, b, beta, c } => caller.symm(side, [alpha, beta], a, b, c),
            Routine::RankK { alpha, a, b, beta, c } => caller.rank_k([alpha, beta], a, b, c),
            Routine::TriangularMm { solve, side, alpha, a, b } => caller.triangular_mm(solve, side, alpha, a, b),
            Routine::Geam { alpha, a, beta, b, c } => caller.geam([alpha, beta], [a, b, c]),
            Routine::MoveInPlace { .. } | Routine::GemmBias { .. } => Ok(Outcome::Declined),
        }
    }
}
