//! The four types of BLAS in the processor's vector registers.

use bytemuck::{Pod, cast};
use num_complex::Complex;
use pulp::{Simd, WithSimd};

use super::Field;
use crate::kernels::lanes::each_lane;

pub(super) trait Lanes: Pod {
    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    /// `a b + c`
    fn mul_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, c: Self::Vector<S>) -> Self::Vector<S>;
    /// `conj(a) b + c`
    fn conj_mul_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, c: Self::Vector<S>) -> Self::Vector<S>;
    /// `sums` plus the size of each real and each imaginary part of `a`.
    fn add_sizes<S: Simd>(simd: S, sums: Self::Vector<S>, a: Self::Vector<S>) -> Self::Vector<S>;
    fn total<S: Simd>(simd: S, vector: Self::Vector<S>) -> Self;

    /// The whole vectors that `values` starts with, and the rest.
    fn vectors<S: Simd>(values: &[Self]) -> (&[Self::Vector<S>], &[Self]);
    fn vectors_mut<S: Simd>(values: &mut [Self]) -> (&mut [Self::Vector<S>], &mut [Self]);
}

macro_rules! lanes {
    ($($ty:ty: $vector:ident $splat:ident $mul_add:ident $conj_mul_add:ident $total:ident $split:ident $split_mut:ident $add:ident $abs:ident;)+) => {$(
        impl Lanes for $ty {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }

            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$mul_add(a, b, c)
            }

            #[inline(always)]
            fn conj_mul_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$conj_mul_add(a, b, c)
            }

            #[inline(always)]
            fn add_sizes<S: Simd>(simd: S, sums: S::$vector, a: S::$vector) -> S::$vector {
                cast(simd.$add(cast(sums), simd.$abs(cast(a))))
            }

            #[inline(always)]
            fn total<S: Simd>(simd: S, vector: S::$vector) -> Self {
                simd.$total(vector)
            }

            #[inline(always)]
            fn vectors<S: Simd>(values: &[Self]) -> (&[S::$vector], &[Self]) {
                S::$split(values)
            }

            #[inline(always)]
            fn vectors_mut<S: Simd>(values: &mut [Self]) -> (&mut [S::$vector], &mut [Self]) {
                S::$split_mut(values)
            }
        }
    )+};
}

lanes! {
    f32: f32s splat_f32s mul_add_e_f32s mul_add_e_f32s reduce_sum_f32s as_simd_f32s as_mut_simd_f32s add_f32s abs_f32s;
    f64: f64s splat_f64s mul_add_e_f64s mul_add_e_f64s reduce_sum_f64s as_simd_f64s as_mut_simd_f64s add_f64s abs_f64s;
    Complex<f32>: c32s splat_c32s mul_add_e_c32s conj_mul_add_e_c32s reduce_sum_c32s as_simd_c32s as_mut_simd_c32s
        add_f32s abs_f32s;
    Complex<f64>: c64s splat_c64s mul_add_e_c64s conj_mul_add_e_c64s reduce_sum_c64s as_simd_c64s as_mut_simd_c64s
        add_f64s abs_f64s;
}

/// This processor's widest instructions short of AVX-512, which slows short columns and searches.
#[inline(always)]
pub(super) fn usual() -> pulp::Arch {
    match pulp::Arch::new() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        pulp::Arch::V4(wide) => pulp::Arch::V3(*wide),
        arch => arch,
    }
}

/// Evaluates `$body`, all of which must be inlined, with `$simd` as the [`usual`] instructions.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {
        match $crate::cpu::simd::usual() {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            pulp::Arch::V3($simd) => $crate::cpu::simd::with_simd!(@in $simd, $body),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => $crate::cpu::simd::with_simd!(@in $simd, $body),
            _ => {
                let $simd = pulp::Scalar;
                $body
            }
        }
    };
    (@in $simd:ident, $body:expr) => {
        $simd.vectorize($crate::cpu::simd::once(
            #[inline(always)]
            || $body,
        ))
    };
}

pub(super) use with_simd;

/// Makes a closure `FnOnce` and no more. Any other is called through a shim, which may be left without the instructions.
#[inline(always)]
pub(super) fn once<R, F: FnOnce() -> R>(body: F) -> F {
    body
}

/// The sum of the sizes of the real and imaginary parts.
#[inline]
pub(super) fn sum_of_sizes<T: Field>(x: &[T]) -> T::Part {
    struct Sizes<'a, T>(&'a [T]);

    impl<T: Field> WithSimd for Sizes<'_, T> {
        type Output = T::Part;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> T::Part {
            add_up_sizes(simd, self.0)
        }
    }
    pulp::Arch::new().dispatch(Sizes(x))
}

#[inline(always)]
fn add_up_sizes<T: Field, S: Simd>(simd: S, x: &[T]) -> T::Part {
    /// Enough to hide the latency of an addition.
    const SUMS: usize = 8;
    let ((vectors, rest), zero) = (T::vectors::<S>(x), <T as Lanes>::splat(simd, T::zero()));
    let mut total = zero;
    // Summing in stages keeps the rounding error small.
    for stage in vectors.chunks(256 * SUMS) {
        let ((blocks, odd), mut sums) = (stage.as_chunks::<SUMS>(), [zero; SUMS]);
        for block in blocks {
            for (sum, &vector) in sums.iter_mut().zip(block) {
                *sum = T::add_sizes(simd, *sum, vector);
            }
        }
        for sum in sums {
            total = T::add_sizes(simd, total, sum);
        }
        for &vector in odd {
            total = T::add_sizes(simd, total, vector);
        }
    }
    rest.iter().fold(T::total(simd, total).size(), |total, x| total + x.size())
}

/// Adds each of `columns`, times its factor, to `y`.
#[inline(always)]
pub(super) fn add_scaled<T: Field, S: Simd, const C: usize>(simd: S, factors: [T; C], columns: [&[T]; C], y: &mut [T]) {
    sweep::<T, S, C, true, false>(simd, columns, factors, y, &[], false);
}

/// One pass over `columns`. With `ADD` it adds each, times its factor, to `y`. With `DOT` it returns their products
/// with `x`, for which `conj` conjugates them.
#[inline(always)]
pub(super) fn sweep<T: Field, S: Simd, const C: usize, const ADD: bool, const DOT: bool>(
    simd: S,
    columns: [&[T]; C],
    factors: [T; C],
    y: &mut [T],
    x: &[T],
    conj: bool,
) -> [T; C] {
    let (len, zero) = (columns[0].len(), <T as Lanes>::splat(simd, T::zero()));
    let (y, y_rest) = T::vectors_mut::<S>(&mut y[..if ADD { len } else { 0 }]);
    let (x, x_rest) = T::vectors::<S>(&x[..if DOT { len } else { 0 }]);
    let columns: [_; C] = each_lane(
        #[inline(always)]
        |c| T::vectors::<S>(&columns[c][..len]),
    );
    let (wide_factors, mut sums): ([_; C], _) = (
        each_lane(
            #[inline(always)]
            |c| <T as Lanes>::splat(simd, factors[c]),
        ),
        [zero; C],
    );
    for i in 0..columns[0].0.len() {
        let mut new = if ADD { y[i] } else { zero };
        for c in 0..C {
            let a = columns[c].0[i];
            if ADD {
                new = <T as Lanes>::mul_add(simd, wide_factors[c], a, new);
            }
            // The columns share the work of taking the first factor apart, so conjugating that and the total is cheaper.
            if DOT && conj {
                sums[c] = T::conj_mul_add(simd, x[i], a, sums[c]);
            } else if DOT {
                sums[c] = <T as Lanes>::mul_add(simd, x[i], a, sums[c]);
            }
        }
        if ADD {
            y[i] = new;
        }
    }
    let mut dots: [T; C] = each_lane(
        #[inline(always)]
        |c| if DOT { T::total(simd, sums[c]).conjugate_if(conj) } else { T::zero() },
    );
    for i in 0..columns[0].1.len() {
        for c in 0..C {
            let a = columns[c].1[i];
            if ADD {
                y_rest[i] += factors[c] * a;
            }
            if DOT {
                dots[c] += a.conjugate_if(conj) * x_rest[i];
            }
        }
    }
    dots
}
