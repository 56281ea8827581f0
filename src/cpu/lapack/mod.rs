//! LAPACK's primitives over faer's products and triangular solves.
//!
//! faer's own factorisations do not keep LAPACK's rules: its LU turns a zero pivot into NaN, its Cholesky writes outside
//! its triangle, and its reflectors have another format. Its eigenvalues and singular values are used as they are.

mod householder;
mod indefinite;
mod spectral;
mod sweep;
mod triangular;
mod workspace;

use faer::{MatMut, Par};

use super::threads::{Shared, in_parts};
use super::{Field, HostMemory, with_threads};
use crate::kernels::each::Items;
use crate::op::lapack::{Cause, Kernel, Op, Routine};
use crate::op::{Matrix, Outcome, Uplo, Vector};

/// A column of a column-major matrix.
fn column<T>(a: MatMut<'_, T>, j: usize) -> &mut [T] {
    a.col_mut(j).try_as_col_major_mut().expect("the matrix is column-major").as_slice_mut()
}

/// `y += factor x`
#[inline(always)]
fn add_multiple<T: Field>(y: &mut [T], factor: T, x: &[T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y += factor * x);
}

/// `x /= divisor`, by one product each unless the reciprocal would overflow.
#[inline(always)]
fn divide<T: Field>(x: &mut [T], divisor: T) {
    let inverse = T::ONE.over(divisor);
    match (inverse * T::ZERO).has_nan() {
        true => x.iter_mut().for_each(|x| *x = x.over(divisor)),
        false => x.iter_mut().for_each(|x| *x *= inverse),
    }
}

/// The index and the size of the first of the largest elements. `(0, 0)` if there are none.
#[inline(always)]
fn largest<T: Field>(x: impl IntoIterator<Item = T>) -> (usize, f64) {
    let mut sizes = x.into_iter().map(|x| T::of_real(x.size()).to_c64().re).enumerate();
    let first = sizes.next().unwrap_or_default();
    sizes.fold(first, |best, next| if next.1 > best.1 { next } else { best })
}

/// # Safety
///
/// The kernel's pointers are valid host memory.
unsafe fn each<K: Items>(kernel: K, work_each: usize) {
    // SAFETY: a kernel's parameters are numbers and raw pointers.
    let kernel = unsafe { Shared::new(kernel) };
    in_parts(kernel.get().count() as usize, work_each, |part| {
        // SAFETY: the caller's promise, and each index is in one part.
        part.for_each(|index| unsafe { kernel.get().item(index) })
    });
}

pub(super) fn run<T: Field>(op: &Op, memory: HostMemory<'_>) -> Outcome {
    if let Some(kernel) = op.kernel::<T>(memory.regions()) {
        // SAFETY: the op's operands lie inside live host memory.
        unsafe {
            match kernel {
                Kernel::SwapRows(kernel) => each(kernel, 8 * kernel.len),
                Kernel::CheckDiagonal(kernel) => each(kernel, kernel.len),
                Kernel::Screen(kernel) => each(kernel, 1),
                Kernel::Unblock(kernel) => each(kernel, kernel.n),
                Kernel::BlockSolve(kernel) => each(kernel, 8),
            }
        }
        return Outcome::Done;
    }
    use Routine::*;
    let (a, depth) = match op.routine {
        _ if !op.is_plain() => return Outcome::Declined,
        Getrf { a, .. } | Potrf { a, .. } | Geqrf { a, .. } | Tridiagonalize { a, .. } | Bidiagonalize { a, .. } => {
            (a, a.rows.min(a.cols))
        }
        BunchKaufman { a, .. } | Eigen { a, .. } | Svd { a, .. } => (a, a.cols),
        Ormqr { c, tau, .. } => (c, tau.len),
        Getrs { .. } | Invert { .. } | Laswp { .. } | Potrs { .. } | Orgqr { .. } | Step(_) | Derived(_) => {
            return Outcome::Declined;
        }
    };
    let work = (a.rows * a.cols).saturating_mul(depth);
    let each = |members: std::ops::Range<usize>, threads| {
        members.for_each(|index| one::<T>(&op.member(index), memory, threads))
    };
    if op.batch >= 8 {
        in_parts(op.batch, work.saturating_add(512), |members| each(members, Par::Seq));
    } else {
        with_threads(work, |threads| each(0..op.batch, threads));
    }
    Outcome::Done
}

fn one<T: Field>(op: &Op, memory: HostMemory<'_>, threads: Par) {
    let matrix = |a: Matrix| memory.matrix_mut::<T>(&a);
    let (own, reals) = (|x: Vector| memory.slice_mut::<T>(x.at, x.len), |x: Vector| memory.slice_mut(x.at, x.len));
    let pivots_of = |x: Vector| memory.slice_mut::<i32>(x.at, x.len);
    let report = |cause, pivot: Option<usize>| {
        // SAFETY: the op's status lies inside live host memory, and has a word for its one member.
        pivot.inspect(|&pivot| unsafe { op.sink(memory.regions()).fail(0, cause, pivot) });
    };
    match op.routine {
        Routine::Getrf { a, pivots } => {
            report(Cause::Singular, triangular::getrf(matrix(a), pivots_of(pivots), threads))
        }
        Routine::Potrf { uplo, a } => {
            // The upper triangle, transposed, is the lower triangle of the conjugate, whose factor is `Uᵀ`.
            let lower = matrix(if uplo == Uplo::Lower { a } else { a.t() });
            report(Cause::NotPositiveDefinite, triangular::potrf(lower, threads));
        }
        Routine::Geqrf { a, tau } => householder::geqrf(matrix(a), own(tau), threads),
        Routine::Ormqr { side, adjoint, v, tau, c } => {
            householder::ormqr(side, adjoint, memory.matrix(&v), memory.slice(tau.at, tau.len), matrix(c), threads);
        }
        Routine::Tridiagonalize { a, d, e, tau } => householder::sytrd(matrix(a), [reals(d), reals(e)], own(tau)),
        Routine::Bidiagonalize { a, d, e, tauq, taup } => {
            householder::gebrd(matrix(a), [reals(d), reals(e)], [own(tauq), own(taup)], threads);
        }
        Routine::BunchKaufman { hermitian, uplo, a, pivots } => {
            report(Cause::Singular, indefinite::sytrf(hermitian, uplo, matrix(a), pivots_of(pivots)));
        }
        Routine::Eigen { vectors, a, w } => {
            report(Cause::NoConvergence, (!spectral::eigen(vectors, matrix(a), reals(w), threads)).then_some(0));
        }
        Routine::Svd { a, s, u, vt } => {
            let converged = spectral::svd(matrix(a), reals(s), u.map(matrix), vt.map(matrix), threads);
            report(Cause::NoConvergence, (!converged).then_some(0));
        }
        _ => unreachable!("`run` declines the rest"),
    }
}
