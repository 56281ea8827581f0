//! Eigenvalues and singular values, by faer. Each function says whether it converged.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, Par, unzip, zip};

use super::workspace::Workspace;
use crate::cpu::Field;
use crate::scalar::Scalar;

/// Brings the largest element of `a` near 1, so that squares stay in range, and returns the factor that undoes that.
fn normalize<T: Field>(a: MatMut<'_, T>) -> f64 {
    let largest = T::of_real(a.rb().norm_max()).to_c64().re;
    let scale = if largest > 0.0 { largest.log2().floor().clamp(-1022.0, 1022.0).exp2() } else { 1.0 };
    zip!(a).for_each(|unzip!(x)| *x = T::from_c64(x.to_c64() / scale));
    scale
}

fn store<T: Field>(values: MatMut<'_, T>, scale: f64, to: &mut [<T as Scalar>::Real]) {
    to.iter_mut().enumerate().for_each(|(i, to)| *to = T::from_c64(values[(i, 0)].to_c64() * scale).real());
}

pub(super) fn eigen<T: Field>(
    vectors: bool,
    mut a: MatMut<'_, T>,
    w: &mut [<T as Scalar>::Real],
    threads: Par,
) -> bool {
    let (n, scale, mut work) = (w.len(), normalize(a.rb_mut()), Workspace::new());
    let (mut values, mut lower) = work.matrix(n, n + 1).split_at_col_mut(1);
    lower.copy_from(a.rb());
    let wanted = if vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    let mut memory = MemBuffer::new(evd::self_adjoint_evd_scratch::<T>(n, wanted, threads, Default::default()));
    let (diagonal, stack) = (values.rb_mut().col_mut(0).as_diagonal_mut(), MemStack::new(&mut memory));
    let outcome = evd::self_adjoint_evd(lower.rb(), diagonal, vectors.then_some(a), threads, stack, Default::default());
    store(values, scale, w);
    outcome.is_ok()
}

pub(super) fn svd<T: Field>(
    mut a: MatMut<'_, T>,
    s: &mut [<T as Scalar>::Real],
    mut u: Option<MatMut<'_, T>>,
    vt: Option<MatMut<'_, T>>,
    threads: Par,
) -> bool {
    let ((m, n), scale, mut work) = (a.shape(), normalize(a.rb_mut()), Workspace::new());
    let (mut values, mut v) = work.matrix(n, if vt.is_some() { n + 1 } else { 1 }).split_at_col_mut(1);
    let [left, right] = [&u, &vt].map(|vectors| match vectors {
        None => ComputeSvdVectors::No,
        Some(vectors) if vectors.ncols() == n => ComputeSvdVectors::Thin,
        Some(_) => ComputeSvdVectors::Full,
    });
    let mut memory = MemBuffer::new(svd::svd_scratch::<T>(m, n, left, right, threads, Default::default()));
    let (diagonal, stack) = (values.rb_mut().col_mut(0).as_diagonal_mut(), MemStack::new(&mut memory));
    // For a tall matrix, faer takes the columns of a full `u` to start as zeros.
    u.iter_mut().for_each(|u| u.fill(T::ZERO));
    let (u, right) = (u.as_mut().map(|u| u.rb_mut()), vt.is_some().then(|| v.rb_mut()));
    let outcome = svd::svd(a.rb(), diagonal, u, right, threads, stack, Default::default());
    if let Some(vt) = vt {
        zip!(vt, v.rb().transpose()).for_each(|unzip!(to, from)| *to = from.conjugate_if(true));
    }
    store(values, scale, s);
    outcome.is_ok()
}
