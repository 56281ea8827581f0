//! Products and updates of a matrix and vectors, a stored column at a time, for every storage and structure.

use std::borrow::Cow;
use std::ops::Range;

use faer::linalg::matmul::dot::inner_prod;
use faer::{ColRef, Conj, RowRef};

use super::conjugation;
use super::level1::add_scaled;
use crate::cpu::threads::in_parts;
use crate::cpu::{Field, HostMemory};
use crate::op::blas::{Shaped, Storage, Structure};
use crate::op::{Diag, Matrix, Ptr, Uplo, Vector};

/// The rows of column `j` that a column-major matrix stores, and the place of the first.
#[inline]
fn column(a: &Shaped, j: usize, size: usize) -> (Range<usize>, Ptr) {
    let Matrix { at, rows, ld, .. } = a.matrix;
    let (lower, upper) = match (a.storage, a.structure.uplo()) {
        (Storage::Band { lower, upper }, _) => (lower, upper),
        (_, Some(Uplo::Lower)) => (rows, 0),
        (_, Some(Uplo::Upper)) => (0, j),
        (_, None) => (rows, j),
    };
    let held = j.saturating_sub(upper).min(rows)..rows.min(j + lower + 1);
    let start = match a.storage {
        _ if held.is_empty() => 0,
        Storage::Full => j * ld + held.start,
        Storage::Band { .. } => j * ld + upper + held.start - j,
        Storage::Packed if a.structure.uplo() == Some(Uplo::Upper) => j * (j + 1) / 2,
        Storage::Packed => j * (2 * rows - j + 1) / 2,
    };
    (held, at.add(start * size))
}

/// Column `j` of a triangle: its diagonal element, and the rest with their rows.
#[inline]
fn split_diagonal<'a, T: Field>(memory: HostMemory<'a>, a: &Shaped, j: usize) -> (T, &'a [T], Range<usize>) {
    let (rows, at) = column(a, j, size_of::<T>());
    let values = memory.slice::<T>(at, rows.len());
    match a.structure.uplo() {
        Some(Uplo::Lower) => (values[0], &values[1..], j + 1..rows.end),
        _ => (values[values.len() - 1], &values[..values.len() - 1], rows.start..j),
    }
}

#[inline]
fn dot<T: Field>(a: &[T], conj: bool, x: &[T]) -> T {
    /// Below this, choosing a vector kernel costs more than it saves.
    const SHORT: usize = 16;
    if a.len() < SHORT {
        return a.iter().zip(x).fold(T::zero(), |sum, (a, &x)| sum + a.conjugate_if(conj) * x);
    }
    inner_prod(RowRef::from_slice(a), conjugation(conj), ColRef::from_slice(x), Conj::No)
}

/// The elements of `x` side by side, conjugated on request. They are copied only if they have to be.
fn gather<'a, T: Field>(memory: HostMemory<'a>, x: &Vector, conj: bool) -> Cow<'a, [T]> {
    match x.inc == 1 && !conj {
        true => memory.slice(x.at, x.len).into(),
        false => memory.vector::<T>(x).iter().map(|x| x.conjugate_if(conj)).collect(),
    }
}

/// Lets `update` work on `x` as a slice, conjugated on request on the way in and on the way out.
fn update_gathered<T: Field>(memory: HostMemory<'_>, x: &Vector, conj: bool, update: impl FnOnce(&mut [T])) {
    if x.inc == 1 && !conj {
        return update(memory.slice_mut(x.at, x.len));
    }
    let mut values = gather::<T>(memory, x, conj).into_owned();
    update(&mut values);
    memory.vector_mut(x).iter_mut().zip(values).for_each(|(x, value)| *x = value.conjugate_if(conj));
}

// A conjugated matrix is handled by conjugating everything else instead.

pub(super) fn mv<T: Field>(memory: HostMemory<'_>, alpha: T, a: Shaped, x: &Vector, beta: T, y: &Vector) {
    let (a, transposed) = a.stored();
    let (conj, hermitian) = (a.matrix.conj, a.structure.is_hermitian());
    let (alpha, beta, x) = (alpha.conjugate_if(conj), beta.conjugate_if(conj), gather::<T>(memory, x, conj));
    update_gathered::<T>(memory, y, conj, |y| {
        if !beta.is_one() {
            y.iter_mut().for_each(|y| *y = if beta.is_zero() { beta } else { beta * *y });
        }
        for j in 0..if alpha.is_zero() { 0 } else { a.matrix.cols } {
            if a.structure == Structure::General {
                let (rows, at) = column(&a, j, size_of::<T>());
                let values = memory.slice::<T>(at, rows.len());
                match transposed {
                    true => y[j] += alpha * dot(values, false, &x[rows]),
                    false => add_scaled(alpha * x[j], values, &mut y[rows]),
                }
            } else {
                let (diagonal, rest, rows) = split_diagonal::<T>(memory, &a, j);
                let diagonal = if hermitian { T::of_real(diagonal.real()) } else { diagonal };
                add_scaled(alpha * x[j], rest, &mut y[rows.clone()]);
                y[j] += alpha * (diagonal * x[j] + dot(rest, hermitian, &x[rows]));
            }
        }
    });
}

pub(super) fn triangular<T: Field>(memory: HostMemory<'_>, solve: bool, a: Shaped, x: &Vector) {
    let (a, transposed) = a.stored();
    let is_unit = matches!(a.structure, Structure::Triangular(_, Diag::Unit));
    // Each step must see only elements that are still inputs, or in a solve only those that are finished.
    let ascending = (a.structure.uplo() == Some(Uplo::Upper)) ^ transposed ^ solve;
    update_gathered::<T>(memory, x, a.matrix.conj, |x| {
        for step in 0..x.len() {
            let j = if ascending { step } else { x.len() - 1 - step };
            let (diagonal, rest, rows) = split_diagonal::<T>(memory, &a, j);
            let on_diagonal = |x: T| match (is_unit, solve) {
                (true, _) => x,
                (false, true) => x.over(diagonal),
                (false, false) => x * diagonal,
            };
            match (transposed, solve) {
                (true, true) => x[j] = on_diagonal(x[j] - dot(rest, false, &x[rows])),
                (true, false) => x[j] = on_diagonal(x[j]) + dot(rest, false, &x[rows]),
                (false, _) => {
                    let old = x[j];
                    x[j] = on_diagonal(old);
                    add_scaled(if solve { -x[j] } else { old }, rest, &mut x[rows]);
                }
            }
        }
    });
}

/// Adds to each stored column `j` the multiples of `vectors` that `factors(j)` gives.
fn update_columns<T: Field, const TERMS: usize>(
    memory: HostMemory<'_>,
    a: &Shaped,
    vectors: [&[T]; TERMS],
    factors: impl Fn(usize) -> [T; TERMS] + Sync,
) {
    in_parts(a.matrix.cols, 4 * a.matrix.rows, |columns| {
        for j in columns {
            let (rows, at) = column(a, j, size_of::<T>());
            let values = memory.slice_mut::<T>(at, rows.len());
            factors(j).into_iter().zip(vectors).for_each(|(factor, x)| add_scaled(factor, &x[rows.clone()], values));
            if a.structure.is_hermitian() {
                values[j - rows.start] = T::of_real(values[j - rows.start].real());
            }
        }
    });
}

pub(super) fn rank1<T: Field>(memory: HostMemory<'_>, alpha: T, vectors: [Vector; 2], conj: [bool; 2], a: Matrix) {
    let (a, transposed) = Shaped::full(a, Structure::General).stored();
    let [x, y] =
        (if transposed { [1, 0] } else { [0, 1] }).map(|which| gather::<T>(memory, &vectors[which], conj[which]));
    if !alpha.is_zero() {
        update_columns(memory, &a, [&x], |j| [alpha * y[j]]);
    }
}

pub(super) fn symmetric_rank<T: Field>(memory: HostMemory<'_>, alpha: T, x: &Vector, y: Option<&Vector>, a: Shaped) {
    let a = a.stored().0;
    let (conj, mirror) = (a.matrix.conj, |value: T| value.conjugate_if(a.structure.is_hermitian()));
    let (alpha, x) = (alpha.conjugate_if(conj), gather::<T>(memory, x, conj));
    match y.map(|y| gather::<T>(memory, y, conj)) {
        _ if alpha.is_zero() => {}
        Some(y) => update_columns(memory, &a, [&x, &y], |j| [alpha * mirror(y[j]), mirror(alpha * x[j])]),
        None => update_columns(memory, &a, [&x], |j| [alpha * mirror(x[j])]),
    }
}
