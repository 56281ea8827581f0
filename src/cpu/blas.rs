//! BLAS on faer.

use faer::linalg::matmul::{dot::inner_prod, matmul_with_conj};
use faer::reborrow::ReborrowMut;
use faer::{Accum, Conj, MatMut, unzip, zip};

use super::{Field, HostMemory, with_threads};
use crate::op::Matrix;
use crate::op::blas::Routine;

fn conjugation(conj: bool) -> Conj {
    if conj { Conj::Yes } else { Conj::No }
}

/// `c = alpha a b + beta c`, without reading `c` if `beta` is zero, nor `a` and `b` if `alpha` is.
fn multiply<T: Field>(
    alpha: T,
    (a, conj_a): (faer::MatRef<'_, T>, bool),
    (b, conj_b): (faer::MatRef<'_, T>, bool),
    beta: T,
    mut c: MatMut<'_, T>,
) {
    let skip = alpha.is_zero() || a.ncols() == 0;
    if beta.is_zero() && skip {
        c.fill(T::zero());
    } else if !beta.is_zero() && !beta.is_one() {
        zip!(c.rb_mut()).for_each(|unzip!(c)| *c *= beta);
    }
    if !skip {
        let accumulate = if beta.is_zero() { Accum::Replace } else { Accum::Add };
        with_threads(c.nrows().saturating_mul(c.ncols()).saturating_mul(a.ncols()), |threads| {
            matmul_with_conj(c, accumulate, a, conjugation(conj_a), b, conjugation(conj_b), alpha, threads);
        });
    }
}

pub(super) fn run<T: Field>(routine: &Routine, memory: HostMemory<'_>) {
    let operand = |a: &Matrix| (memory.matrix::<T>(a), a.conj);
    match routine {
        Routine::Axpy { alpha, x, y } => {
            let alpha: T = memory.coef(*alpha);
            if !alpha.is_zero() {
                zip!(memory.vector_mut::<T>(y), memory.vector::<T>(x)).for_each(|unzip!(y, x)| *y += alpha * *x);
            }
        }
        Routine::Dot { conj, x, y, result } => {
            let (x, y) = (memory.vector::<T>(x), memory.vector::<T>(y));
            memory.write(*result, inner_prod(x.transpose(), conjugation(*conj), y, Conj::No));
        }
        Routine::Nrm2 { x, result } => memory.write(*result, memory.vector::<T>(x).norm_l2()),
        Routine::Gemv { alpha, a, x, beta, y } => {
            let (x, y) = (memory.vector(x).as_mat(), memory.vector_mut(y).as_mat_mut());
            multiply(memory.coef(*alpha), operand(a), (x, false), memory.coef(*beta), y);
        }
        Routine::Gemm { alpha, a, b, beta, c } => {
            multiply(memory.coef(*alpha), operand(a), operand(b), memory.coef(*beta), memory.matrix_mut(c));
        }
        Routine::MatCopy { a, b } => zip!(memory.matrix_mut::<T>(b), memory.matrix::<T>(a))
            .for_each(|unzip!(to, from)| *to = if a.conj { T::conj_impl(from) } else { *from }),
    }
}
