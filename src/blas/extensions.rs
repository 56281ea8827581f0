//! Routines beyond the reference BLAS: scaled copies, and products of narrow types.

use half::{bf16, f16};

use super::batched::{self, Rearrangement};
use super::check_product;
use crate::error::Result;
use crate::lower::Call;
use crate::op::Op;
use crate::op::blas::Routine;
use crate::op::vm::Map;
use crate::runtime::Queue;
use crate::scalar::{DType, Numeric, Scalar};
use crate::view::*;

/// `b = alpha a`. Pass `a.t()` or `a.adjoint()` to transpose, or a `b` of the other layout to change layout.
pub fn omatcopy<T: Scalar>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    a: impl AsMatrix<T>,
    b: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    let (a, mut b) = (a.as_matrix_view(), b.as_matrix_view_mut());
    Call::run(queue, "omatcopy", |call| batched::build::omatcopy_batch(call, &alpha, &a, &mut b))
}

/// As [`omatcopy`], for elements that are strided in both dimensions: see [`MatrixRef::step_by`].
pub fn omatcopy2<T: Scalar>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    a: impl AsElements<T>,
    b: &mut impl AsElementsMut<T>,
) -> Result<()> {
    Call::run(queue, "omatcopy2", |call| {
        let (to, extents) = b.as_elements_mut().bind(call);
        Ok(Op::from(Map::scaled(
            extents,
            call.coef("alpha", &alpha)?,
            a.as_elements().bind_members(call, "a", extents)?,
            to,
        )))
    })
}

/// `c = alpha a + beta b`
#[doc(alias = "geam")]
pub fn omatadd<T: Scalar>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    a: impl AsMatrix<T>,
    beta: impl Coefficient<T>,
    b: impl AsMatrix<T>,
    c: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    let (a, b, mut c) = (a.as_matrix_view(), b.as_matrix_view(), c.as_matrix_view_mut());
    Call::run(queue, "omatadd", |call| batched::build::omatadd_batch(call, &alpha, &a, &beta, &b, &mut c))
}

/// Scales the matrix that starts `memory` by `alpha`, and transposes or respaces it there as `how` says.
///
/// ```
/// use syclone::blas::{self, Rearrangement};
/// use syclone::{Buffer, Device, Layout, Queue};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let mut memory = Buffer::from_slice(&queue, &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// blas::imatcopy(&queue, 10.0, Rearrangement::new([2, 3], Layout::RowMajor).t(), &mut memory)?;
/// assert_eq!(memory.to_vec(&queue)?, [10.0, 40.0, 20.0, 50.0, 30.0, 60.0]);
/// # Ok::<(), syclone::Error>(())
/// ```
pub fn imatcopy<T: Scalar>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    how: Rearrangement,
    memory: &mut impl AsVectorMut<T>,
) -> Result<()> {
    Call::run(queue, "imatcopy", |call| batched::build::imatcopy_batch(call, &alpha, &how, &1, &0, memory))
}

/// A half-precision type whose products [`gemm_half`] can sum into `C`: into itself, or into `f32`.
pub trait HalfInto<C>: Numeric {}

impl HalfInto<f16> for f16 {}
impl HalfInto<f32> for f16 {}
impl HalfInto<bf16> for bf16 {}
impl HalfInto<f32> for bf16 {}

/// `c = alpha a b + beta c` for `f16` or `bf16` inputs, on matrices or on batches. The sums are always in `f32`.
///
/// ```
/// use syclone::{Device, Matrix, Queue, blas, f16};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let a = Matrix::from_row_major(&queue, [1, 2], &[2048.0, 1.0].map(f16::from_f32))?;
/// let mut c = Matrix::<f32>::zeros(&queue, [1, 1])?;
/// blas::gemm_half(&queue, 1.0, &a, a.t(), 0.0, &mut c)?;
/// assert_eq!(c.to_row_major_vec(&queue)?, [4194305.0]);
/// # Ok::<(), syclone::Error>(())
/// ```
#[doc(alias("hgemm", "gemm_ex"))]
pub fn gemm_half<T: HalfInto<C>, C: Numeric>(
    queue: &Queue,
    alpha: impl Coefficient<f32>,
    a: impl AsBatch<T>,
    b: impl AsBatch<T>,
    beta: impl Coefficient<f32>,
    c: &mut impl AsBatchMut<C>,
) -> Result<()> {
    Call::run(queue, "gemm_half", |call| {
        let (c, count) = c.as_batch_view_mut().bind(call);
        let (a, b) = (a.as_batch_view().bind(call, "a", count)?, b.as_batch_view().bind(call, "b", count)?);
        check_product(&a, &b, &c)?;
        let (alpha, beta) = (call.coef("alpha", &alpha)?, call.coef("beta", &beta)?);
        Ok(Routine::HalfGemm { input: T::DTYPE, alpha, a, b, beta, c }.batched(C::DTYPE, count))
    })
}

/// `i8` or `u8`.
pub trait Byte: Numeric + Into<i16> {}

impl Byte for i8 {}
impl Byte for u8 {}

/// `c = alpha (a - a_offset) (b - b_offset) + beta c + bias`, rounded to the nearest `i32` and saturated.
///
/// `bias` is one element, a vector to add to each column, a matrix of one row to add to each row, or a whole matrix.
/// The product is exact. It is formed in `f64`, so the call needs 8 bytes of scratch for each element of `a` and `b`,
/// and 16 for each of `c`.
pub fn gemm_bias<A: Byte, B: Byte>(
    queue: &Queue,
    alpha: impl Coefficient<f32>,
    (a, a_offset): (impl AsMatrix<A>, A),
    (b, b_offset): (impl AsMatrix<B>, B),
    beta: impl Coefficient<f32>,
    c: &mut impl AsMatrixMut<i32>,
    bias: impl AsElements<i32>,
) -> Result<()> {
    Call::run(queue, "gemm_bias", |call| {
        let (a, b, c) =
            (a.as_matrix_view().bind(call), b.as_matrix_view().bind(call), c.as_matrix_view_mut().bind(call));
        check_product(&a, &b, &c)?;
        let bias = bias.as_elements().bind_repeated(call, "bias", [c.rows, c.cols, 1])?;
        let (inputs, offsets, bias) = (
            [A::DTYPE, B::DTYPE],
            [a_offset.into(), b_offset.into()],
            (bias.first, [bias.strides[0], bias.strides[1]]),
        );
        let (alpha, beta) = (call.coef("alpha", &alpha)?, call.coef("beta", &beta)?);
        Ok(Routine::GemmBias { inputs, offsets, alpha, a, b, beta, c, bias }.of(DType::I32))
    })
}
