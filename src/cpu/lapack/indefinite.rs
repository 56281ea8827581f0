//! The Bunch-Kaufman factorisation of a symmetric or Hermitian matrix.

use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};

use super::workspace::Workspace;
use super::{add_multiple, column, largest};
use crate::cpu::{Field, vectorized};
use crate::op::Uplo;

/// Factors one triangle of `a` in place, and returns the index of the first zero pivot.
pub(super) fn sytrf<T: Field>(hermitian: bool, uplo: Uplo, a: MatMut<'_, T>, pivots: &mut [i32]) -> Option<usize> {
    let factor = |a: MatMut<'_, T>, pivots: &mut [i32]| {
        vectorized(
            #[inline(always)]
            || lower(hermitian, a, pivots),
        )
    };
    if uplo == Uplo::Lower {
        return factor(a, pivots);
    }
    // The upper form is the lower one with the rows and the columns in reverse order.
    let (n, mut reversed, mut work) = (pivots.len(), a.reverse_rows_and_cols_mut(), Workspace::new());
    let mut copy = work.matrix(n, n);
    copy.copy_from(reversed.rb());
    let zero = factor(copy.rb_mut(), pivots);
    reversed.copy_from(copy.rb());
    pivots.reverse();
    pivots.iter_mut().for_each(|pivot| *pivot = pivot.signum() * (n as i32 + 1) - *pivot);
    zero.map(|index| n - 1 - index)
}

#[inline(always)]
fn lower<T: Field>(hermitian: bool, mut a: MatMut<'_, T>, pivots: &mut [i32]) -> Option<usize> {
    // The threshold that makes the growth of one step of two equal to that of two steps of one.
    let threshold = (1.0 + 17f64.sqrt()) / 8.0;
    let mirror = |x: T| x.conjugate_if(hermitian);
    let tidy = |x: &mut T| *x = if hermitian { T::of_real(x.real()) } else { *x };
    let (n, mut k, mut zero) = (pivots.len(), 0, None);
    (0..n).for_each(|i| tidy(&mut a[(i, i)]));
    while k < n {
        let (diagonal, (offset, below)) =
            (largest([a[(k, k)]]).1, largest(column(a.rb_mut(), k)[k + 1..].iter().copied()));
        let (mut other, mut size) = (k, 1);
        if diagonal < threshold * below {
            let r = k + 1 + offset;
            let across = largest((k..r).map(|j| a[(r, j)]).chain((r + 1..n).map(|i| a[(i, r)]))).1;
            if diagonal < threshold * below * (below / across) {
                (other, size) = (r, if largest([a[(r, r)]]).1 >= threshold * across { 1 } else { 2 });
            }
        }
        let last = k + size - 1;
        if other != last {
            let mut swap = |p: (usize, usize), q: (usize, usize), flip: bool| {
                (a[p], a[q]) = (a[q].conjugate_if(flip), a[p].conjugate_if(flip));
            };
            (other + 1..n).for_each(|i| swap((i, last), (i, other), false));
            (last + 1..other).for_each(|j| swap((j, last), (other, j), hermitian));
            swap((other, last), (other, last), hermitian);
            swap((last, last), (other, other), false);
            (k..last).for_each(|j| swap((last, j), (other, j), false));
        }
        pivots[k..=last].fill(if size == 1 { other as i32 + 1 } else { -(other as i32) - 1 });
        let (done, mut rest) = a.rb_mut().split_at_col_mut(last + 1);
        if size == 2 {
            let (x, y) = done.split_at_col_mut(last);
            let (x, y) = (column(x, k), column(y, 0));
            // The block's inverse, divided through by its largest element.
            let (off, mirrored) = (x[last], mirror(x[last]));
            let (d0, d1) = (x[k].over(off), y[last].over(mirrored));
            let determinant = d0 * d1 - T::ONE;
            for j in last + 1..n {
                let (p, q, own) = (x[j].over(off), y[j].over(mirrored), &mut column(rest.rb_mut(), j - last - 1)[j..]);
                let (l0, l1) = ((d1 * p - q).over(determinant), (d0 * q - p).over(determinant));
                add_multiple(own, -mirror(l0), &x[j..]);
                add_multiple(own, -mirror(l1), &y[j..]);
                tidy(&mut own[0]);
                (x[j], y[j]) = (l0, l1);
            }
        } else if diagonal == 0.0 && below == 0.0 {
            zero.get_or_insert(k);
        } else {
            let x = column(done, k);
            for j in k + 1..n {
                let (l, own) = (x[j].over(x[k]), &mut column(rest.rb_mut(), j - k - 1)[j..]);
                add_multiple(own, -mirror(l), &x[j..]);
                tidy(&mut own[0]);
                x[j] = l;
            }
        }
        k += size;
    }
    zero
}
