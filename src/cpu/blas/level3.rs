//! Products and solves with two matrices, on faer.

use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve as solve;
use faer::linalg::zip::Diag::Include;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par, unzip, zip};

use super::conjugation;
use crate::cpu::{Field, HostMemory};
use crate::op::blas::{Shaped, Structure};
use crate::op::{Diag, Matrix, Side, Uplo};

/// Stored values, and whether they are read conjugated.
pub(super) type Operand<'a, T> = (MatRef<'a, T>, bool);

pub(super) fn operand<'a, T: Field>(memory: HostMemory<'a>, a: &Matrix) -> Operand<'a, T> {
    (memory.matrix(a), a.conj)
}

/// `c *= beta` in all of `c` or in one triangle, without reading it if `beta` is zero.
fn scale<T: Field>(beta: T, c: MatMut<'_, T>, triangle: Option<Uplo>) {
    let times = |c: &mut T| *c = if beta.is_zero() { beta } else { beta * *c };
    match triangle {
        _ if beta.is_one() => {}
        None => zip!(c).for_each(|unzip!(c)| times(c)),
        Some(uplo) => {
            let lower = if uplo == Uplo::Lower { c } else { c.transpose_mut() };
            zip!(lower).for_each_triangular_lower(Include, |unzip!(c)| times(c));
        }
    }
}

/// `c = alpha a b`, or `c += alpha a b`, reading only `part` of `a`.
fn multiply<T: Field>(
    alpha: T,
    [(a, conj_a), (b, conj_b)]: [Operand<'_, T>; 2],
    (c, accumulate): (MatMut<'_, T>, Accum),
    part: BlockStructure,
    threads: Par,
) {
    let (conj_a, conj_b) = (conjugation(conj_a), conjugation(conj_b));
    if part.is_dense() {
        matmul_with_conj(c, accumulate, a, conj_a, b, conj_b, alpha, threads);
    } else {
        triangular::matmul_with_conj(c, DENSE, accumulate, a, part, conj_a, b, DENSE, conj_b, alpha, threads);
    }
}

const DENSE: BlockStructure = BlockStructure::Rectangular;

/// [`multiply`] in the lower triangle of `c`, by halves. faer's own kernel for that can write outside the triangle.
fn lower_product<T: Field>(
    alpha: T,
    [a, b]: [Operand<'_, T>; 2],
    (c, accumulate): (MatMut<'_, T>, Accum),
    threads: Par,
) {
    const LEAF: usize = 32;
    let n = c.nrows();
    if n <= LEAF {
        let mut cells = [T::zero(); LEAF * LEAF];
        let mut whole = MatMut::from_column_major_slice_mut(&mut cells[..n * n], n, n);
        multiply(alpha, [a, b], (whole.rb_mut(), Accum::Replace), DENSE, Par::Seq);
        return zip!(c, whole).for_each_triangular_lower(Include, |unzip!(c, product)| {
            *c = if accumulate == Accum::Add { *c + *product } else { *product };
        });
    }
    let half = (n / 2).next_multiple_of(LEAF / 2);
    let ((top, bottom), (left, right)) = (a.0.split_at_row(half), b.0.split_at_col(half));
    let (first, _, below, last) = c.split_at_mut(half, half);
    multiply(alpha, [(bottom, a.1), (left, b.1)], (below, accumulate), DENSE, threads);
    faer::utils::thread::join_raw(
        |threads| lower_product(alpha, [(top, a.1), (left, b.1)], (first, accumulate), threads),
        |threads| lower_product(alpha, [(bottom, a.1), (right, b.1)], (last, accumulate), threads),
        threads,
    );
}

/// The part of a matrix that is `uplo`, given the same part of a lower triangle.
fn part(uplo: Uplo, lower: BlockStructure) -> BlockStructure {
    if uplo == Uplo::Lower { lower } else { lower.transpose() }
}

/// `c = alpha a b + beta c`, without reading `c` if `beta` is zero, nor `a` and `b` if `alpha` is.
pub(super) fn gemm<'a, T: Field>(
    alpha: T,
    a: Operand<'a, T>,
    b: Operand<'a, T>,
    beta: T,
    mut c: MatMut<'_, T>,
    triangle: Option<Uplo>,
    threads: Par,
) {
    let skip = alpha.is_zero() || a.0.ncols() == 0;
    if skip || !beta.is_zero() {
        scale(beta, c.rb_mut(), triangle);
    }
    if !skip {
        let accumulate = if beta.is_zero() { Accum::Replace } else { Accum::Add };
        let t = |(values, conj): Operand<'a, T>| (values.transpose(), conj);
        match triangle {
            None => multiply(alpha, [a, b], (c, accumulate), DENSE, threads),
            Some(Uplo::Lower) => lower_product(alpha, [a, b], (c, accumulate), threads),
            Some(Uplo::Upper) => lower_product(alpha, [t(b), t(a)], (c.transpose_mut(), accumulate), threads),
        }
    }
}

/// A product from the right is the transpose of one from the left.
fn from_left<const N: usize>(side: Side, a: Shaped, others: [Matrix; N]) -> (Shaped, [Matrix; N]) {
    if side == Side::Left { (a, others) } else { (a.t(), others.map(Matrix::t)) }
}

pub(super) fn symm<T: Field>(
    memory: HostMemory<'_>,
    side: Side,
    [alpha, beta]: [T; 2],
    a: Shaped,
    others: [Matrix; 2],
    threads: Par,
) {
    let (a, [b, c]) = from_left(side, a, others);
    let ((values, conj), b, mut c) = (operand::<T>(memory, &a.matrix), operand::<T>(memory, &b), memory.matrix_mut(&c));
    scale(beta, c.rb_mut(), None);
    let (Some(uplo), false) = (a.structure.uplo(), alpha.is_zero()) else { return };
    let (hermitian, strict) = (a.structure.is_hermitian(), part(uplo, BlockStructure::StrictTriangularLower));
    for (half, part) in [((values, conj), strict), ((values.transpose(), conj ^ hermitian), strict.transpose())] {
        multiply(alpha, [half, b], (c.rb_mut(), Accum::Add), part, threads);
    }
    zip!(c, b.0).for_each_with_index(|i, _, unzip!(c, x)| {
        let diagonal = if hermitian { T::of_real(values[(i, i)].real()) } else { values[(i, i)].conjugate_if(conj) };
        *c += alpha * diagonal * x.conjugate_if(b.1);
    });
}

pub(super) fn rank_k<T: Field>(
    memory: HostMemory<'_>,
    [alpha, beta]: [T; 2],
    a: Matrix,
    b: Option<Matrix>,
    c: Shaped,
    threads: Par,
) {
    let (hermitian, uplo, mut c) = (c.structure.is_hermitian(), c.structure.uplo(), memory.matrix_mut::<T>(&c.matrix));
    let mut product = |alpha: T, left: &Matrix, right: &Matrix, beta: T| {
        let make_diagonal_real = |c: MatMut<'_, T>| {
            c.diagonal_mut()
                .column_vector_mut()
                .iter_mut()
                .filter(|_| hermitian)
                .for_each(|c| *c = T::of_real(c.real()));
        };
        make_diagonal_real(c.rb_mut());
        let right = (memory.matrix(right).transpose(), right.conj ^ hermitian);
        gemm(alpha, operand(memory, left), right, beta, c.rb_mut(), uplo, threads);
        make_diagonal_real(c.rb_mut());
    };
    product(alpha, &a, &b.unwrap_or(a), beta);
    if let Some(b) = b {
        product(alpha.conjugate_if(hermitian), &b, &a, T::one());
    }
}

pub(super) fn triangular<T: Field>(
    memory: HostMemory<'_>,
    solves: bool,
    side: Side,
    alpha: T,
    a: Shaped,
    b: Matrix,
    threads: Par,
) {
    /// faer does not multiply in place, so this many columns are copied at a time.
    const PANEL: usize = 512;
    let (a, [b]) = from_left(side, a, [b]);
    let ((values, conj), mut b) = (operand::<T>(memory, &a.matrix), memory.matrix_mut::<T>(&b));
    if solves || alpha.is_zero() {
        scale(alpha, b.rb_mut(), None);
    }
    let (Structure::Triangular(uplo, diag), false) = (a.structure, alpha.is_zero()) else { return };
    if solves {
        let solver = match (uplo, diag) {
            (Uplo::Lower, Diag::NonUnit) => solve::solve_lower_triangular_in_place_with_conj,
            (Uplo::Lower, Diag::Unit) => solve::solve_unit_lower_triangular_in_place_with_conj,
            (Uplo::Upper, Diag::NonUnit) => solve::solve_upper_triangular_in_place_with_conj,
            (Uplo::Upper, Diag::Unit) => solve::solve_unit_upper_triangular_in_place_with_conj,
        };
        return solver(values, conjugation(conj), b, threads);
    }
    let lower = if diag == Diag::Unit { BlockStructure::UnitTriangularLower } else { BlockStructure::TriangularLower };
    let mut copy = Mat::<T>::zeros(b.nrows(), PANEL.min(b.ncols()));
    for start in (0..b.ncols()).step_by(PANEL) {
        let width = PANEL.min(b.ncols() - start);
        let (panel, mut copy) = (b.rb_mut().subcols_mut(start, width), copy.subcols_mut(0, width));
        copy.copy_from(panel.rb());
        multiply(alpha, [(values, conj), (copy.rb(), false)], (panel, Accum::Replace), part(uplo, lower), threads);
    }
}
