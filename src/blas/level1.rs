//! Vectors.

use super::check_equal;
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::blas::Routine;
use crate::op::vm::{Accumulate, Array, Map, Reduction};
use crate::op::{Copy, Op, Ptr, Vector};
use crate::runtime::Queue;
use crate::scalar::{DType, Real, Scalar};
use crate::view::{AsVector, AsVectorMut, Coefficient, VectorMut, VectorRef};
use crate::vm::reduction::{self, reductions};

#[inline]
fn input_and_output<'a, T: Scalar>(
    call: &mut Call<'a>,
    x: VectorRef<'a, T>,
    y: VectorMut<'a, T>,
) -> Result<(Vector, Vector)> {
    let (x, y) = (x.bind(call), y.bind(call));
    check_equal(&x, &y).map(|()| (x, y))
}

#[inline]
fn two_outputs<'a, T: Scalar>(
    call: &mut Call<'a>,
    x: VectorMut<'a, T>,
    y: VectorMut<'a, T>,
) -> Result<(Vector, Vector)> {
    let (x, y) = (x.bind(call), y.bind(call));
    check_equal(&x, &y).map(|()| (x, y))
}

/// `y += alpha x`
///
/// ```
/// use syclone::{Buffer, Device, Queue, blas};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let (x, mut y) = (Buffer::from_slice(&queue, &[3.0f32, -4.0])?, Buffer::zeros(&queue, 2)?);
/// blas::axpy(&queue, 2.0, x.rev(), &mut y)?;
/// assert_eq!(y.to_vec(&queue)?, [-8.0, 6.0]);
/// assert_eq!((blas::nrm2(&queue, &y)?, blas::iamax(&queue, &y)?), (10.0, 0));
/// # Ok::<(), syclone::Error>(())
/// ```
pub fn axpy<T: Scalar>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    x: impl AsVector<T>,
    y: &mut impl AsVectorMut<T>,
) -> Result<()> {
    Call::run(queue, "axpy", |call| {
        let (x, y) = input_and_output(call, x.as_vector(), y.as_vector_mut())?;
        Ok(Routine::Axpy { alpha: call.coef("alpha", &alpha)?, x, y }.of(T::DTYPE))
    })
}

/// `y = alpha x + beta y`
pub fn axpby<T: Scalar>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    x: impl AsVector<T>,
    beta: impl Coefficient<T>,
    y: &mut impl AsVectorMut<T>,
) -> Result<()> {
    Call::run(queue, "axpby", |call| {
        let (x, y) = input_and_output(call, x.as_vector(), y.as_vector_mut())?;
        let (extents, [x, y]) = ([y.len, 1, 1], [x, y].map(|x| Array::of_vector(T::DTYPE, &x)));
        Ok(Op::from(Map::linear(
            extents,
            (call.coef("alpha", &alpha)?, x.into()),
            (call.coef("beta", &beta)?, y.into()),
            y,
        )))
    })
}

/// `y = x`, within one device. [`syclone::copy`](crate::copy) also takes matrices, and crosses devices.
pub fn copy<T: Scalar>(queue: &Queue, x: impl AsVector<T>, y: &mut impl AsVectorMut<T>) -> Result<()> {
    Call::run(queue, "copy", |call| {
        let (x, y) = input_and_output(call, x.as_vector(), y.as_vector_mut())?;
        Ok(Op::Copy(Copy::vectors(size_of::<T>(), 1, &x, &y)))
    })
}

/// `x *= alpha`. A NaN stays, even if `alpha` is zero.
pub fn scal<T: Scalar>(queue: &Queue, alpha: impl Coefficient<T>, x: &mut impl AsVectorMut<T>) -> Result<()> {
    Call::run(queue, "scal", |call| {
        Ok(Routine::Scal { alpha: call.coef("alpha", &alpha)?, real: false, x: x.as_vector_mut().bind(call) }
            .of(T::DTYPE))
    })
}

/// As [`scal`], by a real number.
#[doc(alias("csscal", "zdscal"))]
pub fn scal_real<T: Scalar>(
    queue: &Queue,
    alpha: impl Coefficient<T::Real>,
    x: &mut impl AsVectorMut<T>,
) -> Result<()> {
    Call::run(queue, "scal_real", |call| {
        Ok(Routine::Scal { alpha: call.coef("alpha", &alpha)?, real: true, x: x.as_vector_mut().bind(call) }
            .of(T::DTYPE))
    })
}

/// Exchanges the elements of `x` and `y`.
pub fn swap<T: Scalar>(queue: &Queue, x: &mut impl AsVectorMut<T>, y: &mut impl AsVectorMut<T>) -> Result<()> {
    Call::run(queue, "swap", |call| {
        two_outputs(call, x.as_vector_mut(), y.as_vector_mut()).map(|(x, y)| Routine::Swap { x, y }.of(T::DTYPE))
    })
}

reductions! {
    /// `xᵀ y`, without conjugation.
    dot / dot_into<T: Scalar>(x, y) -> T = Dot;
    /// The same as [`dot`], under BLAS's name for complex types.
    dotu / dotu_into<T: Scalar>(x, y) -> T = Dot;
    /// `xᴴ y`
    dotc / dotc_into<T: Scalar>(x, y) -> T = DotConj;
    /// The Euclidean norm, which neither overflows nor underflows early.
    nrm2 / nrm2_into<T: Scalar>(x) -> T::Real = Nrm2;
    /// The sum of `|re| + |im|` over the elements.
    asum / asum_into<T: Scalar>(x) -> T::Real = Asum;
    /// The 0-based index of the first NaN, or else of the first element with the largest `|re| + |im|`; 0 if empty.
    iamax / iamax_into<T: Scalar>(x) -> usize as u64 = Iamax;
    /// The 0-based index of the first NaN, or else of the first element with the smallest `|re| + |im|`; 0 if empty.
    iamin / iamin_into<T: Scalar>(x) -> usize as u64 = Iamin;
}

fn wide_dot<'a>(
    call: &mut Call<'a>,
    vectors: [VectorRef<'a, f32>; 2],
    accumulate: Accumulate,
    result: Ptr,
) -> Result<Op> {
    reduction::build(DType::F32, Reduction::Dot, &vectors.map(|x| x.bind(call)), accumulate, result)
}

/// `xᵀ y` of `f32` vectors, summed and returned in `f64`. It waits for the result.
pub fn dsdot(queue: &Queue, x: impl AsVector<f32>, y: impl AsVector<f32>) -> Result<f64> {
    Call::fetch(queue, "dsdot", |call, result| {
        wide_dot(call, [x.as_vector(), y.as_vector()], Accumulate::IntoF64, result)
    })
}

/// As [`dsdot`], into a [device scalar](crate::Coefficient). It does not wait.
pub fn dsdot_into(
    queue: &Queue,
    x: impl AsVector<f32>,
    y: impl AsVector<f32>,
    result: &mut impl AsVectorMut<f64>,
) -> Result<()> {
    Call::run(queue, "dsdot_into", |call| {
        let result = call.cell("result", result.as_vector_mut())?;
        wide_dot(call, [x.as_vector(), y.as_vector()], Accumulate::IntoF64, result)
    })
}

/// `start + xᵀ y`, summed in `f64` and then rounded. It waits for the result.
pub fn sdsdot(
    queue: &Queue,
    start: impl Coefficient<f32>,
    x: impl AsVector<f32>,
    y: impl AsVector<f32>,
) -> Result<f32> {
    Call::fetch(queue, "sdsdot", |call, result| {
        let start = Accumulate::InF64From(call.coef("start", &start)?);
        wide_dot(call, [x.as_vector(), y.as_vector()], start, result)
    })
}

/// As [`sdsdot`], into a [device scalar](crate::Coefficient). It does not wait.
pub fn sdsdot_into(
    queue: &Queue,
    start: impl Coefficient<f32>,
    x: impl AsVector<f32>,
    y: impl AsVector<f32>,
    result: &mut impl AsVectorMut<f32>,
) -> Result<()> {
    Call::run(queue, "sdsdot_into", |call| {
        let (start, result) = (call.coef("start", &start)?, call.cell("result", result.as_vector_mut())?);
        wide_dot(call, [x.as_vector(), y.as_vector()], Accumulate::InF64From(start), result)
    })
}

/// Applies a plane rotation: `(x, y) = (c x + s y, c y - conj(s) x)`.
#[doc(alias("csrot", "zdrot"))]
pub fn rot<T: Scalar>(
    queue: &Queue,
    x: &mut impl AsVectorMut<T>,
    y: &mut impl AsVectorMut<T>,
    c: impl Coefficient<T::Real>,
    s: impl Coefficient<T>,
) -> Result<()> {
    Call::run(queue, "rot", |call| {
        let (x, y) = two_outputs(call, x.as_vector_mut(), y.as_vector_mut())?;
        Ok(Routine::Rot { x, y, c: call.coef("c", &c)?, s: call.coef("s", &s)? }.of(T::DTYPE))
    })
}

/// Finds the `c` and `s` with which [`rot`] takes `(a, b)` to `(r, 0)`. All four are device scalars.
///
/// `a` becomes `r`. For real types `b` becomes BLAS's `z`, from which `c` and `s` can be recovered.
///
/// ```
/// use syclone::{Buffer, Device, Queue, blas};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let [mut a, mut b, mut c, mut s] = [3.0f64, 4.0, 0.0, 0.0].map(|x| Buffer::from_slice(&queue, &[x]).unwrap());
/// blas::rotg(&queue, &mut a, &mut b, &mut c, &mut s)?;
/// assert_eq!([a.to_vec(&queue)?, c.to_vec(&queue)?, s.to_vec(&queue)?], [[5.0], [0.6], [0.8]]);
/// # Ok::<(), syclone::Error>(())
/// ```
pub fn rotg<T: Scalar>(
    queue: &Queue,
    a: &mut impl AsVectorMut<T>,
    b: &mut impl AsVectorMut<T>,
    c: &mut impl AsVectorMut<T::Real>,
    s: &mut impl AsVectorMut<T>,
) -> Result<()> {
    Call::run(queue, "rotg", |call| {
        let (a, b) = (call.cell("a", a.as_vector_mut())?, call.cell("b", b.as_vector_mut())?);
        let cells = [a, b, call.cell("c", c.as_vector_mut())?, call.cell("s", s.as_vector_mut())?];
        Ok(Routine::MakeRotation { cells, y1: None }.of(T::DTYPE))
    })
}

fn check_param(param: Vector) -> Result<Ptr> {
    ensure!(
        param.len == 5 && param.inc == 1,
        "param must be 5 contiguous elements, not {} with stride {}",
        param.len,
        param.inc
    );
    Ok(param.at)
}

/// Applies a modified rotation: `(x, y) = (h11 x + h12 y, h21 x + h22 y)`.
///
/// `param` is `[flag, h11, h21, h12, h22]`. Flag -1 uses all four; 0 takes the diagonal as ones; 1 takes `h12 = 1`
/// and `h21 = -1`; and -2 does nothing.
pub fn rotm<T: Real>(
    queue: &Queue,
    x: &mut impl AsVectorMut<T>,
    y: &mut impl AsVectorMut<T>,
    param: impl AsVector<T>,
) -> Result<()> {
    Call::run(queue, "rotm", |call| {
        let (x, y) = two_outputs(call, x.as_vector_mut(), y.as_vector_mut())?;
        Ok(Routine::Rotm { x, y, param: check_param(param.as_vector().bind(call))? }.of(T::DTYPE))
    })
}

/// Finds the `param` with which [`rotm`] zeroes the second element of `(√d1 x1, √d2 y1)`, and updates the other three.
///
/// All but `param` are device scalars.
pub fn rotmg<T: Real>(
    queue: &Queue,
    d1: &mut impl AsVectorMut<T>,
    d2: &mut impl AsVectorMut<T>,
    x1: &mut impl AsVectorMut<T>,
    y1: impl AsVector<T>,
    param: &mut impl AsVectorMut<T>,
) -> Result<()> {
    Call::run(queue, "rotmg", |call| {
        let (d1, d2) = (call.cell("d1", d1.as_vector_mut())?, call.cell("d2", d2.as_vector_mut())?);
        let cells = [d1, d2, call.cell("x1", x1.as_vector_mut())?, check_param(param.as_vector_mut().bind(call))?];
        let y1 = y1.as_vector().bind(call);
        ensure!(y1.len == 1, "y1 has {} elements, but a device scalar has one", y1.len);
        Ok(Routine::MakeRotation { cells, y1: Some(y1.at) }.of(T::DTYPE))
    })
}
