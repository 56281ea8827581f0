//! Element-by-element operations and reductions, and the kernel parameters that both back ends make of them.

use num_complex::Complex;

use super::{Coef, Matrix, Ptr, Region, Uplo, Vector};
pub(crate) use crate::kernels::map::Function;
use crate::kernels::map::{self, Axis, Format, Mask};
use crate::kernels::number::Number;
use crate::kernels::reduce;
pub(crate) use crate::kernels::reduce::Reduction;
use crate::scalar::{DType, Scalar};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Map(Map),
    Cast(Cast),
    Reduce(Reduce),
}

/// Strided elements, whose extents are the op's. A stride of zero repeats an input.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Array {
    pub first: Ptr,
    pub strides: [isize; 3],
    pub dtype: DType,
    pub conj: bool,
}

impl Array {
    pub fn of_matrix(dtype: DType, a: &Matrix) -> Self {
        let [down, across] = a.strides();
        Self { first: a.at, strides: [down, across, a.step as isize], dtype, conj: a.conj }
    }

    /// The vector as one column.
    pub fn of_vector(dtype: DType, x: &Vector) -> Self {
        Self { first: x.first(dtype.size()), strides: [x.inc, 0, x.step as isize], dtype, conj: false }
    }

    pub fn conjugated(self) -> Self {
        Self { conj: !self.conj && self.dtype.is_complex(), ..self }
    }

    /// The first column of each member, as a vector of `len`.
    pub fn to_vector(self, len: usize) -> Vector {
        let inc = if len > 1 { self.strides[0] } else { 1 };
        let back = len.saturating_sub(1) * inc.min(0).unsigned_abs() * self.dtype.size();
        Vector { at: Ptr { offset: self.first.offset - back, ..self.first }, len, inc, step: self.strides[2] as usize }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Value(Complex<f64>),
    Array(Array),
}

impl Source {
    pub const UNUSED: Self = Self::Value(Complex::new(0.0, 0.0));

    /// A coefficient of type `dtype`, repeated.
    pub fn of_coef(dtype: DType, coef: Coef) -> Self {
        match coef {
            Coef::Host(value) => Self::Value(value),
            Coef::Device(first) => Self::Array(Array { first, strides: [0; 3], dtype, conj: false }),
        }
    }

    fn array(&self) -> Option<&Array> {
        match self {
            Self::Value(_) => None,
            Self::Array(array) => Some(array),
        }
    }
}

impl From<Array> for Source {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

/// `to = function(from[0], from[1])`, computed in `dtype`. An array may also hold only its real parts.
///
/// An input may be the output itself, element for element.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Map {
    pub dtype: DType,
    pub function: Function,
    /// Rows, columns, and members of a batch.
    pub extents: [usize; 3],
    pub from: [Source; 2],
    /// For [`Function::Linear`].
    pub factors: [Coef; 2],
    pub to: Array,
    /// Writes only this triangle of each member.
    pub triangle: Option<Uplo>,
}

/// Orders the axes by the output's strides and, unless `keep_apart`, merges those that continue one another.
#[inline]
fn walk(extents: [usize; 3], strides: [[isize; 3]; 3], keep_apart: bool) -> [Axis; 3] {
    const UNUSED: Axis = Axis::UNUSED;
    if let [len @ (2..), 1, 1] = extents {
        let [[to, ..], [a, ..], [b, ..]] = strides;
        return [Axis { len: len as u64, strides: [to as i64, a as i64, b as i64] }, UNUSED, UNUSED];
    }
    let mut axes = [0, 1, 2].map(|axis| Axis { len: extents[axis] as u64, strides: strides.map(|of| of[axis] as i64) });
    if keep_apart {
        return axes;
    }
    axes = axes.map(|axis| if axis.len == 1 { UNUSED } else { axis });
    axes.sort_unstable_by_key(|axis| (axis.len == 1, axis.strides[0].unsigned_abs()));
    for outer in [2, 1] {
        let (inner, next) = (axes[outer - 1], axes[outer]);
        if next.len != 1 && inner.strides.map(|stride| stride.wrapping_mul(inner.len as i64)) == next.strides {
            axes[outer - 1].len *= next.len;
            axes[outer] = UNUSED;
            axes[outer..].rotate_left(1);
        }
    }
    axes
}

pub(crate) fn mask(triangle: Option<Uplo>) -> Mask {
    triangle.map_or(Mask::All, |uplo| if uplo == Uplo::Upper { Mask::Upper } else { Mask::Lower })
}

/// A coefficient as kernels take it: a pointer, or if that is null a value.
#[inline]
pub(crate) fn split_coef<T: Scalar>(coef: Coef, regions: &[Region]) -> (*const T, T) {
    match coef {
        Coef::Host(value) => (std::ptr::null(), T::from_c64(value)),
        Coef::Device(at) => (at.pointer(regions), T::zero()),
    }
}

impl Map {
    pub fn new(function: Function, extents: [usize; 3], from: [Source; 2], to: Array) -> Self {
        Self { dtype: to.dtype, function, extents, from, factors: [Coef::ONE; 2], to, triangle: None }
    }

    /// `to = alpha a + beta b`
    pub fn linear(extents: [usize; 3], (alpha, a): (Coef, Source), (beta, b): (Coef, Source), to: Array) -> Self {
        Self { factors: [alpha, beta], ..Self::new(Function::Linear, extents, [a, b], to) }
    }

    /// `to = alpha a`. With a zero `alpha`, `a` is not read.
    pub fn scaled(extents: [usize; 3], alpha: Coef, a: Array, to: Array) -> Self {
        Self::linear(extents, (alpha, a.into()), (Coef::ZERO, Source::UNUSED), to)
    }

    #[inline]
    pub fn kernel<T: Scalar + Number, const LONG: bool>(&self, regions: &[Region]) -> map::Map<T, LONG> {
        let arrays = [Some(&self.to), self.from[0].array(), self.from[1].array()];
        let mut axes =
            walk(self.extents, arrays.map(|array| array.map_or([0; 3], |a| a.strides)), self.triangle.is_some());
        let mut triangle = self.triangle;
        if triangle.is_some() && axes[1].len > 1 && axes[0].strides[0].abs() > axes[1].strides[0].abs() {
            axes.swap(0, 1);
            triangle = triangle.map(Uplo::flipped);
        }
        let inputs = self.from.map(|source| match source {
            Source::Value(value) => split_coef::<T>(Coef::Host(value), regions),
            Source::Array(array) => split_coef(Coef::Device(array.first), regions),
        });
        let factors = self.factors.map(|factor| split_coef::<T>(factor, regions));
        map::Map {
            to: self.to.first.pointer(regions),
            from: inputs.map(|input| input.0),
            factors_at: factors.map(|factor| factor.0),
            axes,
            values: inputs.map(|input| input.1),
            factors: factors.map(|factor| factor.1),
            function: self.function,
            mask: mask(triangle),
            conjugate: [arrays[1], arrays[2]].map(|array| array.is_some_and(|array| array.conj)),
            real: arrays.map(|array| array.is_some_and(|array| array.dtype != self.dtype)),
        }
    }
}

/// Converts each element of `from` to the type of `to`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cast {
    pub extents: [usize; 3],
    pub from: Array,
    pub to: Array,
}

impl Cast {
    pub fn kernel(&self, regions: &[Region]) -> map::Cast {
        macro_rules! format_of {
            ($($variant:ident)+) => { |array: Array| match array.dtype { $(DType::$variant => Format::$variant),+ } };
        }
        map::Cast {
            to: self.to.first.pointer(regions),
            from: self.from.first.pointer(regions),
            axes: walk(self.extents, [self.to.strides, self.from.strides, [0; 3]], false),
            formats: [self.to, self.from].map(format_of!(I8 U8 I16 U16 I32 U32 I64 U64 F16 Bf16 F32 F64 C32 C64)),
            conjugate: self.from.conj,
        }
    }
}

/// Reduces `x`, and for a dot product `y`. [`Reduction::Min`] and [`Reduction::Max`] need an element.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reduce {
    pub dtype: DType,
    pub reduction: Reduction,
    pub x: Vector,
    pub y: Option<Vector>,
    pub accumulate: Accumulate,
    pub result: Ptr,
    /// The result has room after it for an echo, which a back end may write.
    pub echoes: bool,
}

/// The precision that a sum must have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Accumulate {
    /// At least that of its type.
    Plain,
    /// `f64`, which is also the result's type.
    IntoF64,
    /// `f64`, starting from this.
    InF64From(Coef),
}

impl Reduce {
    /// The kernel for one part. For more, the caller sets `parts` and `partials`.
    #[inline]
    pub fn kernel<T: Scalar, const N: usize, const DOT: bool>(&self, regions: &[Region]) -> reduce::Reduce<T, N, DOT> {
        let first = |x: &Vector| x.first(size_of::<T>()).pointer::<T>(regions).cast_const();
        let start = if let Accumulate::InF64From(start) = self.accumulate { start } else { Coef::ZERO };
        let (start_at, start) = split_coef::<T>(start, regions);
        reduce::Reduce {
            result: self.result.pointer(regions),
            // A null `x` would mean the second launch, and an empty imported vector may have no address.
            x: if self.x.len == 0 { self.result.pointer(regions) } else { first(&self.x) },
            y: self.y.as_ref().filter(|y| y.len > 0).map_or(std::ptr::null(), first),
            partials: std::ptr::null_mut(),
            start_at,
            start: start.to_c64().re,
            len: self.x.len as u64,
            strides: [self.x.inc as i64, self.y.map_or(0, |y| y.inc as i64)],
            parts: 1,
            reduction: self.reduction,
            echoes: self.echoes,
            wide: self.accumulate == Accumulate::IntoF64,
        }
    }
}

impl super::Op {
    /// Asks for an echo of the result if this is a short reduction, and says whether it is.
    #[inline]
    pub fn ask_for_echo(&mut self) -> bool {
        let Self::Vm(Op::Reduce(op)) = self else { return false };
        op.echoes = op.x.len as u64 <= reduce::ONE_LAUNCH;
        op.echoes
    }
}

impl Op {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Map(Map { extents, .. }) | Self::Cast(Cast { extents, .. }) if extents.contains(&0))
    }
}

macro_rules! into_op {
    ($($variant:ident),+) => {$(
        impl From<$variant> for super::Op {
            #[inline]
            fn from(op: $variant) -> Self {
                Self::Vm(Op::$variant(op))
            }
        }
    )+};
}

into_op!(Map, Cast, Reduce);
