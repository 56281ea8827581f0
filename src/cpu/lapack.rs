//! LU and Cholesky, recursively over faer's products and triangular solves.
//!
//! faer's own factorisations do not keep LAPACK's rules: its LU turns a zero pivot into NaN, and its Cholesky writes
//! outside its triangle.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve as solve;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, MatMut, Par, unzip, zip};

use super::{Field, HostMemory, with_threads};
use crate::op::Uplo;
use crate::op::lapack::Routine;

/// Applies 1-based row swaps in order.
fn swap_rows<T: Field>(a: MatMut<'_, T>, pivots: &[i32]) {
    for mut column in a.col_iter_mut() {
        for (row, &pivot) in pivots.iter().enumerate() {
            let other = pivot as usize - 1;
            (column[row], column[other]) = (column[other], column[row]);
        }
    }
}

/// Factors `a` in place, and returns the index of its first zero pivot.
fn getrf<T: Field>(mut a: MatMut<'_, T>, pivots: &mut [i32], threads: Par) -> Option<usize> {
    if pivots.is_empty() {
        return None;
    }
    if a.ncols() == 1 || a.nrows() == 1 {
        let mut column = a.col_mut(0);
        let size = |x: &T| x.to_c64().l1_norm();
        let largest =
            (1..column.nrows()).fold(0, |best, i| if size(&column[i]) > size(&column[best]) { i } else { best });
        let pivot = column[largest];
        pivots[0] = largest as i32 + 1;
        (column[0], column[largest]) = (pivot, column[0]);
        if pivot.is_zero() {
            return Some(0);
        }
        let inverse = T::recip_impl(&pivot);
        zip!(column.get_mut(1..)).for_each(|unzip!(x)| *x *= inverse);
        return None;
    }
    let half = pivots.len() / 2;
    let (first, second) = pivots.split_at_mut(half);
    let (mut left, mut right) = a.rb_mut().split_at_col_mut(half);
    let early = getrf(left.rb_mut(), first, threads);
    swap_rows(right.rb_mut(), first);
    let (a11, mut a12, a21, mut a22) = a.split_at_mut(half, half);
    solve::solve_unit_lower_triangular_in_place(a11.rb(), a12.rb_mut(), threads);
    matmul(a22.rb_mut(), Accum::Add, a21.rb(), a12.rb(), -T::one(), threads);
    let late = getrf(a22, second, threads);
    swap_rows(a21, second);
    second.iter_mut().for_each(|pivot| *pivot += half as i32);
    early.or(late.map(|index| index + half))
}

/// Factors the lower triangle of `a` in place, or returns the index of the first pivot that is not positive.
fn potrf<T: Field>(mut a: MatMut<'_, T>, threads: Par) -> Option<usize> {
    match a.nrows() {
        0 => return None,
        1 => {
            let pivot = a[(0, 0)].to_c64().re;
            if pivot > 0.0 {
                a[(0, 0)] = T::from_c64(pivot.sqrt().into());
            }
            return (pivot <= 0.0 || pivot.is_nan()).then_some(0);
        }
        _ => {}
    }
    let half = a.nrows() / 2;
    let (mut a11, _, mut a21, mut a22) = a.split_at_mut(half, half);
    if let Some(index) = potrf(a11.rb_mut(), threads) {
        return Some(index);
    }
    solve::solve_lower_triangular_in_place_with_conj(a11.rb(), Conj::Yes, a21.rb_mut().transpose_mut(), threads);
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    let (left, right) = (a21.rb(), a21.rb().transpose());
    triangular::matmul_with_conj(
        a22.rb_mut(),
        lower,
        Accum::Add,
        left,
        full,
        Conj::No,
        right,
        full,
        Conj::Yes,
        -T::one(),
        threads,
    );
    potrf(a22, threads).map(|index| index + half)
}

pub(super) fn run<T: Field>(routine: &Routine, memory: HostMemory<'_>) {
    let report = |info, failed: Option<usize>| memory.write(info, failed.map_or(0, |index| index as i32 + 1));
    let work = |a: &crate::op::Matrix| (a.rows * a.cols).saturating_mul(a.rows);
    match routine {
        Routine::Getrf { a, pivots, info } => {
            let (matrix, pivots) = (memory.matrix_mut::<T>(a), memory.slice_mut(*pivots, a.rows.min(a.cols)));
            report(*info, with_threads(work(a), |threads| getrf(matrix, pivots, threads)));
        }
        Routine::Getrs { lu, pivots, b } => {
            let (lu, mut x) = (memory.matrix::<T>(lu), memory.matrix_mut::<T>(b));
            swap_rows(x.rb_mut(), memory.slice(*pivots, b.rows));
            with_threads(work(b), |threads| {
                solve::solve_unit_lower_triangular_in_place(lu, x.rb_mut(), threads);
                solve::solve_upper_triangular_in_place(lu, x, threads);
            });
        }
        Routine::Potrf { uplo, a, info } => {
            // The upper triangle, transposed, is the lower triangle of the conjugate, whose factor is `Uᵀ`.
            let lower = memory.matrix_mut::<T>(&if *uplo == Uplo::Lower { *a } else { a.t() });
            report(*info, with_threads(work(a), |threads| potrf(lower, threads)));
        }
        Routine::Potrs { uplo, factor, b } => {
            let (lower, conj) = if *uplo == Uplo::Lower { (*factor, Conj::No) } else { (factor.t(), Conj::Yes) };
            let (lower, mut x) = (memory.matrix::<T>(&lower), memory.matrix_mut::<T>(b));
            with_threads(work(b), |threads| {
                solve::solve_lower_triangular_in_place_with_conj(lower, conj, x.rb_mut(), threads);
                solve::solve_upper_triangular_in_place_with_conj(
                    lower.transpose(),
                    conj.compose(Conj::Yes),
                    x,
                    threads,
                );
            });
        }
    }
}
