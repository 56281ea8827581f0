//! QR, and the reductions to tridiagonal and bidiagonal form, with LAPACK's reflectors `I - tau v vᴴ`.

use faer::linalg::matmul::{matmul, matmul_with_conj};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, ColRef, Conj, MatMut, MatRef, Par};

use super::sweep::{Steps, WIDEST, in_blocks, sweep};
use super::workspace::Workspace;
use super::{add_multiple, column, divide};
use crate::cpu::{Field, vectorized};
use crate::op::Side;
use crate::scalar::Scalar;

/// Replaces `x` by the real `beta` and the tail of `v`, such that `(I - tau v vᴴ)ᴴ x = beta e₁`. Returns `tau`.
fn reflector<T: Field>(x: &mut [T]) -> T {
    let (alpha, tail) = (x[0].to_c64(), T::of_real(ColRef::from_slice(&x[1..]).norm_l2()).to_c64().re);
    if tail == 0.0 && alpha.im == 0.0 {
        return T::ZERO;
    }
    let beta = -alpha.norm().hypot(tail).copysign(alpha.re);
    // Near the subnormal range `beta` has too few bits for an orthogonal reflector, so it is found at a larger scale.
    let (tiny, boost) =
        if size_of::<<T as Scalar>::Real>() == 4 { (1e-30, 2f64.powi(60)) } else { (1e-290, 2f64.powi(200)) };
    if beta.abs() < tiny {
        x.iter_mut().for_each(|x| *x = T::from_c64(x.to_c64() * boost));
        let tau = reflector(x);
        x[0] = T::from_c64(x[0].to_c64() / boost);
        return tau;
    }
    divide(&mut x[1..], T::from_c64(alpha - beta));
    x[0] = T::from_c64(beta.into());
    T::from_c64((beta - alpha) / beta)
}

/// `to = aᴴ b`
fn adjoint_times<T: Field>(to: MatMut<'_, T>, a: MatRef<'_, T>, b: MatRef<'_, T>, threads: Par) {
    matmul_with_conj(to, Accum::Replace, a.transpose(), Conj::Yes, b, Conj::No, T::ONE, threads);
}

/// Multiplies `c` by `I - v t vᴴ`, or by its adjoint.
fn reflect<T: Field>(v: MatRef<'_, T>, t: MatRef<'_, T>, adjoint: bool, c: MatMut<'_, T>, threads: Par) {
    let mut work = Workspace::new();
    let (mut projection, mut weights) = work.matrix(v.ncols(), 2 * c.ncols()).split_at_col_mut(c.ncols());
    adjoint_times(projection.rb_mut(), v, c.rb(), threads);
    match adjoint {
        true => adjoint_times(weights.rb_mut(), t, projection.rb(), Par::Seq),
        false => matmul(weights.rb_mut(), Accum::Replace, t, projection.rb(), T::ONE, Par::Seq),
    }
    matmul(c, Accum::Add, v, weights.rb(), -T::ONE, threads);
}

/// Gathers the reflectors of `a`'s columns into `I - v t vᴴ`. Both start as zeros.
///
/// Given `taus`, they are in `v` already and `a` has no rows. Otherwise they are found by factoring `a`.
fn gather<T: Field>(mut a: MatMut<'_, T>, taus: Option<&[T]>, mut v: MatMut<'_, T>, mut t: MatMut<'_, T>) {
    if v.ncols() == 1 {
        t[(0, 0)] = taus.map_or_else(|| reflector(column(a.rb_mut(), 0)), |taus| taus[0]);
        if taus.is_none() {
            column(v.rb_mut(), 0).copy_from_slice(column(a, 0));
        }
        v[(0, 0)] = T::ONE;
        return;
    }
    let half = v.ncols() / 2;
    let ((a1, mut a2), (mut v1, v2)) = (a.split_at_col_mut(half), v.split_at_col_mut(half));
    let (mut t11, mut t12, mut t21, mut t22) = t.split_at_mut(half, half);
    gather(a1, taus, v1.rb_mut(), t11.rb_mut());
    if taus.is_none() {
        reflect(v1.rb(), t11.rb(), true, a2.rb_mut(), Par::Seq);
        a2 = a2.get_mut(half.., ..);
    }
    let mut v2 = v2.get_mut(half.., ..);
    gather(a2, taus.map(|taus| &taus[half..]), v2.rb_mut(), t22.rb_mut());
    // t12 = -t11 v1ᴴ v2 t22, by way of the empty corner.
    adjoint_times(t12.rb_mut(), v1.rb().get(half.., ..), v2.rb(), Par::Seq);
    matmul(t21.rb_mut().transpose_mut(), Accum::Replace, t12.rb(), t22.rb(), T::ONE, Par::Seq);
    matmul(t12, Accum::Replace, t11.rb(), t21.rb().transpose(), -T::ONE, Par::Seq);
    t21.fill(T::ZERO);
}

/// The reflectors of one panel: `t` on top of `v`.
struct Block<'a, T> {
    both: MatRef<'a, T>,
}

impl<T: Field> Block<'_, T> {
    fn apply(&self, adjoint: bool, c: MatMut<'_, T>) {
        let (t, v) = self.both.split_at_row(self.both.ncols());
        reflect(v, t, adjoint, c, Par::Seq);
    }
}

struct Qr;

impl<T: Field> Steps<T> for Qr {
    type Factors = (Workspace, [T; WIDEST]);

    fn factor(&self, panel: MatMut<'_, T>) -> Self::Factors {
        let ((rows, width), mut work) = (panel.shape(), Workspace::new());
        let mut both = work.matrix(width + rows, width);
        both.fill(T::ZERO);
        let (mut t, v) = both.split_at_row_mut(width);
        gather(panel, None, v, t.rb_mut());
        let taus = std::array::from_fn(|k| if k < width { t[(k, k)] } else { T::ZERO });
        (work, taus)
    }

    fn update(&self, (work, _): &Self::Factors, panel: MatRef<'_, T>, _: usize, block: MatMut<'_, T>) {
        Block { both: work.written(panel.ncols() + panel.nrows(), panel.ncols()) }.apply(true, block);
    }
}

pub(super) fn geqrf<T: Field>(a: MatMut<'_, T>, tau: &mut [T], threads: Par) {
    sweep(&Qr, a, threads, |start, (_, own)| {
        tau[start..].iter_mut().zip(own).for_each(|(tau, own)| *tau = *own);
        true
    });
}

pub(super) fn ormqr<T: Field>(side: Side, adjoint: bool, a: MatRef<'_, T>, tau: &[T], c: MatMut<'_, T>, threads: Par) {
    // `c Q` is the transpose of `conj(Q)ᴴ cᵀ`.
    let is_right = side == Side::Right;
    let (mut c, adjoint) = (if is_right { c.transpose_mut() } else { c }, adjoint != is_right);
    let (most, mut work) = (c.ncols().clamp(4, WIDEST / 2), Workspace::new());
    let panels = tau.len().div_ceil(most);
    for start in (0..panels).map(|turn| most * if adjoint { turn } else { panels - 1 - turn }) {
        let (rows, width) = (a.nrows() - start, most.min(tau.len() - start));
        let mut both = work.matrix(width + rows, width);
        both.fill(T::ZERO);
        let (t, mut v) = both.rb_mut().split_at_row_mut(width);
        for j in 0..width {
            let (to, from) = (&mut column(v.rb_mut(), j)[j..], a.col(start + j).get(start + j..));
            to.iter_mut().zip(from.iter()).for_each(|(to, from)| *to = from.conjugate_if(is_right));
        }
        let taus: [T; WIDEST / 2] =
            std::array::from_fn(|k| tau.get(start + k).map_or(T::ZERO, |tau| tau.conjugate_if(is_right)));
        gather(MatMut::from_column_major_slice_mut(&mut [], 0, width), Some(&taus), v, t);
        let (block, share) = (Block { both: both.rb() }, c.ncols().div_ceil(2 * threads.degree()).max(16));
        in_blocks((0, c.rb_mut().get_mut(start.., ..)), share, threads, &|_, c| block.apply(adjoint, c));
    }
}

/// `xᴴ y`, in several sums so that it vectorises.
#[inline(always)]
fn dot<T: Field>(x: &[T], y: &[T]) -> T {
    let (mut sums, (x, x_rest), (y, y_rest)) = ([T::ZERO; 16], x.as_chunks::<16>(), y.as_chunks::<16>());
    for (x, y) in x.iter().zip(y) {
        (0..16).for_each(|lane| sums[lane] += x[lane].conjugate_if(true) * y[lane]);
    }
    x_rest.iter().zip(y_rest).map(|(x, &y)| x.conjugate_if(true) * y).chain(sums).fold(T::ZERO, |sum, term| sum + term)
}

type Reals<'a, T> = [&'a mut [<T as Scalar>::Real]; 2];

/// `a = Hᴴ a H` on the lower triangle, for `H = I - tau v vᴴ`. `w` is workspace.
#[inline(always)]
fn reflect_both_sides<T: Field>(mut a: MatMut<'_, T>, tau: T, v: &[T], w: &mut [T]) {
    w.fill(T::ZERO);
    for j in 0..v.len() {
        let own = &column(a.rb_mut(), j)[j..];
        w[j] += v[j].scaled(own[0].real()) + dot(&own[1..], &v[j + 1..]);
        add_multiple(&mut w[j + 1..], v[j], &own[1..]);
    }
    w.iter_mut().for_each(|w| *w *= tau);
    let correction = tau * dot(w, v) * T::from_c64((-0.5).into());
    add_multiple(w, correction, v);
    for j in 0..v.len() {
        let own = &mut column(a.rb_mut(), j)[j..];
        add_multiple(own, -w[j].conjugate_if(true), &v[j..]);
        add_multiple(own, -v[j].conjugate_if(true), &w[j..]);
    }
}

pub(super) fn sytrd<T: Field>(mut a: MatMut<'_, T>, [d, e]: Reals<'_, T>, tau: &mut [T]) {
    for k in 0..d.len() {
        d[k] = a[(k, k)].real();
        a[(k, k)] = T::of_real(d[k]);
        let (done, rest) = a.rb_mut().get_mut(k + 1.., ..).split_at_col_mut(k + 1);
        let v @ [_, ..] = column(done, k) else { break };
        let own = reflector(v);
        e[k] = std::mem::replace(&mut v[0], T::ONE).real();
        vectorized(
            #[inline(always)]
            || reflect_both_sides(rest, own, v, &mut tau[k..]),
        );
        (v[0], tau[k]) = (T::of_real(e[k]), own);
    }
}

pub(super) fn gebrd<T: Field>(mut a: MatMut<'_, T>, [d, e]: Reals<'_, T>, [tauq, taup]: [&mut [T]; 2], threads: Par) {
    let mut work = Workspace::new();
    let apply = |v: &mut [T], tau: T, c: MatMut<'_, T>| {
        let (beta, tau) = (std::mem::replace(&mut v[0], T::ONE), [tau]);
        let t = MatRef::from_column_major_slice(&tau, 1, 1);
        reflect(MatRef::from_column_major_slice(v, v.len(), 1), t, true, c, threads);
        v[0] = beta;
        beta.real()
    };
    for k in 0..d.len() {
        let (done, mut rest) = a.rb_mut().get_mut(k.., ..).split_at_col_mut(k + 1);
        let v = column(done, k);
        tauq[k] = reflector(v);
        d[k] = apply(v, tauq[k], rest.rb_mut());
        if k + 1 == d.len() {
            taup[k] = T::ZERO;
            break;
        }
        // The step from the right is one from the left on the transpose, with the conjugate reflector.
        let (mut row, rest) = rest.transpose_mut().split_at_col_mut(1);
        let mut v = work.matrix(row.nrows(), 1);
        v.copy_from(row.rb());
        let tau = reflector(column(v.rb_mut(), 0));
        (taup[k], e[k]) = (tau.conjugate_if(true), apply(column(v.rb_mut(), 0), tau, rest));
        row.copy_from(v.rb());
    }
}
