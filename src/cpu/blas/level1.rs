//! Updates of one or two vectors.

use std::ops::Range;

use faer::reborrow::IntoConst;
use faer::{ColMut, ColRef, unzip, zip};

use crate::cpu::simd::{add_scaled, with_simd};
use crate::cpu::team::in_shares;
use crate::cpu::{Field, streamed};

/// Calls `update` with each part of `x` and the part's range, on several threads if `x` is long.
fn in_pieces<T: Field>(x: ColMut<'_, T>, update: impl Fn(ColMut<'_, T>, Range<usize>) + Sync) {
    let x = x.into_const();
    // SAFETY: the elements were borrowed mutably, and the parts are disjoint.
    in_shares::<T>(x.nrows(), |range| update(unsafe { x.get(range.clone()).const_cast() }, range));
}

/// The elements as a slice, if they are one.
fn contiguous<T>(x: ColMut<'_, T>) -> Result<&mut [T], ColMut<'_, T>> {
    match x.row_stride() {
        1 => Ok(x.try_as_col_major_mut().map_or_default(|x| x.as_slice_mut())),
        _ => Err(x),
    }
}

pub(super) fn axpy<T: Field>(alpha: T, x: ColRef<'_, T>, y: ColMut<'_, T>) {
    if alpha.is_zero() {
        return;
    }
    in_pieces(y, |y, range| match (x.get(range.clone()).try_as_col_major(), contiguous(y)) {
        (Some(x), Ok(y)) => with_simd!(simd => add_scaled(simd, [alpha], [x.as_slice()], y)),
        (_, y) => {
            zip!(y.map_or_else(|y| y, ColMut::from_slice_mut), x.get(range)).for_each(|unzip!(y, x)| *y += alpha * *x)
        }
    });
}

pub(super) fn scal<T: Field>(alpha: T, real: bool, x: ColMut<'_, T>) {
    let scale = move |x: &mut T| *x = if real { x.scaled(alpha.real()) } else { *x * alpha };
    in_pieces(x, |x, _| match contiguous(x) {
        Ok(x) => streamed(
            #[inline(always)]
            move || x.iter_mut().for_each(scale),
        ),
        Err(x) => x.iter_mut().for_each(scale),
    });
}

/// Replaces each pair of elements by what `update` makes of it.
#[inline]
pub(super) fn pairs<T: Field>(x: ColMut<'_, T>, y: ColMut<'_, T>, update: impl Fn(T, T) -> (T, T) + Sync + Copy) {
    let (y, step) = (y.into_const(), move |(x, y): (&mut T, &mut T)| (*x, *y) = update(*x, *y));
    // SAFETY: `y` was borrowed mutably, and the parts are disjoint.
    in_pieces(x, |x, range| match (contiguous(x), contiguous(unsafe { y.get(range).const_cast() })) {
        (Ok(x), Ok(y)) => streamed(
            #[inline(always)]
            move || x.iter_mut().zip(y).for_each(step),
        ),
        (x, y) => {
            let [x, y] = [x, y].map(|part| part.map_or_else(|part| part, ColMut::from_slice_mut));
            x.iter_mut().zip(y.iter_mut()).for_each(step);
        }
    });
}

pub(super) fn rot<T: Field>(x: ColMut<'_, T>, y: ColMut<'_, T>, c: T::Part, s: T) {
    pairs(x, y, move |x, y| (x.scaled(c) + s * y, y.scaled(c) - s.conjugate_if(true) * x));
}

pub(super) fn rotm<T: Field>(x: ColMut<'_, T>, y: ColMut<'_, T>, [flag, h11, h21, h12, h22]: [T; 5]) {
    let one = T::one();
    let [h11, h21, h12, h22] = match flag.to_c64().re {
        -2.0 => return,
        0.0 => [one, h21, h12, one],
        ..0.0 => [h11, h21, h12, h22],
        _ => [h11, -one, one, h22],
    };
    pairs(x, y, move |x, y| (h11 * x + h12 * y, h21 * x + h22 * y));
}
