//! Vector math: arithmetic element by element, on vectors, matrices and batches with any strides.
//!
//! Each [`Operand`] is a view, a plain number, or [`InPlace`] for the output itself. An input whose extent is 1 in
//! some dimension is repeated along it, so a device scalar goes with anything, a vector with each column of a matrix,
//! and a matrix with each member of a batch.
//!
//! ```
//! use syclone::vm::{self, InPlace};
//! use syclone::{Buffer, Device, Queue};
//!
//! let queue = Queue::new(&Device::preferred()?)?;
//! let (x, mut y) = (Buffer::from_slice(&queue, &[1.0f32, 4.0, 9.0])?, Buffer::zeros(&queue, 3)?);
//! vm::sqrt(&queue, &x, &mut y)?;
//! vm::sub(&queue, 10.0, InPlace, &mut y)?;
//! assert_eq!(y.to_vec(&queue)?, [9.0, 8.0, 7.0]);
//! assert_eq!(vm::sum(&queue, &y)?, 24.0);
//! # Ok::<(), syclone::Error>(())
//! ```
//!
//! # Errors
//!
//! Each function fails, with nothing enqueued, if the extents do not agree or an operand is on another device. A value
//! outside a function's domain gives NaN or an infinity, as in IEEE arithmetic.

mod operand;
pub(crate) mod reduction;

pub use operand::{InPlace, Operand};

use crate::error::Result;
use crate::lower::Call;
use crate::op::vm::{Cast, Function, Map, Source};
use crate::op::{Coef, Op};
use crate::runtime::Queue;
use crate::scalar::{Numeric, Real, Scalar};
pub use crate::view::fill;
use crate::view::{AsElements, AsElementsMut};

/// Computes in the complex type if any operand has it.
#[inline]
fn apply<A: Scalar, B: Scalar, T: Scalar>(
    queue: &Queue,
    name: &'static str,
    function: Function,
    (a, b): (impl Operand<A>, impl Operand<B>),
    out: &mut impl AsElementsMut<T>,
) -> Result<()> {
    Call::run(queue, name, |call| {
        let (to, extents) = out.as_elements_mut().bind(call);
        let from = [operand::bind(call, "a", &a, (to, extents))?, operand::bind(call, "b", &b, (to, extents))?];
        let dtype = [A::DTYPE, B::DTYPE].into_iter().find(|dtype| dtype.is_complex()).unwrap_or(T::DTYPE);
        Ok(Op::from(Map { dtype, ..Map::new(function, extents, from, to) }))
    })
}

macro_rules! binary {
    ($($(#[$doc:meta])+ $name:ident<$Bound:ident> = $function:ident;)+) => {$(
        $(#[$doc])+
        pub fn $name<T: $Bound>(queue: &Queue, a: impl Operand<T>, b: impl Operand<T>, out: &mut impl AsElementsMut<T>) -> Result<()> {
            apply(queue, stringify!($name), Function::$function, (a, b), out)
        }
    )+};
}

binary! {
    /// `out = a + b`
    add<Scalar> = Add;
    /// `out = a - b`
    sub<Scalar> = Sub;
    /// `out = a b`
    mul<Scalar> = Mul;
    /// `out = a / b`
    div<Scalar> = Div;
    /// `out = aᵇ`. For complex numbers this is the principal value.
    pow<Scalar> = Pow;
    /// The smaller of `a` and `b`, or NaN if either is.
    #[doc(alias = "fmin")]
    min<Real> = Min;
    /// The larger of `a` and `b`, or NaN if either is.
    #[doc(alias = "fmax")]
    max<Real> = Max;
}

macro_rules! unary {
    ($($(#[$doc:meta])+ $name:ident = $function:ident -> $Out:ty;)+) => {$(
        $(#[$doc])+
        pub fn $name<T: Scalar>(queue: &Queue, a: impl Operand<T>, out: &mut impl AsElementsMut<$Out>) -> Result<()> {
            apply::<T, T, _>(queue, stringify!($name), Function::$function, (a, T::zero()), out)
        }
    )+};
}

unary! {
    /// `out = -a`
    neg = Neg -> T;
    /// `out = |a|`, which is real. In place, name the type: `abs::<f32>`.
    abs = Abs -> T::Real;
    /// The square root. For complex numbers it is the one with a non-negative real part.
    sqrt = Sqrt -> T;
    /// `out = eᵃ`
    exp = Exp -> T;
    /// The natural logarithm. For complex numbers this is the principal value.
    ln = Ln -> T;
    /// The sine.
    sin = Sin -> T;
    /// The cosine.
    cos = Cos -> T;
    /// The hyperbolic tangent.
    tanh = Tanh -> T;
}

/// The complex conjugate. A real number is its own.
pub fn conj<T: Scalar>(queue: &Queue, a: impl Operand<T>, out: &mut impl AsElementsMut<T>) -> Result<()> {
    Call::run(queue, "conj", |call| {
        let (to, extents) = out.as_elements_mut().bind(call);
        let from = match operand::bind(call, "a", &a, (to, extents))? {
            Source::Value(value) => Source::Value(value.conj()),
            Source::Array(array) => array.conjugated().into(),
        };
        Ok(Op::from(Map::linear(extents, (Coef::ONE, from), (Coef::ZERO, Source::UNUSED), to)))
    })
}

/// `out = a b`, where `a` is real and `b` may be complex. It applies a filter's gains to a spectrum:
///
/// ```
/// use syclone::{Buffer, Complex, Device, Queue, vm};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let gain = Buffer::from_slice(&queue, &[1.0, 0.5])?;
/// let mut spectrum = Buffer::from_slice(&queue, &[Complex::new(2.0, 4.0); 2])?;
/// vm::mul_real(&queue, &gain, vm::InPlace, &mut spectrum)?;
/// assert_eq!(spectrum.to_vec(&queue)?[1], Complex::new(1.0, 2.0));
/// # Ok::<(), syclone::Error>(())
/// ```
pub fn mul_real<T: Scalar>(
    queue: &Queue,
    a: impl Operand<T::Real>,
    b: impl Operand<T>,
    out: &mut impl AsElementsMut<T>,
) -> Result<()> {
    apply(queue, "mul_real", Function::Scale, (a, b), out)
}

/// Converts between any two number types.
///
/// A float is rounded to the nearest. Towards an integer type a value is truncated and saturates, and NaN gives zero.
/// Towards a real type the imaginary part is dropped.
pub fn cast<A: Numeric, T: Numeric>(
    queue: &Queue,
    a: impl AsElements<A>,
    out: &mut impl AsElementsMut<T>,
) -> Result<()> {
    Call::run(queue, "cast", |call| {
        let (to, extents) = out.as_elements_mut().bind(call);
        Ok(Op::from(Cast { extents, from: a.as_elements().bind_repeated(call, "a", extents)?, to }))
    })
}

reduction::reductions! {
    /// The sum of the elements.
    sum / sum_into<T: Scalar>(x) -> T = Sum;
    /// The smallest element, or NaN if there is one. An empty vector is an error.
    reduce_min / reduce_min_into<T: Real>(x) -> T = Min;
    /// The largest element, or NaN if there is one. An empty vector is an error.
    reduce_max / reduce_max_into<T: Real>(x) -> T = Max;
}
