//! LU and Cholesky.

use faer::linalg::matmul::{matmul, matmul_with_conj};
use faer::linalg::triangular_solve as solve;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, MatMut, MatRef, Par};

use super::sweep::{Steps, WIDEST, in_blocks, panel_width, sweep};
use super::workspace::Workspace;
use super::{add_multiple, column, divide, largest};
use crate::cpu::{Field, vectorized};

/// Up to this many columns, plain loops beat calls to faer.
const NARROW: usize = 8;

/// Applies 1-based row swaps, the first of which is for row `first`.
fn swap_rows<T>(mut a: MatMut<'_, T>, first: usize, pivots: &[i32]) {
    for j in 0..a.ncols() {
        let column = column(a.rb_mut(), j);
        pivots.iter().enumerate().for_each(|(row, &pivot)| column.swap(first + row, pivot as usize - 1));
    }
}

/// Carries the factorisation of `panel` over to `block`.
fn eliminate<T: Field>(panel: MatRef<'_, T>, pivots: &[i32], mut block: MatMut<'_, T>) {
    swap_rows(block.rb_mut(), 0, pivots);
    let ((l11, l21), (mut u12, a22)) = (panel.split_at_row(pivots.len()), block.split_at_row_mut(pivots.len()));
    solve::solve_unit_lower_triangular_in_place(l11, u12.rb_mut(), Par::Seq);
    matmul(a22, Accum::Add, l21, u12.rb(), -T::ONE, Par::Seq);
}

#[inline(always)]
fn narrow_lu<T: Field>(mut a: MatMut<'_, T>, pivots: &mut [i32]) -> Option<usize> {
    let mut zero = None;
    for k in 0..pivots.len() {
        let (offset, size) = largest(column(a.rb_mut(), k)[k..].iter().copied());
        pivots[k] = (k + offset) as i32 + 1;
        swap_rows(a.rb_mut(), k, &pivots[k..=k]);
        let (done, mut rest) = a.rb_mut().split_at_col_mut(k + 1);
        let (pivot, below) = column(done, k).split_at_mut(k + 1);
        if size == 0.0 {
            zero.get_or_insert(k);
        } else {
            divide(below, pivot[k]);
        }
        for j in 0..rest.ncols() {
            let (top, bottom) = column(rest.rb_mut(), j).split_at_mut(k + 1);
            add_multiple(bottom, -top[k], below);
        }
    }
    zero
}

/// Factors a panel that is not wide, and returns the index of its first zero pivot.
fn panel_lu<T: Field>(a: MatMut<'_, T>, pivots: &mut [i32]) -> Option<usize> {
    if pivots.len() <= NARROW {
        return vectorized(
            #[inline(always)]
            || narrow_lu(a, pivots),
        );
    }
    let half = pivots.len() / 2;
    let ((first, second), (mut left, mut right)) = (pivots.split_at_mut(half), a.split_at_col_mut(half));
    let early = panel_lu(left.rb_mut(), first);
    eliminate(left.rb(), first, right.rb_mut());
    let late = panel_lu(right.get_mut(half.., ..), second);
    second.iter_mut().for_each(|pivot| *pivot += half as i32);
    swap_rows(left, half, second);
    early.or(late.map(|index| index + half))
}

struct Lu;

impl<T: Field> Steps<T> for Lu {
    type Factors = ([i32; WIDEST], Option<usize>);

    fn factor(&self, panel: MatMut<'_, T>) -> Self::Factors {
        let (mut pivots, width) = ([0; WIDEST], panel.ncols());
        let zero = panel_lu(panel, &mut pivots[..width]);
        (pivots, zero)
    }

    fn update(&self, (pivots, _): &Self::Factors, panel: MatRef<'_, T>, _: usize, block: MatMut<'_, T>) {
        eliminate(panel, &pivots[..panel.ncols()], block);
    }
}

/// Factors `a` in place, and returns the index of its first zero pivot.
pub(super) fn getrf<T: Field>(mut a: MatMut<'_, T>, pivots: &mut [i32], threads: Par) -> Option<usize> {
    let (width, mut zero) = (panel_width(a.ncols(), threads), None);
    sweep(&Lu, a.rb_mut(), threads, |start, (own, own_zero)| {
        pivots[start..].iter_mut().zip(&own[..width]).for_each(|(pivot, own)| *pivot = own + start as i32);
        zero = zero.or(own_zero.map(|index| index + start));
        true
    });
    // Each column takes all of the later panels' swaps at once, while it is in cache.
    in_blocks((0, a.subcols_mut(0, pivots.len())), width / 2, threads, &|start, mut block| {
        for j in 0..block.ncols() {
            let later = (start + j + 1).next_multiple_of(width).min(pivots.len());
            swap_rows(block.rb_mut().subcols_mut(j, 1), later, &pivots[later..]);
        }
    });
    zero
}

/// `block -= left leftᴴ` on and below the diagonal, where `block` may have fewer columns than rows.
///
/// faer's triangular product can write above the diagonal, so the squares on it go through a workspace.
fn subtract_square<T: Field>(left: MatRef<'_, T>, block: MatMut<'_, T>) {
    const SQUARE: usize = 48;
    let width = block.ncols();
    let ((top, bottom), (mut square, below)) = (left.split_at_row(width), block.split_at_row_mut(width));
    let product = |to: MatMut<'_, T>, accumulate, rows: MatRef<'_, T>| {
        matmul_with_conj(to, accumulate, rows, Conj::No, top.transpose(), Conj::Yes, -T::ONE, Par::Seq);
    };
    product(below, Accum::Add, bottom);
    if width > SQUARE {
        let half = (width / 2).next_multiple_of(8);
        let (first, second) = square.split_at_col_mut(half);
        subtract_square(top, first);
        return subtract_square(top.get(half.., ..), second.get_mut(half.., ..));
    }
    let mut work = Workspace::new();
    let mut whole = work.matrix(width, width);
    product(whole.rb_mut(), Accum::Replace, top);
    (0..width).for_each(|j| (j..width).for_each(|i| square[(i, j)] += whole[(i, j)]));
}

#[inline(always)]
fn narrow_cholesky<T: Field>(mut a: MatMut<'_, T>) -> Option<usize> {
    for k in 0..a.ncols() {
        let pivot = a[(k, k)].to_c64().re;
        if pivot <= 0.0 || pivot.is_nan() {
            return Some(k);
        }
        let (root, inverse) = (T::from_c64(pivot.sqrt().into()), T::from_c64(pivot.sqrt().recip().into()).real());
        a[(k, k)] = root;
        if a.row_stride() == 1 {
            let (done, mut rest) = a.rb_mut().split_at_col_mut(k + 1);
            let below = &mut column(done, k)[k + 1..];
            below.iter_mut().for_each(|x| *x = x.scaled(inverse));
            for j in 0..rest.ncols() {
                add_multiple(&mut column(rest.rb_mut(), j)[k + 1 + j..], -below[j].conjugate_if(true), &below[j..]);
            }
        } else {
            for i in k + 1..a.nrows() {
                let own = a[(i, k)].scaled(inverse);
                a[(i, k)] = own;
                (k + 1..a.ncols().min(i + 1)).for_each(|j| a[(i, j)] = a[(i, j)] - own * a[(j, k)].conjugate_if(true));
            }
        }
    }
    None
}

struct Cholesky;

impl<T: Field> Steps<T> for Cholesky {
    type Factors = Option<usize>;

    fn factor(&self, panel: MatMut<'_, T>) -> Option<usize> {
        if panel.ncols() <= NARROW {
            return vectorized(
                #[inline(always)]
                || narrow_cholesky(panel),
            );
        }
        let half = panel.ncols() / 2;
        let (mut left, mut right) = panel.split_at_col_mut(half);
        self.factor(left.rb_mut()).or_else(|| {
            self.update(&None, left.rb(), half, right.rb_mut());
            self.factor(right.get_mut(half.., ..)).map(|index| index + half)
        })
    }

    fn update(&self, _: &Option<usize>, panel: MatRef<'_, T>, offset: usize, block: MatMut<'_, T>) {
        subtract_square(panel.get(offset.., ..), block.get_mut(offset.., ..));
    }
}

/// Factors the lower triangle of `a` in place, or returns the index of the first pivot that is not positive.
pub(super) fn potrf<T: Field>(a: MatMut<'_, T>, threads: Par) -> Option<usize> {
    let mut failed = None;
    sweep(&Cholesky, a, threads, |start, own| {
        failed = own.map(|index| index + start);
        failed.is_none()
    });
    failed
}
